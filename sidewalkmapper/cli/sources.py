"""`sidewalkmapper sources`"""

from typing import Annotated

from typer import Option, echo

from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_table
from sidewalkmapper.errors import SidewalkMapperError


def command(
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
    check: Annotated[
        bool, Option("--check", help="Ask each for one tile, and say which are dead.")
    ] = False,
) -> None:
    """List the built-in imagery sources, or those that cover an area, in the order tried."""
    from sidewalkmapper.formats.outline import read_outline
    from sidewalkmapper.geo.where import Where
    from sidewalkmapper.imagery import catalogue, health

    where = Where(bbox, bbox_crs, read_outline(area), place)
    polygon = where.polygon_lonlat(catalogue.covered_share)
    sources = (
        list(catalogue.built_in_sources().values())
        if polygon is None
        else catalogue.sources_covering(polygon)
    )
    if not sources:
        echo(catalogue.NOT_COVERED)
    elif check:
        results = health.check_sources(sources)
        print_table(["Name", "Result"], zip([one.name for one in sources], results, strict=True))
        if dead := sum(result not in (health.WORKS, health.NO_KEY) for result in results):
            raise SidewalkMapperError(
                f"{dead} of {len(sources)} sources gave no tile. If your network works, please "
                "report this table. --source is the way round."
            )
    else:
        chosen = {True: "by area", False: "by name"}
        rows = [
            (one.name, one.place, f"{one.resolution_m:.2f}", chosen[one.automatic], one.licence)
            for one in sources
        ]
        print_table(["Name", "Place", "m/px", "Chosen", "Licence"], rows)
