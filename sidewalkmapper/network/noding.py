"""Cuts users' lines into edges, keeping each line's direction and values."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network.graph import Graph, is_among
from sidewalkmapper.network.joining import join_loose_ends, merge_pairs, node_crossings
from sidewalkmapper.network.table import Edges

# OpenStreetMap and OpenSidewalks both refuse a longer line.
MOST_VERTICES = 2000
# Coordinates with 7 decimals of a degree are this far from where they were meant to be.
ROUNDING_M = 0.02


def cut_at_junctions(
    lines: Edges, snap_m: float = ROUNDING_M, is_level: Bools | None = None
) -> Edges:
    """A loose end moves onto a line within `snap_m`. Lines that cross meet if both are level."""
    graph = lines.graph_of_rows()
    pins = np.concatenate([lines.end_xy, _long_line_stops(lines)])
    is_end = is_among(graph.xy, lines.end_xy)
    pairs = KDTree(graph.xy[is_end]).query_pairs(ROUNDING_M, output_type="ndarray")
    graph = _snap_loose_ends(merge_pairs(graph, np.flatnonzero(is_end)[pairs]), snap_m)
    if is_level is not None:
        on_ground = is_level[graph.kind]
        level = node_crossings(join_loose_ends(graph.keep(on_ground), ROUNDING_M))
        graph = Graph.stack([level, graph.keep(~on_ground)]).welded()
        graph = graph.keep(np.argsort(graph.kind, kind="stable"))
    return lines.reshaped(Edges.of(graph, pins))


def _long_line_stops(lines: Edges) -> Floats:
    along = np.arange(len(lines.xy)) - np.repeat(lines.offsets[:-1], lines.sizes)
    return lines.xy[along % (MOST_VERTICES - 1) == 0]


def _snap_loose_ends(graph: Graph, within_m: float) -> Graph:
    tips = np.flatnonzero(graph.degree == 1)
    tip, segment = graph.nearest_foreign(tips, within_m, 3 * within_m)
    along_m = shapely.line_locate_point(graph.lines[segment], shapely.points(graph.xy[tip]))
    length_m = graph.lengths_m[segment]
    cuts = np.minimum(along_m, length_m - along_m) > within_m
    target = graph.segments[segment, np.rint(along_m / length_m).astype(int)]
    target[cuts] = len(graph.xy) + np.arange(cuts.sum())
    graph = graph.split(segment[cuts], (along_m / length_m)[cuts])
    xy = graph.xy.copy()
    xy[tip] = xy[target]
    return merge_pairs(graph.moved(xy), np.column_stack([tip, target])).welded()
