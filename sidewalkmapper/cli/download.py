"""`sidewalkmapper download`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_credits, progress_bar
from sidewalkmapper.limits import MAX_KM2


def command(
    out: Annotated[Path, Option(help="The .tif to write.")],
    overwrite: options.Overwrite = False,
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
    max_km2: options.MaxKm2 = MAX_KM2,
    source: options.Source = None,
    allow_coarse: options.AllowCoarse = False,
) -> None:
    """Save an area's imagery as a cloud-optimised GeoTIFF."""
    arguments = dict(locals())
    with progress_bar("Downloading") as progress:
        result = sidewalkmapper.download(**arguments, progress=progress)
    echo(f"Wrote {result.path}")
    print_credits(result.imagery, result.attribution, result.notes)
