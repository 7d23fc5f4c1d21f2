"""What street centrelines say of where paths cannot be, and of which pass under which."""

import math
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.ops import substring

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, mask_of
from sidewalkmapper.network import tags
from sidewalkmapper.network.alongside import alongside, is_alongside
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import link

NOT_ROADS = f"{tags.FOOT_CLASSES}|corridor|proposed|platform|elevator"
STRAIGHT_ON = 0.95


def is_road(table: Any) -> Bools:
    """With no class, every line is one."""
    return ~tags.says(table, NOT_ROADS, *tags.CLASS_FIELDS) & (tags.levels(table) >= 0)


def road_graph(table: Any) -> Graph:
    """With the columns `is_motorway` and `is_bridge`."""
    table = table[is_road(table)]
    is_motorway = tags.says(table, "motorway", *tags.CLASS_FIELDS)
    lines = table.geometry.to_numpy()
    return Graph.from_lines(lines, is_motorway=is_motorway, is_bridge=tags.levels(table) > 0)


def off_motorways(graph: Graph, roads: Graph) -> Graph:
    """Take out whatever is on a motorway, unless it is on a bridge over it or passes under it."""
    is_motorway, is_bridge = roads["is_motorway"] > 0, roads["is_bridge"] > 0
    if not is_motorway.any():
        return graph
    graph, near = _pieces_near(
        graph, roads.keep(is_motorway & ~is_bridge), thresholds.MOTORWAY_HALF_WIDTH_M
    )
    over = roads.keep(is_bridge & ~is_motorway)
    near[near] = ~is_alongside(graph.keep(near), over, thresholds.ROADSIDE_M)
    aloft = roads.keep(is_motorway & is_bridge)
    return graph.keep(~near & ~is_alongside(graph, aloft, thresholds.MOTORWAY_HALF_WIDTH_M))


def weighed_by_roads(graph: Graph, roads: Graph) -> Graph:
    """A line down the middle of a road is seldom a path, and a faint one beside it may be."""
    if not (len(roads.segments) and len(graph.segments)):
        return graph
    graph = graph.densified(3 * thresholds.SPACING_M)
    odds = np.ones(len(graph.segments))
    beside, _, left_m = alongside(graph, roads.keep(roads["is_motorway"] == 0), thresholds.STREET_M)
    is_on = np.abs(left_m) < thresholds.ON_ROAD_M
    # A road is evidence of a sidewalk alone: favouring crossings too makes more of them false.
    roadside = thresholds.ROADSIDE_ODDS ** graph["sidewalk"][beside]
    odds[beside] = np.where(is_on, thresholds.ON_ROAD_ODDS, roadside)
    sure = graph["confidence"]
    return graph.having(confidence=(sure * odds / (sure * odds + 1 - sure)).astype(sure.dtype))


def under_viaducts(graph: Graph, roads: Graph) -> Graph:
    """Carry paths straight on under road bridges, and keep them apart from those on top.

    The result has `bridge`, which is true of what runs along a deck.
    """
    bridges = roads.keep(roads["is_bridge"] > 0)
    spans = bridges.chain_lines(bridges.chains())
    spans = spans[shapely.length(spans) > 2 * thresholds.ABUTMENT_M]
    if not len(spans):
        return graph
    decks = Graph.from_lines(
        [substring(span, thresholds.ABUTMENT_M, -thresholds.ABUTMENT_M) for span in spans]
    )
    half_m = thresholds.DECK_HALF_WIDTH_M
    covered = shapely.union_all(
        shapely.buffer(decks.chain_lines(decks.chains()), half_m, cap_style="flat")
    )
    shapely.prepare(covered)
    graph, near = _pieces_near(graph, decks, half_m)
    near[near] = shapely.contains_xy(covered, *graph.middles[near].T)
    on_top = near.copy()
    on_top[near] = is_alongside(graph.keep(near), decks, half_m)
    graph = graph.having(bridge=on_top).keep(~near | on_top)
    # A viaduct leans and casts a shadow, so the path is lost some way before it.
    tips = np.flatnonzero(graph.degree == 1)
    tips = tips[shapely.dwithin(covered, shapely.points(graph.xy[tips]), half_m)]
    tips = tips[graph["bridge"][graph.ways.link_at(tips)] == 0]
    headings = [
        graph.xy[tip] - graph.xy[list(graph.ways.reach(tip, 10))].mean(axis=0) for tip in tips
    ]
    pairs = KDTree(graph.xy[tips]).query_pairs(thresholds.UNDERPASS_M, output_type="ndarray")
    linked: dict[int, int] = {}
    for one, other in sorted(pairs.tolist(), key=lambda pair: math.dist(*graph.xy[tips[pair]])):
        gap = shapely.LineString(graph.xy[tips[[one, other]]])
        across = np.diff(gap.coords, axis=0)[0] / gap.length
        facing = headings[one] @ across >= STRAIGHT_ON * np.hypot(*headings[one])
        facing &= headings[other] @ -across >= STRAIGHT_ON * np.hypot(*headings[other])
        if facing and covered.intersects(gap) and not {one, other} & {*linked, *linked.values()}:
            linked[one] = other
    return link(graph, tips[list(linked)], tips[list(linked.values())])


def _pieces_near(graph: Graph, roads: Graph, within_m: float) -> tuple[Graph, Bools]:
    """The graph, in short pieces near the roads, and which pieces are within reach of them."""

    def is_near(graph: Graph) -> Bools:
        found = graph.touching(roads.ends, within_m=within_m)[1]
        return mask_of(found, len(graph.segments))

    graph = graph.densified(np.where(is_near(graph), thresholds.SPACING_M, np.inf))
    return graph, is_near(graph)
