"""How much two networks lie on each other."""

from typing import Any

import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Ints, mask_of
from sidewalkmapper.network.graph import Graph, best_of_each

MATCH_M = 2.0
SAMPLE_M = 0.5
TILE_M = 200.0
QUARTER_CIRCLE_SEGMENTS = 4


def buffered_areas(predicted: Graph, truth: Graph, buffer_m: float) -> tuple[float, float]:
    """Intersection and union, in m². Tile by tile, since one huge union is far slower."""
    lines = [graph.chain_lines(graph.chains()) for graph in (predicted, truth)]
    trees = [shapely.STRtree(each) for each in lines]
    places = np.concatenate([graph.densified(TILE_M / 4).xy for graph in (predicted, truth)])
    around = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * (TILE_M / 8 + buffer_m)
    shared = total = 0.0
    for corner in np.unique((places[:, None] + around).reshape(-1, 2) // TILE_M, axis=0) * TILE_M:
        tile = shapely.box(*corner, *(corner + TILE_M))
        one, other = (_buffer_in(tile, tree, buffer_m) for tree in trees)
        shared += one.intersection(other).area if one.area and other.area else 0.0
        total += one.area + other.area
    return shared, total - shared


def _buffer_in(tile: Any, tree: shapely.STRtree, buffer_m: float) -> Any:
    reach = tile.buffer(2 * buffer_m, join_style="mitre")
    lines = shapely.intersection(tree.geometries[tree.query(reach)], reach)
    strips = shapely.buffer(lines, buffer_m, quad_segs=QUARTER_CIRCLE_SEGMENTS)
    # GEOS cannot overlay a mix of empty shapes, or the lines and points where shapes only touch.
    parts = shapely.get_parts(shapely.intersection(shapely.union_all(strips).buffer(0), tile))
    return shapely.MultiPolygon(parts[shapely.area(parts) > 0].tolist())


def near(graph: Graph, other: Graph) -> tuple[Graph, Bools, Ints]:
    """`graph` in short pieces, which of them match `other`, and the segment that those match."""
    pieces = graph.densified(SAMPLE_M)
    piece, segment = other.touching(pieces.middles, within_m=MATCH_M)
    nearest = best_of_each(piece, other.locate(segment, pieces.middles[piece])[1])
    return pieces, mask_of(piece, len(pieces.segments)), segment[nearest]
