"""`sidewalkmapper sources`"""

from typer import echo

from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_table


def command(
    bbox: options.Bbox = None,
    bbox_crs: options.BboxCrs = None,
    area: options.Area = None,
    place: options.Place = None,
) -> None:
    """List the built-in imagery sources, or those that cover an area, best first."""
    from sidewalkmapper.formats.outline import read_outline
    from sidewalkmapper.geo.where import Where
    from sidewalkmapper.imagery import catalogue

    polygon = Where(bbox, bbox_crs, read_outline(area), place).polygon_lonlat(
        catalogue.covered_share
    )
    sources = (
        list(catalogue.built_in_sources().values())
        if polygon is None
        else catalogue.sources_covering(polygon)
    )
    if not sources:
        echo(catalogue.NOT_COVERED)
        return
    print_table(
        ["Name", "Place", "m/px", "Chosen", "Licence"],
        [
            (
                s.name,
                s.place,
                f"{s.resolution_m:.2f}",
                "by area" if s.automatic else "by name",
                s.licence,
            )
            for s in sources
        ],
    )
