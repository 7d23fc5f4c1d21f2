"""`sidewalkmapper infer`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_summary, progress_bar
from sidewalkmapper.cli.options import RUNNING, TRACING
from sidewalkmapper.limits import MAX_KM2


def command(
    out: options.Out,
    images: options.Images = None,
    format: options.Format = None,
    crs: options.Crs = None,
    overwrite: options.Overwrite = False,
    preview: Annotated[
        Path | None, Option(help="Also draw the network over its imagery, as .png, .jpg or .html.")
    ] = None,
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
    max_km2: options.MaxKm2 = MAX_KM2,
    source: options.Source = None,
    image_crs: options.ImageCrs = None,
    image_bounds: options.ImageBounds = None,
    bands: options.Bands = None,
    allow_coarse: options.AllowCoarse = False,
    seeds: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Points on paths, to start from as well.", rich_help_panel=TRACING
        ),
    ] = None,
    roads: options.Roads = None,
    existing: Annotated[
        str | None,
        Option(
            metavar="FILE|osm",
            help="A known network, to keep as it is and add to.",
            rich_help_panel=TRACING,
        ),
    ] = None,
    dem: options.Dem = None,
    destinations: options.Destinations = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FILE",
            help="A checkpoint, if not --quality's.",
            rich_help_panel=TRACING,
        ),
    ] = None,
    quality: options.Quality = "balanced",
    top_k: options.TopK = None,
    restarts: options.Restarts = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="Leave out edges below this.", rich_help_panel=TRACING)
    ] = 0.0,
    device: options.Device = "auto",
    workers: Annotated[
        int | None, Option(min=1, help="Windows traced at once.", rich_help_panel=RUNNING)
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Trace on a Dask cluster.", rich_help_panel=RUNNING),
    ] = None,
) -> None:
    """Trace a routable network from an orthophoto, a box or a place."""
    arguments = options.for_job(locals())
    with progress_bar("Tracing") as progress:
        result = sidewalkmapper.infer(**arguments, progress=progress)
    print_summary(result)
