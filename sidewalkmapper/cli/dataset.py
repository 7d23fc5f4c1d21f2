"""`sidewalkmapper dataset`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_credits, print_table, progress_bar


def command(
    lines: Annotated[
        str, Option(metavar="FILE|osm", help="Checked paths, or OpenStreetMap's footways.")
    ],
    out: Annotated[Path, Option(help="A new folder.")],
    images: options.Images = None,
    keep_all: Annotated[
        bool, Option("--keep-all", help="The lines are complete: leave out no block.")
    ] = False,
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
    source: options.Source = None,
    image_crs: options.ImageCrs = None,
    image_bounds: options.ImageBounds = None,
    bands: options.Bands = None,
    device: options.Device = "auto",
) -> None:
    """Make a training set from imagery and lines, to adapt the model to a city."""
    arguments = options.for_job(locals())
    with progress_bar("Checking") as progress:
        result = sidewalkmapper.dataset(**arguments, progress=progress)
    echo(f"Wrote {out}. Its blocks.gpkg shows how each block is used.")
    rows = [(use, f"{km2:.2f}", f"{result.path_km[use]:.2f}") for use, km2 in result.km2.items()]
    print_table(("Blocks", "km²", "km of path"), rows)
    print_credits(result.imagery, result.attribution, result.notes)
