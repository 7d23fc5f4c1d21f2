"""`sidewalkmapper view`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_credits
from sidewalkmapper.limits import MAX_KM2


def command(
    network: options.Network,
    out: Annotated[Path, Option(help="The file to write: .html, .png or .jpg.")],
    images: options.Images = None,
    overwrite: options.Overwrite = False,
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    source: options.Source = None,
    image_crs: options.ImageCrs = None,
    image_bounds: options.ImageBounds = None,
    bands: options.Bands = None,
    max_km2: options.MaxKm2 = MAX_KM2,
) -> None:
    """Draw a network over its imagery, as a picture or an offline web page."""
    result = sidewalkmapper.view(**options.for_job(locals()))
    echo(f"Wrote {result.path}")
    print_credits(result.imagery, result.attribution, result.notes)
