"""`sidewalkmapper demo`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from sidewalkmapper.cli.display import print_summary, progress_bar
from sidewalkmapper.cli.options import Overwrite


def command(
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("demo"),
    overwrite: Overwrite = False,
) -> None:
    """Draw a synthetic neighbourhood and trace it. Needs no data and no network."""
    from sidewalkmapper.jobs.demo import PICTURE, demo

    with progress_bar("Tracing") as progress:
        result = demo(out, overwrite=overwrite, progress=progress)
    print_summary(result)
    echo(f"The imagery is synthetic. Look at {out / PICTURE}, or open {result.path} in QGIS.")
