"""`sidewalkmapper infer`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_summary, progress_bar
from sidewalkmapper.cli.options import IMAGERY, RUNNING, TRACING
from sidewalkmapper.limits import MAX_KM2


def command(
    out: Annotated[Path, Option(help="The file to write: .gpkg or .geojson.")],
    images: Annotated[
        list[str] | None,
        Argument(metavar="[IMAGE]...", help="Orthophotos, or a folder of sheets or tiles."),
    ] = None,
    format: Annotated[str | None, Option(help="gpkg or geojson, if the name does not say.")] = None,
    crs: Annotated[
        str | None, Option("--crs", help="The output's CRS, if not the area's UTM zone.")
    ] = None,
    overwrite: options.Overwrite = False,
    preview: Annotated[
        Path | None, Option(help="Also draw the network over its imagery, as a PNG.")
    ] = None,
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
    max_km2: options.MaxKm2 = MAX_KM2,
    source: options.Source = None,
    image_crs: Annotated[
        str | None,
        Option(
            metavar="CRS",
            help="The image's CRS, if it lacks one or has it wrong.",
            rich_help_panel=IMAGERY,
        ),
    ] = None,
    image_bounds: Annotated[
        str | None,
        Option(
            metavar="W,S,E,N",
            help="Where a photo with no georeference lies.",
            rich_help_panel=IMAGERY,
        ),
    ] = None,
    bands: Annotated[
        str | None,
        Option(
            metavar="R,G,B",
            help="Band numbers, if the file does not tag its colours.",
            rich_help_panel=IMAGERY,
        ),
    ] = None,
    allow_coarse: options.AllowCoarse = False,
    seeds: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Points on paths, to start from as well.", rich_help_panel=TRACING
        ),
    ] = None,
    roads: Annotated[
        str | None,
        Option(
            metavar="FILE|osm",
            help="Street centrelines, to guide the tracing.",
            rich_help_panel=TRACING,
        ),
    ] = None,
    model: Annotated[
        str, Option(metavar="NAME_OR_FILE", help="A checkpoint.", rich_help_panel=TRACING)
    ] = "default",
    quality: options.Quality = "fast",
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
    arguments = dict(locals())
    try:
        arguments["bands"] = (
            [int(band) for band in bands.replace(",", " ").split()] if bands else None
        )
    except ValueError:
        raise BadParameter("give three band numbers, such as 3,2,1", param_hint="--bands") from None
    arguments["images"] = images or ()
    with progress_bar("Tracing") as progress:
        result = sidewalkmapper.infer(**arguments, progress=progress)
    print_summary(result)
