"""Adds the short links between two lines that the walkers went past."""

from collections.abc import Callable

import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.graph import Graph, best_of_each
from sidewalkmapper.network.joining import link, nearest_foreign

# Nearer than this, the heat beside a line is its own.
ASIDE_M = 2.0
ALONG = np.array([[0.25], [0.5], [0.75]])


def with_side_links(graph: Graph, heat_at: Callable[[Floats], Floats]) -> Graph:
    """Two lines get at most one, where the heat between them is strongest."""

    def other_end(segment: Ints, fraction: Floats) -> Ints:
        return graph.segments[segment, np.rint(fraction).astype(int)]

    def least_heat(vertex: Ints, segment: Ints, fraction: Floats) -> Floats:
        start, end = graph.xy[vertex, None], graph.xy[other_end(segment, fraction), None]
        return heat_at(start + (end - start) * ALONG).min(axis=1)

    # Beside a junction, the heat is that of its other branches.
    starts = np.flatnonzero(graph.degree == 2)
    sides = graph.ways.others[graph.ways.starts[starts, None] + [0, 1]]
    starts = starts[(graph.degree[sides] <= 2).all(axis=1)]
    aside = graph.headings[graph.ways.link_at(starts), ::-1] * [ASIDE_M, -ASIDE_M]
    heat = np.maximum(heat_at(graph.xy[starts] + aside), heat_at(graph.xy[starts] - aside))
    vertex, segment, fraction = nearest_foreign(
        graph,
        starts[heat > thresholds.LEAST_SIDE_LINK],
        thresholds.SIDE_LINK_M,
        3 * thresholds.SIDE_LINK_M,
        lambda *contact: least_heat(*contact) > thresholds.LEAST_SIDE_LINK,
    )
    chain = graph.chains().of_segment
    pair = np.sort([chain[graph.ways.link_at(vertex)], chain[segment]], axis=0)
    best = best_of_each(pair[0] * len(chain) + pair[1], -least_heat(vertex, segment, fraction))
    return link(graph, vertex[best], other_end(segment, fraction)[best])
