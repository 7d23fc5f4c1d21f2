"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

WHERE, IMAGERY, TRACING, RUNNING = "Where", "Imagery", "Tracing", "Running"
INVENTORY = "Inventory"

Images = Annotated[
    list[str] | None,
    Argument(metavar="[IMAGE]...", help="Orthophotos, or a folder of sheets or tiles."),
]
Network = Annotated[str, Argument(help="An output of infer, or any other layer of lines.")]
Out = Annotated[
    Path,
    Option(
        help="The file to write: .gpkg, .geojson, .parquet, .zip (OpenSidewalks), .osm, .graphml, "
        ".shp, .gdb or .csv (totals)."
    ),
]
Format = Annotated[
    str | None,
    Option(help="gpkg, geojson, parquet, osw, osm, graphml, shp, gdb or csv, if not by name."),
]
Crs = Annotated[str | None, Option("--crs", help="The output's CRS, if not the area's UTM zone.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
Bbox = Annotated[
    str | None,
    Option(metavar="W,S,E,N", help="A box, in longitude and latitude.", rich_help_panel=WHERE),
]
BboxCrs = Annotated[
    str | None, Option(metavar="CRS", help="The CRS of --bbox, if another.", rich_help_panel=WHERE)
]
Area = Annotated[str | None, Option(metavar="FILE", help="A polygon layer.", rich_help_panel=WHERE)]
Place = Annotated[
    str | None,
    Option(
        metavar="NAME", help="A place that OpenStreetMap has a boundary for.", rich_help_panel=WHERE
    ),
]
MaxKm2 = Annotated[
    float,
    Option("--max-km2", min=0, help="Refuse to download more than this.", rich_help_panel=WHERE),
]
Source = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_URL",
        help="A built-in source, an XYZ template, or an ArcGIS, WMS, WMTS or COG address.",
        rich_help_panel=IMAGERY,
    ),
]
ImageCrs = Annotated[
    str | None,
    Option(
        metavar="CRS",
        help="The image's CRS, if it lacks one or has it wrong.",
        rich_help_panel=IMAGERY,
    ),
]
ImageBounds = Annotated[
    str | None,
    Option(
        metavar="W,S,E,N", help="Where a photo with no georeference lies.", rich_help_panel=IMAGERY
    ),
]
Bands = Annotated[
    str | None,
    Option(
        metavar="R,G,B",
        help="Band numbers, if the file does not tag its colours.",
        rich_help_panel=IMAGERY,
    ),
]
AllowCoarse = Annotated[
    bool,
    Option(
        "--allow-coarse", help="Accept imagery coarser than 0.7 m a pixel.", rich_help_panel=IMAGERY
    ),
]
Roads = Annotated[
    str | None,
    Option(
        metavar="FILE|osm",
        help="Street centrelines, to find the missing sidewalks and crossings.",
        rich_help_panel=INVENTORY,
    ),
]
Dem = Annotated[
    str | None,
    Option(
        metavar="FILE", help="An elevation raster or folder, for slopes.", rich_help_panel=INVENTORY
    ),
]
Destinations = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="Points, such as stops, to rank the gaps by.",
        rich_help_panel=INVENTORY,
    ),
]
Quality = Annotated[
    Literal["fast", "balanced", "best"],
    Option(help="A small model, a large one, or that in 4 orientations.", rich_help_panel=TRACING),
]
TopK = Annotated[
    int | None,
    Option(metavar="K", help="Moves to try before a walker gives up.", rich_help_panel=TRACING),
]
Restarts = Annotated[
    int | None,
    Option(metavar="R", help="Passes, each on another orientation.", rich_help_panel=TRACING),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=RUNNING)]


def for_job(typed: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters, with `images` and `bands` as its job takes them."""
    try:
        bands = [int(band) for band in (typed["bands"] or "").replace(",", " ").split()]
    except ValueError:
        raise BadParameter("give three band numbers, such as 3,2,1", param_hint="--bands") from None
    return typed | {"images": typed["images"] or (), "bands": bands or None}
