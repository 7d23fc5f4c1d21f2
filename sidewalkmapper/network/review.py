"""The places in a network that are most worth a person's look."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import best_of_each
from sidewalkmapper.network.joining import nearest_foreign
from sidewalkmapper.network.network import CLEARANCE, Network, carried, middles

FIELDS = ("rank", "issue", "detail")
MOST_PLACES = 5000
SAME_PLACE_M = 8.0
WIDEST_GAP_M = 15.0
DETOUR_M = 75.0
SURE_CROSSING = 0.55
SMALLEST_HOLE_M2 = 100.0
# A line that ends this near the edge of the mapped ground goes on beyond it.
RIM_M = 3.0


def review(network: Network) -> Network:
    """The most pressing first. Of places within a glance of each other, only one is listed."""
    inland = network.inland(RIM_M)
    finders = _gaps, _islands, _doubtful_crossings, _holes
    found = pandas.concat([find(network, inland) for find in finders], ignore_index=True)
    found = found.round({"priority": 4}).sort_values("priority", ascending=False, kind="stable")
    found = found.head(10 * MOST_PLACES)
    xy, is_kept = found[["x", "y"]].to_numpy(float), np.ones(len(found), bool)
    for first, second in sorted(KDTree(xy).query_pairs(SAME_PLACE_M)):
        is_kept[second] &= not is_kept[first]
    found = found[is_kept].head(MOST_PLACES)
    places = network.table(
        shapely.points(xy[is_kept][:MOST_PLACES]),
        rank=np.arange(len(found)) + 1,
        **{name: found[name].astype("str").array for name in ("issue", "detail")},
    )
    return network.with_layers(review=carried(places, network.layers.get("review"), FIELDS))


def _places(issue: str, xy: Floats, priority: Floats, details: Iterable[str]) -> pandas.DataFrame:
    """`priority` runs from 0 to 1."""
    columns = {"x": xy[:, 0], "y": xy[:, 1], "priority": priority, "detail": list(details)}
    return pandas.DataFrame(columns).assign(issue=issue)


def _gaps(network: Network, inland: Any) -> pandas.DataFrame:
    """Dead ends that nearly meet a line which is far away on foot. The narrower, the likelier."""
    graph, level = network.graph, tags.levels(network.edges)
    tips = np.flatnonzero(graph.degree == 1)
    tips = tips[shapely.contains_xy(inland, *graph.xy[tips].T)]
    (ends, node_xyz), edge_of = network.junctions, graph["edge"]

    def is_on_its_level(tip: Any, segment: Any, fraction: Any) -> Any:
        own, other = edge_of[graph.ways.link[graph.ways.starts[tip]]], edge_of[segment]
        is_apart = (np.abs(node_xyz[ends[other], 2] - node_xyz[tip, 2:]) > CLEARANCE).all(axis=1)
        return ((level[other] == 0) | (level[other] == level[own])) & ~is_apart

    tip, segment, fraction = nearest_foreign(graph, tips, WIDEST_GAP_M, DETOUR_M, is_on_its_level)
    start, end = graph.xy[graph.segments[segment].T]
    reached = start + (end - start) * fraction[:, None]
    gap_m = np.hypot(*(reached - graph.xy[tip]).T)
    details = (f"A dead end is {one:.1f} m from a path that it does not reach" for one in gap_m)
    return _places("gap", (reached + graph.xy[tip]) / 2, 1 - 0.6 * gap_m / WIDEST_GAP_M, details)


def _islands(network: Network, inland: Any) -> pandas.DataFrame:
    """Pieces that touch neither the main one nor the rim. The longer, the more trips they fail."""
    (ends, node_xyz), edges = network.junctions, network.edges
    piece, length_m = edges["component"].to_numpy(int), edges["length_m"].to_numpy(float)
    at_rim = ~shapely.contains_xy(inland, *node_xyz[:, :2].T)[ends].all(axis=1)
    longest = best_of_each(piece, -length_m)
    longest = longest[~np.isin(piece[longest], [1, *np.unique(piece[at_rim])])]
    metres = np.bincount(piece, length_m)[piece[longest]]
    details = (f"{one:.0f} m of path connects to nothing else" for one in metres)
    priority = 0.2 + 0.7 * metres / (metres + 200)
    return _places("island", middles(network.lines[longest]), priority, details)


def _doubtful_crossings(network: Network, inland: Any) -> pandas.DataFrame:
    """The fainter and the wider, the more dangerous if it is not there."""
    edges = network.edges
    edges = edges[(edges["kind"] == "crossing") & (edges["confidence"] < SURE_CROSSING)]
    metres, confidence = edges[["length_m", "confidence"]].to_numpy(float).T
    priority = np.minimum(1, 1.6 * (1 - confidence)) * metres / (metres + 4)
    details = map("A crossing of {:.0f} m has a confidence of {:.2f}".format, metres, confidence)
    return _places("crossing", middles(edges.geometry.to_numpy()), priority, details)


def _holes(network: Network, inland: Any) -> pandas.DataFrame:
    holes = shapely.get_parts(network.outline("nodata"))
    holes = holes[shapely.area(holes) >= SMALLEST_HOLE_M2]
    xy, m2 = shapely.get_coordinates(shapely.point_on_surface(holes)), shapely.area(holes)
    details = (f"{one:,.0f} m² has no imagery, and was not traced" for one in m2)
    return _places("hole", xy, 0.3 + 0.7 * m2 / (m2 + 5000), details)
