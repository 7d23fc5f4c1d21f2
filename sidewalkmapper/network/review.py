"""The `review` layer: the likeliest errors, by the trips that each would spoil."""

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tags
from sidewalkmapper.network.doubts import Doubts, places, undrawn_places
from sidewalkmapper.network.graph import Graph, best_of_each
from sidewalkmapper.network.network import Network, carried, same_rows
from sidewalkmapper.network.trips import traffic

FIELDS = ("rank", "issue", "detail", "chance", "trips", "done")
MOST_PER_KM2, MOST_ON_SMALL_MAP = 200, 10
LEAST_CHANCE = 0.15
SAME_PLACE_M = 16.0
# A line that has been drawn or rejected this near a faint one has settled it.
SETTLED_M = 3.0
ALWAYS_LISTED = ("gone", "hole")


def review(network: Network, undrawn: Graph | None = None) -> Network:
    """Of places within a glance of each other, one is listed. Those that are done come last."""
    old = network.layers.get("review", network.table([], issue=[], detail=[]))
    doubts = pandas.concat(
        [*Doubts(network).all(), _still_undrawn(network, old, undrawn)], ignore_index=True
    ).round({"chance": 2})
    doubts = doubts[doubts["chance"] >= LEAST_CHANCE].round({"x": 3, "y": 3})
    doubts = doubts.sort_values(["chance", "x", "y"], ascending=False, ignore_index=True)
    is_done = tags.is_yes(old, "done")
    doubts = doubts[_is_apart(doubts, old[is_done])]
    is_due = doubts["issue"].isin(ALWAYS_LISTED)
    most = max(MOST_ON_SMALL_MAP, MOST_PER_KM2 * network.area.area / 1e6)
    doubts = doubts[is_due | (np.arange(len(doubts)) + 1 <= most)]
    xy = doubts[["x", "y"]].to_numpy(float)
    columns = doubts[["issue", "detail", "chance"]].astype(
        {"issue": "str", "detail": "str", "chance": float}
    )
    listed = network.table(shapely.points(xy), **columns.reset_index(drop=True))
    listed = listed.assign(trips=_trips_at(network, xy), done=False)
    listed = listed.iloc[np.argsort(-listed["chance"] * listed["trips"], kind="stable")]
    # A place that the user has written on stays, as done, once its cause is gone.
    has_values = old.drop(columns=[*FIELDS, "geometry"], errors="ignore").notna().any(axis=1)
    is_listed = old.index.isin(same_rows(listed, old, SETTLED_M))
    kept = old[is_done | (has_values & ~is_listed)].assign(done=True)
    listed = pandas.concat(
        [carried(listed, old, FIELDS, SETTLED_M), *[kept] * bool(len(kept))], ignore_index=True
    )
    listed["rank"] = listed.index + 1
    return network.with_layers(review=listed[[*FIELDS, *listed.columns.drop(list(FIELDS))]])


def _still_undrawn(network: Network, old: GeoDataFrame, undrawn: Graph | None) -> pandas.DataFrame:
    """Only tracing finds these, so the file's own are carried on."""
    old = old[(old["issue"] == "undrawn") & ~tags.is_yes(old, "done")]
    chance = np.nan_to_num(tags.numbers(old, "chance"))
    found = places("undrawn", old.get_coordinates().to_numpy(), chance, old["detail"])
    if undrawn is not None:
        found = pandas.concat([found, undrawn_places(undrawn)], ignore_index=True)
    xy, rejected = found[["x", "y"]].to_numpy(float), network.layers.get("rejected", old[:0])
    lines = network.graph, Graph.from_lines(rejected.geometry)
    return found.drop(index=np.concatenate([g.touching(xy, within_m=SETTLED_M)[0] for g in lines]))


def _is_apart(doubts: pandas.DataFrame, done: GeoDataFrame) -> Bools:
    """From each likelier place, and from those that are done. A lost line is always news."""
    xy, is_gone = doubts[["x", "y"]].to_numpy(float), (doubts["issue"] == "gone").to_numpy(bool)
    to_done_m, to_done_gone_m = (
        KDTree(some.get_coordinates().to_numpy().reshape(-1, 2)).query(xy)[0]
        for some in (done, done[done["issue"] == "gone"])
    )
    is_kept = np.where(is_gone, to_done_gone_m > SETTLED_M, to_done_m > SAME_PLACE_M)
    pairs = KDTree(xy).query_pairs(SAME_PLACE_M, output_type="ndarray")
    for first, second in pairs[np.argsort(pairs[:, 0])]:
        is_kept[second] &= is_gone[second] or not is_kept[first]
    return is_kept


def _trips_at(network: Network, xy: Floats) -> np.ndarray:
    """Those on the nearest edge, and one more, for the trips that cannot yet be made there."""
    if network.edges.empty or not len(xy):
        return np.ones(len(xy), int)
    (ends, node_xyz), graph = network.junctions, network.graph
    trips = traffic(ends, network.edges["length_m"].to_numpy(float) + 1e-3, node_xyz[:, :2])
    place, segment = graph.touching(xy, SAME_PLACE_M)
    nearest, found = best_of_each(place, graph.locate(segment, xy[place])[1]), np.ones(len(xy), int)
    found[place[nearest]] += np.rint(trips[graph["edge"][segment[nearest]]]).astype(int)
    return found
