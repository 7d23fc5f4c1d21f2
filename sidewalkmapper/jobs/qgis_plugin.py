"""`qgis-plugin`: the Processing plugin as a zip, which knows where this install is."""

import json
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic, check_output

SOURCE = Path(__file__).parents[1] / "plugin"
FOLDER = "sidewalkmapper_qgis"


def qgis_plugin(out: str | Path = "sidewalkmapper_qgis.zip", *, overwrite: bool = False) -> Path:
    """Write the zip that QGIS's "Install from ZIP" takes."""
    out = Path(out)
    check_output(out, overwrite)
    if out.suffix.lower() != ".zip":
        raise SidewalkMapperError(f"{out.name} will be a zip. End its name in .zip.")
    about = (SOURCE / "metadata.txt").read_text("utf-8")
    with (
        atomic(out, overwrite) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for file in sorted(SOURCE.glob("*.py")):
            archive.writestr(f"{FOLDER}/{file.name}", file.read_bytes())
        archive.writestr(f"{FOLDER}/metadata.txt", f"{about}version={version('sidewalkmapper')}\n")
        archive.writestr(f"{FOLDER}/python.json", json.dumps(sys.executable))
    return out
