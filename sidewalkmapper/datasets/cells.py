"""The cells that TravSim is scored in."""

from typing import Any

import shapely

from sidewalkmapper.network.graph import Graph

CELL_INSET_M = 2.0


def cells_from_roads(roads: Graph, area: Any) -> Any:
    """The Voronoi polygons of the roads' junctions and dead ends."""
    # A traced line stops just short of the imagery's edge, so a side there would never be reached.
    area = area.buffer(-CELL_INSET_M, join_style="mitre")
    junctions = shapely.multipoints(roads.xy[roads.degree != 2])
    if shapely.get_num_geometries(junctions) < 2:
        return shapely.get_parts(area)
    cells = shapely.get_parts(shapely.voronoi_polygons(junctions, extend_to=area))
    pieces = shapely.get_parts(shapely.intersection(cells, area))
    return pieces[shapely.area(pieces) > 0]
