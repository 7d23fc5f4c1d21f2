"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

WHERE, IMAGERY, TRACING, RUNNING = "Where", "Imagery", "Tracing", "Running"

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
AllowCoarse = Annotated[
    bool,
    Option(
        "--allow-coarse", help="Accept imagery coarser than 0.5 m a pixel.", rich_help_panel=IMAGERY
    ),
]
Quality = Annotated[
    Literal["fast", "balanced", "best"],
    Option(help="Look at the imagery in 1, 2 or 8 orientations.", rich_help_panel=TRACING),
]
TopK = Annotated[
    int | None,
    Option(metavar="K", help="Moves to try before a walker gives up.", rich_help_panel=TRACING),
]
Restarts = Annotated[
    int | None,
    Option(
        metavar="R", help="Passes, of which the most decisive is kept.", rich_help_panel=TRACING
    ),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=RUNNING)]
