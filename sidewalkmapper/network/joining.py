"""Makes lines that touch on the ground share a vertex."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Ints
from sidewalkmapper.network.graph import Graph


def merge_pairs(graph: Graph, pairs: Ints) -> Graph:
    """Make each group of paired vertices into its lowest-numbered one."""
    shape = (len(graph.xy), len(graph.xy))
    links = coo_array((np.ones(len(pairs)), tuple(pairs.reshape(-1, 2).T)), shape=shape)
    group = connected_components(links, directed=False)[1]
    return graph.merged(np.unique(group, return_index=True)[1][group])


def join_loose_ends(graph: Graph, within_m: float = 0.1) -> Graph:
    """Join vertices that nearly meet, and vertices that lie on another line's middle."""
    if not len(graph.segments):
        return graph
    graph = merge_pairs(graph, KDTree(graph.xy).query_pairs(within_m, output_type="ndarray"))
    points = shapely.points(graph.xy)
    vertex, segment = shapely.STRtree(graph.lines).query(points, "dwithin", within_m)
    foreign = (graph.segments[segment] != vertex[:, None]).all(axis=1)
    vertex, segment = vertex[foreign], segment[foreign]
    fraction = shapely.line_locate_point(graph.lines[segment], points[vertex], normalized=True)
    cuts = len(graph.xy) + np.arange(len(vertex))
    return merge_pairs(graph.split(segment, fraction), np.column_stack([vertex, cuts]))


def node_crossings(graph: Graph) -> Graph:
    """Put a shared vertex wherever two segments cross."""
    one, other = shapely.STRtree(graph.lines).query(graph.lines, "crosses")
    one, other = one[one < other], other[one < other]
    if not len(one):
        return graph
    segment = np.concatenate([one, other])
    points = np.tile(shapely.intersection(graph.lines[one], graph.lines[other]), 2)
    fraction = shapely.line_locate_point(graph.lines[segment], points, normalized=True)
    cuts = len(graph.xy) + np.arange(len(segment))
    return merge_pairs(graph.split(segment, fraction), cuts.reshape(2, -1).T).welded()
