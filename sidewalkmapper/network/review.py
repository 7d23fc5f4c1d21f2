"""The places in a network that are most worth a person's look."""

import heapq
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from sidewalkmapper.network.graph import CROSSING, Graph, is_among
from sidewalkmapper.network.spool import Network, Part

GAP, ISLAND, DOUBTFUL_CROSSING, HOLE = ("gap", "island", "crossing", "hole")
MOST_PLACES = 5000
WIDEST_GAP_M = 15.0
DETOUR_M = 75.0
SURE_CROSSING = 0.55
SMALLEST_HOLE_M2 = 100.0
# A line that ends this near the edge of the mapped ground goes on beyond it.
RIM_M = 3.0


class Place(NamedTuple):
    """`priority` runs from 0 to 1."""

    priority: float
    x: float
    y: float
    issue: str
    detail: str


def places_to_review(network: Network, area: Any, holes: Any) -> list[Place]:
    """The most pressing first."""
    inland = area.difference(holes).buffer(-RIM_M)
    shapely.prepare(inland)
    found = chain(
        _gaps(network, inland),
        _islands(network, inland),
        chain.from_iterable(map(_doubtful_crossings, network.parts())),
        _holes(holes),
    )
    return heapq.nlargest(MOST_PLACES, found)


def _gaps(network: Network, inland: Any) -> Iterator[Place]:
    """Dead ends that nearly meet a line which is far away on foot. The narrower, the likelier."""
    nothing = (Graph.empty(), np.empty((0, 2)))
    parts = (
        (part.edges.graph(), part.nodes.xy[part.nodes.degree == 1]) for part in network.parts()
    )
    for ((before, _), (middle, tips)), (_, (after, _)) in pairwise(
        pairwise(chain([nothing], parts, [nothing]))
    ):
        graph = Graph.stack([before, middle, after]).welded()
        tips = np.flatnonzero(is_among(graph.xy, tips[shapely.contains_xy(inland, *tips.T)]))
        tip, segment = graph.nearest_foreign(tips, WIDEST_GAP_M, DETOUR_M)
        links = shapely.shortest_line(shapely.points(graph.xy[tip]), graph.lines[segment])
        middles = shapely.get_coordinates(shapely.centroid(links))
        # Two dead ends that face each other are one gap.
        for at in np.unique(middles.round(1), axis=0, return_index=True)[1]:
            (x, y), gap_m = middles[at], links[at].length
            detail = f"A dead end is {gap_m:.1f} m from a path that it does not reach"
            yield Place(1 - 0.6 * gap_m / WIDEST_GAP_M, x, y, GAP, detail)


def _islands(network: Network, inland: Any) -> Iterator[Place]:
    """Pieces that touch neither the main one nor the rim. The longer, the more trips they fail."""
    place = np.zeros((len(network.component_m), 2))
    is_island = np.arange(len(place)) > 0
    for part in network.parts():
        ends = part.edges.end_xy
        place[part.component - 1] = part.edges.middles
        is_island[np.repeat(part.component - 1, 2)[~shapely.contains_xy(inland, *ends.T)]] = False
    for (x, y), metres in zip(place[is_island], network.component_m[is_island], strict=True):
        detail = f"{metres:.0f} m of path connects to nothing else"
        yield Place(0.2 + 0.7 * metres / (metres + 200), x, y, ISLAND, detail)


def _doubtful_crossings(part: Part) -> Iterator[Place]:
    """The fainter and the wider, the more dangerous if it is not there."""
    edges = part.edges
    doubtful = (edges.kind == CROSSING) & (edges.confidence < SURE_CROSSING) & edges.is_new
    for (x, y), metres, confidence in zip(
        edges.middles[doubtful], edges.lengths_m[doubtful], edges.confidence[doubtful], strict=True
    ):
        detail = f"A crossing of {metres:.0f} m has a confidence of {confidence:.2f}"
        priority = min(1, 1.6 * (1 - confidence)) * metres / (metres + 4)
        yield Place(priority, x, y, DOUBTFUL_CROSSING, detail)


def _holes(holes: Any) -> Iterator[Place]:
    for hole in shapely.get_parts(holes):
        if hole.area >= SMALLEST_HOLE_M2:
            detail = f"{hole.area:,.0f} m² has no imagery, and was not traced"
            x, y = hole.point_on_surface().coords[0]
            yield Place(0.3 + 0.7 * hole.area / (hole.area + 5000), x, y, HOLE, detail)
