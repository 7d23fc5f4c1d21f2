"""The sidewalks and crossings that are missing, in the order in which to build them."""

import numpy as np
import pandas
import shapely
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import Graph, best_of_each
from sidewalkmapper.network.network import Network, carried
from sidewalkmapper.network.streets import MEDIAN, SIDES, Stations
from sidewalkmapper.network.trips import ends_m, spread_goals, trees
from sidewalkmapper.network.ways import Ways

FIELDS = ("rank", "kind", "street", "side", "street_id", "length_m", "saving_m")
SHORTEST_M = 10.0
# How far a sidewalk is from the centreline, where no street has one to go by.
USUAL_OFFSET_M = 6.0
# A crossing this near a junction serves that arm of it.
ARM_M = 30.0
STEP_M = 25.0
LINK_M, LINKS = 20.0, 6
WALK_M, WALK_TO_DESTINATION_M = 500.0, 800.0
# A trip that cannot be made counts as one with this detour, and so does one with a longer.
IMPOSSIBLE_M = 400.0
GOAL_SPACING_M = 150.0
ACCESS_M = 100.0


def with_gaps(network: Network, stations: Stations) -> Network:
    """Ground that the imagery hid or did not cover is never a gap."""
    offsets_m = _offsets_m(stations)
    walkable = network.graph.keep(~tags.is_closed(network.edges)[network.graph["edge"]])
    found = [
        _sidewalks(network, stations, offsets_m),
        _crossings(network, walkable, stations, offsets_m),
    ]
    gaps = pandas.concat(found, ignore_index=True)
    gaps["street"] = network.layers["streets"]["name"].reindex(gaps["street_id"] - 1).array
    gaps["length_m"] = gaps.length.round(2)
    gaps["saving_m"] = _savings_m(network, walkable, stations, Network(gaps).graph).round(2)
    gaps = gaps.sort_values("saving_m", ascending=False, kind="stable", ignore_index=True)
    gaps = gaps.assign(rank=gaps.index + 1)[[*FIELDS, "geometry"]]
    return network.with_layers(gaps=carried(gaps, network.layers.get("gaps"), FIELDS))


def _offsets_m(stations: Stations) -> Floats:
    """By station and side: where its sidewalk is, or else where its street's are."""
    own = pandas.DataFrame(stations.offset_m)
    usual = own.mean(axis=1).groupby(stations.row).transform("median")
    usual = usual.fillna(usual.median() if usual.notna().any() else USUAL_OFFSET_M)
    return np.where(own.isna(), usual.to_numpy()[:, None], own) * [1, -1]


def _sidewalks(network: Network, stations: Stations, offsets_m: Floats) -> pandas.DataFrame:
    """Each run of stations with none beside them."""
    pieces, row = stations.pieces, stations.row
    on_median = (network.layers["streets"][list(SIDES)] == MEDIAN).to_numpy(bool)[row]
    places = pieces.middles[:, None] + stations.leftward[:, None] * offsets_m[..., None]
    lacks = stations.seen & network.is_visible(places.reshape(-1, 2)).reshape(-1, 2)
    lacks &= ~(stations.found | stations.crossed | on_median | stations.at_junction[:, None])
    side, station = np.nonzero(lacks.T)
    begins = (np.diff(station, prepend=-2) != 1) | (np.diff(row[station], prepend=-1) != 0)
    run = np.cumsum(begins | (np.diff(side, prepend=0) != 0)) - 1
    is_long = (np.bincount(run, pieces.lengths_m[station]) >= SHORTEST_M)[run]
    side, station = side[is_long], station[is_long]
    _, first, run = np.unique(run[is_long], True, True)
    ends = pieces.ends[station] + (places[station, side] - pieces.middles[station])[:, None]
    last = np.append(first[1:], len(run))[: len(first)] - 1
    xy = places[station, side]
    xy[first], xy[last] = ends[first, 0], ends[last, 1]
    lines = shapely.linestrings(xy, indices=run, out=np.empty(len(first), object))
    sides = pandas.array(SIDES, "str").take(side[first])
    gaps = network.table(
        shapely.simplify(lines, 0.3), side=sides, street_id=row[station[first]] + 1
    )
    return gaps.assign(kind="sidewalk")


def _crossings(
    network: Network, walkable: Graph, stations: Stations, offsets_m: Floats
) -> pandas.DataFrame:
    """Across each arm of a junction that has a sidewalk on both sides and no path over it."""
    pieces, row, (ends, _) = stations.pieces, stations.row, stations.streets.junctions
    street_m = np.bincount(row, pieces.lengths_m)
    along_m = (
        np.cumsum(pieces.lengths_m) - pieces.lengths_m / 2 - (np.cumsum(street_m) - street_m)[row]
    )
    end = (along_m > street_m[row] / 2).astype(int)
    out_m = np.minimum(along_m, street_m[row] - along_m)
    on_arm = (out_m < ARM_M) & (pieces.degree[ends[row, end]] > 2)
    # A short street needs one crossing, and not one at each end.
    arm = 2 * row + end * (street_m[row] > 2 * ARM_M)
    over = np.flatnonzero(on_arm)[walkable.touching(pieces.ends[on_arm])[0]]
    fits = on_arm & ~np.isin(arm, arm[over]) & ~stations.at_junction
    fits &= (stations.found & stations.seen).all(axis=1)
    at = np.flatnonzero(fits)[best_of_each(arm[fits], out_m[fits])]
    at = at[network.is_visible(pieces.middles[at])]
    lines = pieces.middles[at, None] + stations.leftward[at, None] * offsets_m[at, :, None]
    return network.table(shapely.linestrings(lines), street_id=row[at] + 1).assign(kind="crossing")


def _savings_m(network: Network, today: Graph, stations: Stations, gaps: Graph) -> Floats:
    """For each gap, the walking that it would spare for each metre built.

    Trips are routed as if every gap were filled. What one saves, against today's network, is shared
    among the metres of gap that it uses. Nearer trips count for more.
    """
    if not len(gaps.segments):
        return np.empty(0)
    tips = np.flatnonzero(gaps.degree == 1)
    today, gaps = today.having(edge=-1).densified(STEP_M / 2), gaps.densified(STEP_M)
    whole = Graph.stack([gaps, today])
    links = _links(whole, tips, stations.pieces)
    pairs, gap = (
        np.concatenate([whole.segments, links]),
        np.append(whole["edge"], np.full(len(links), -2)),
    )
    metres = np.hypot(*np.diff(whole.xy[pairs], axis=1)[:, 0].T) + 1e-3
    weight = ends_m(whole.segments, whole.lengths_m, len(whole.xy)) / 100
    goals, share, within_m = *spread_goals(whole.xy, weight, GOAL_SPACING_M), WALK_M
    if "destinations" in network.layers:
        away_m, goals = KDTree(whole.xy).query(network.layers["destinations"].get_coordinates())
        share, within_m = (away_m < ACCESS_M).astype(float), WALK_TO_DESTINATION_M
    before = Ways(pairs, np.where(gap == -1, metres, np.inf), len(whole.xy))
    built_m, saved_m = np.append(metres * (gap >= 0), 0), np.zeros(len(pairs) + 1)
    reach_m = within_m + IMPOSSIBLE_M
    for some in trees(Ways(pairs, metres, len(whole.xy)), whole.xy, goals, within_m, within_m):
        sources = np.searchsorted(some.nearby, goals[some.goals])
        today_m = dijkstra(before.matrix(some.nearby), indices=sources, limit=reach_m)
        saving_m = np.minimum(today_m[some.goal, some.start] - some.metres, IMPOSSIBLE_M)
        trips = weight[some.nearby[some.start]] * share[some.goals[some.goal]]
        trips *= 1 - some.metres / within_m
        per_metre = trips * saving_m / np.maximum(some.along(built_m[some.link]), SHORTEST_M)
        np.add.at(saved_m, some.link, some.passing(per_metre))
    return gaps.mean_by(gaps["edge"], saved_m[: len(gaps.segments)])


def _links(whole: Graph, tips: np.ndarray, streets: Graph) -> np.ndarray:
    """From each end of a gap to the paths and the gaps near by, but never over a street."""
    near = KDTree(whole.xy).query(whole.xy[tips], LINKS, distance_upper_bound=LINK_M)[1]
    tip, rank = np.nonzero((near < len(whole.xy)) & (near != tips[:, None]))
    links = np.column_stack([tips[tip], near[tip, rank]])
    return np.delete(links, streets.touching(whole.xy[links])[0], axis=0)
