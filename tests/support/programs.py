"""Other people's programs, which the tests check our outputs in. `.ci/run` installs them."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from sidewalkmapper import qgis_plugin

SCRIPTS = Path(__file__).parent / "in_qgis"


def program(*names, needs):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("SIDEWALKMAPPER_ALL_PROGRAMS") else pytest.skip)(
            f"needs {needs}"
        )
    return found


def run(*words, **options):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Qgis:
    """QGIS, offscreen, with a new profile that has our plugin installed from its zip.

    It is Debian's, or the one in the conda environment that SIDEWALKMAPPER_QGIS names.
    """

    def __init__(self, home, enabled=True):
        self.prefix = Path(os.environ.get("SIDEWALKMAPPER_QGIS", "/usr"))
        # Debian's wrapper adds an option that the program refuses.
        names = (self.prefix / "bin" / name for name in ("qgis_process.bin", "qgis_process"))
        self.process = program(*names, needs="qgis and python3-qgis")
        self.home, self.project = home, home / "empty.qgs"
        self.project.write_text('<qgis version="3.22.0"/>')
        self.plugins = home / ".local/share/QGIS/QGIS3/profiles/default/python/plugins"
        zipfile.ZipFile(qgis_plugin(home / "plugin.zip")).extractall(self.plugins)
        if enabled:
            run(self.process, "plugins", "enable", "sidewalkmapper_qgis", env=self.environment)

    @property
    def environment(self):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "XDG_"))}
        python = self.prefix / "share/qgis/python"
        return kept | {
            "HOME": str(self.home),
            "PATH": f"{self.prefix}/bin:/usr/bin:/bin",
            "PYTHONPATH": os.pathsep.join(map(str, [python, python / "plugins", self.plugins])),
            "PROJ_DATA": str(self.prefix / "share/proj"),
            "QGIS_PREFIX_PATH": str(self.prefix),
            "QT_QPA_PLATFORM": "offscreen",
        }

    def words(self, algorithm, **parameters):
        given = (f"{name}={value}" for name, value in parameters.items())
        return [self.process, "run", algorithm, f"--PROJECT_PATH={self.project}", "--", *given]

    def algorithm(self, algorithm, **parameters):
        return run(*self.words(algorithm, **parameters), env=self.environment, cwd=self.home)

    def script(self, name, *arguments):
        """What a script in `in_qgis` prints last, as JSON."""
        output = run(self.prefix / "bin/python3", SCRIPTS / name, *arguments, env=self.environment)
        return json.loads(output.splitlines()[-1])


def osw_errors(path):
    python = program(
        os.environ.get("SIDEWALKMAPPER_OSW_PYTHON", "-"),
        needs="SIDEWALKMAPPER_OSW_PYTHON, a Python that has python-osw-validation",
    )
    script = (
        "import json, sys; from python_osw_validation import OSWValidation;"
        "result = OSWValidation(zipfile_path=sys.argv[1]).validate();"
        "print(json.dumps([] if result.is_valid else result.errors or ['invalid']))"
    )
    return json.loads(run(python, "-I", "-c", script, path).splitlines()[-1])


def in_browser(url, profile, *options):
    """The page's document once its script has run."""
    quiet = "gpu quic background-networking component-update sync"
    return run(
        program("chromium", needs="chromium"),
        *("--headless", "--no-sandbox", "--no-first-run", f"--user-data-dir={profile}"),
        *(f"--disable-{feature}" for feature in quiet.split()),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *("--virtual-time-budget=3000", "--window-size=1000,700", *options, "--dump-dom", url),
    )
