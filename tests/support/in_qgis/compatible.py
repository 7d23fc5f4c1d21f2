"""Prints the versions of QGIS that the plugin manager's own rule lets install a plugin.

compatible.py METADATA VERSION...
"""

import configparser
import json
import runpy
import sys
from pathlib import Path

folder = next(path for path in map(Path, sys.path) if (path / "pyplugin_installer").is_dir())
rule = runpy.run_path(folder / "pyplugin_installer/version_compare.py")["isCompatible"]
about = configparser.ConfigParser()
about.read(sys.argv[1])
oldest = about["general"]["qgisMinimumVersion"]
newest = about["general"].get("qgisMaximumVersion", oldest[0] + ".99")
print(json.dumps([version for version in sys.argv[2:] if rule(version, oldest, newest)]))
