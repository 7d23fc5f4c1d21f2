"""`sidewalkmapper qgis-plugin`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli import options


def command(
    out: Annotated[Path, Option(help="The .zip to write.")] = Path("sidewalkmapper_qgis.zip"),
    overwrite: options.Overwrite = False,
) -> None:
    """Write the QGIS Processing plugin, which runs this install."""
    echo(f"Wrote {sidewalkmapper.qgis_plugin(out, overwrite=overwrite)}")
    echo("In QGIS: Plugins > Manage and Install Plugins > Install from ZIP.")
