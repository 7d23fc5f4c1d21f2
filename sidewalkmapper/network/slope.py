"""Each edge's incline, and its steepest stretch."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tags
from sidewalkmapper.network.alongside import is_alongside
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.ways import Ways

SAMPLE_M = 2.5
STRETCH_M = 10.0


def with_slopes(network: Network, heights_m: Callable[[Floats], Floats]) -> Network:
    """For the edges that have no incline. One that crosses a hole in the heights gets none."""
    edges, graph = network.edges, network.graph.densified(SAMPLE_M)
    edge, is_off_ground = graph["edge"], (tags.levels(edges) != 0)[graph["edge"]]
    if (streets := network.layers.get("streets")) is not None:
        bridges = Graph.from_lines(streets.geometry[tags.is_yes(streets, "bridge")])
        is_off_ground |= is_alongside(graph, bridges, thresholds.DECK_HALF_WIDTH_M)
    start_z, end_z = _spanned(graph, heights_m(graph.xy), is_off_ground)[graph.segments.T]
    length_m = edges.length.to_numpy()
    incline = np.bincount(edge, end_z - start_z, len(edges)) / length_m
    # One profile of all the edges, end to end, read again a stretch further on from each sample.
    along_m = np.append(0, np.cumsum(graph.lengths_m))
    rise_m = np.append(0, np.cumsum(np.nan_to_num(end_z - start_z)))
    stretch_m = np.minimum(STRETCH_M, length_m)[edge]
    from_m = np.minimum(along_m[:-1], np.cumsum(length_m)[edge] - stretch_m)
    rises = np.diff(np.interp([from_m, from_m + stretch_m], along_m, rise_m), axis=0)[0]
    steepest = np.zeros(len(edges))
    np.maximum.at(steepest, edge, np.abs(rises) / stretch_m)
    is_ours = (tags.words(edges, "incline") == "").to_numpy() & ~np.isnan(incline)
    network = network.filled("incline", np.where(is_ours, incline.round(3), np.nan))
    return network.filled("steepest", np.where(is_ours, steepest.round(3), np.nan))


def _spanned(graph: Graph, z: Floats, is_off_ground: Bools) -> Floats:
    """A bridge or a tunnel runs evenly between the places where it meets the ground."""
    is_free = graph.degree > 1
    is_free[graph.segments[~is_off_ground]] = False
    spans = Graph(graph.xy, graph.segments[is_off_ground], {})
    is_held = np.bincount(spans.component, ~is_free) > 0
    z = np.where(is_free, np.nan, z)
    free = np.flatnonzero(is_free & is_held[spans.component])
    if len(free):
        pull = laplacian(Ways(spans.segments, 1 / spans.lengths_m, len(z)).matrix()).tocsr()[free]
        held = np.flatnonzero(~is_free)
        z[free] = spsolve(pull[:, free].tocsc(), -pull[:, held] @ z[held])
    return z
