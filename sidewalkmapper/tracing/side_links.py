"""Adds the short links between two lines that the walkers went past."""

from collections.abc import Callable

import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.graph import Graph, across, best_of_each
from sidewalkmapper.network.joining import link, nearest_foreign

# Nearer than this, the heat beside a line is its own.
ASIDE_M = 2.0
SIDEWAYS = 0.7  # The sine of 45 degrees.
ALONG = np.array([[0.25], [0.5], [0.75]])


def with_side_links(graph: Graph, heat_at: Callable[[Floats], Floats]) -> Graph:
    """Two lines get at most one, where the heat between them is strongest."""

    def least_heat(vertex: Ints, segment: Ints, fraction: Floats) -> Floats:
        start, end = graph.xy[vertex, None], graph.xy[graph.nearer_end(segment, fraction), None]
        return heat_at(start + (end - start) * ALONG).min(axis=1)

    def may_link(vertex: Ints, segment: Ints, fraction: Floats) -> Bools:
        away = graph.xy[graph.nearer_end(segment, fraction)] - graph.xy[vertex]
        is_sideways = np.abs((away * normal[vertex]).sum(axis=1)) > SIDEWAYS * np.hypot(*away.T)
        return is_sideways & (least_heat(vertex, segment, fraction) > thresholds.LEAST_SIDE_LINK)

    starts, normal = np.flatnonzero(graph.degree == 2), np.zeros_like(graph.xy)
    sides = graph.ways.both_sides(starts)
    normal[starts] = across(graph.xy[sides])
    # Beside a junction, the heat is that of its other branches.
    starts = starts[(graph.degree[sides] <= 2).all(axis=1)]
    xy, aside = graph.xy[starts], normal[starts] * ASIDE_M
    is_warm = np.maximum(heat_at(xy + aside), heat_at(xy - aside)) > thresholds.LEAST_SIDE_LINK
    within_m = thresholds.SIDE_LINK_M
    vertex, segment, fraction = nearest_foreign(
        graph, starts[is_warm], within_m, 3 * within_m, may_link
    )
    chain = graph.chains().of_segment
    pair = np.sort([chain[graph.ways.link_at(vertex)], chain[segment]], axis=0)
    best = best_of_each(pair[0] * len(chain) + pair[1], -least_heat(vertex, segment, fraction))
    return link(graph, vertex[best], graph.nearer_end(segment, fraction)[best])
