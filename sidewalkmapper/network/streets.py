"""Which sides of which streets have a sidewalk, found by stations set along each street."""

from typing import Any

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tags
from sidewalkmapper.network.alongside import STATION_M, alongside
from sidewalkmapper.network.graph import best_of_each
from sidewalkmapper.network.network import Network, carried
from sidewalkmapper.network.noding import node_lines
from sidewalkmapper.network.roads import is_road

SIDES = ("left", "right")
PRESENT, PARTIAL, NONE, NOT_SEEN, MEDIAN = "present", "partial", "none", "not seen", "median"
STREET_FIELDS = ("street", "side", "street_id")
NAME_FIELDS = ("name", "fullname", "full_name", "street", "street_name", "streetname", "st_name")
# No one expects a sidewalk beside these.
NOT_STREETS = "motorway|service|track|construction|raceway"
WIDEST_MEDIAN_M = 20.0
# Nearer than this to the centreline, a path is on neither side.
CENTRE_M = 1.5
# This near a junction, the roadside is the other street's carriageway.
JUNCTION_M = 10.0
# Where a sidewalk usually is, and so where the ground must be visible to say that there is none.
VERGE_M = np.array([4.0, 6.0, 8.0, 10.0])
LEAST_PRESENT, LEAST_PARTIAL = 0.75, 0.25


def with_streets(network: Network, roads: GeoDataFrame) -> Network:
    """The roads in the area that might have a sidewalk, from junction to junction."""
    roads = roads[is_road(roads) & ~tags.says(roads, NOT_STREETS, *tags.CLASS_FIELDS)]
    roads, area = node_lines(roads), network.area
    if "coverage" not in network.layers:
        area = area.buffer(thresholds.ROADSIDE_M)
    shapely.prepare(area)
    lines = shapely.force_2d(roads.geometry.to_numpy())
    crosses = ~shapely.covers(area, lines)
    lines[crosses] = shapely.line_merge(shapely.intersection(lines[crosses], area), True)
    lines, row = shapely.get_parts(lines, return_index=True)
    long, name = shapely.length(lines) >= STATION_M, tags.field(roads, *NAME_FIELDS)
    names = roads[name].iloc[row[long]] if name else [None] * long.sum()
    streets = network.table(lines[long], name=pandas.array(names, "string").astype("str"))
    if (is_bridge := tags.levels(roads)[row[long]] > 0).any():
        streets["bridge"] = is_bridge
    old = network.layers.get("streets")
    return network.with_layers(streets=carried(streets, old, [*_street_fields(), "bridge"]))


def survey(network: Network, stations: "Stations") -> Network:
    """Fills in the `streets` layer, and gives each sidewalk the street and side it is mostly on."""
    streets = network.layers["streets"]
    share, unseen = stations.share(stations.found), stations.share(~stations.found & ~stations.seen)
    if "sight" not in network.layers:
        # Without the imagery, what was hidden is as it was.
        before = streets.reindex(columns=[f"{side}_unseen" for side in SIDES])
        unseen = np.fmax(unseen, np.minimum(1 - share, before.to_numpy(float, na_value=np.nan)))
    on_median = (stations.share(stations.faces_street) > 0.6) & (share < LEAST_PARTIAL)
    share, unseen = np.where(on_median, np.nan, [share, unseen]).round(2)
    rules = {
        MEDIAN: on_median,
        PRESENT: (share >= LEAST_PRESENT * (1 - unseen)) & (share >= LEAST_PARTIAL),
        PARTIAL: share >= LEAST_PARTIAL,
        NOT_SEEN: unseen > 0.5,
    }
    states = np.select(list(rules.values()), list(rules), NONE)
    values = [np.arange(len(streets)) + 1, streets["name"], streets.length.round(2)]
    values += [column[:, at] for at in range(2) for column in (states, share, unseen)]
    ours = pandas.DataFrame(dict(zip(_street_fields(), values, strict=True)))
    streets = streets.assign(**ours)[[*ours, *streets.columns.drop(ours.columns, errors="ignore")]]
    row, side = stations.place_of_edges().T
    network = network.with_columns(
        kind=network.edges["kind"].mask(row >= 0, "sidewalk"),
        street=streets["name"].reindex(row).array,
        side=pandas.array([*SIDES, None], "str").take(side),
        street_id=pandas.arrays.IntegerArray(row + 1, row < 0),
    )
    return network.with_layers(streets=streets)


def street_totals_km(streets: GeoDataFrame) -> dict[str, float]:
    """The length of street, by how many of its sides have a sidewalk, whole or in part."""
    states = streets[list(SIDES)].to_numpy(str)
    has = np.isin(states, (PRESENT, PARTIAL)).any(axis=1)
    lacks, unknown = (states == NONE).any(axis=1), (states == NOT_SEEN).any(axis=1)
    classes = {
        "both sides": has & ~lacks & ~unknown,
        "one side": has & lacks,
        "neither side": ~has & ~unknown,
        "not seen": unknown,
    }
    return {name: float(streets.length[rows].sum()) / 1000 for name, rows in classes.items()}


def _street_fields() -> list[str]:
    by_side = [side + what for side in SIDES for what in ("", "_share", "_unseen")]
    return ["id", "name", "length_m", *by_side]


class Stations:
    """Pieces of street. `found`, `crossed`, `seen` and `faces_street` are by piece and side."""

    def __init__(self, network: Network) -> None:
        self.network, self.streets = network, Network(network.layers["streets"])
        self.pieces = stations = self.streets.graph.densified(STATION_M)
        self.row, self.leftward = stations["edge"], stations.headings[:, ::-1] * [-1, 1]
        junctions = KDTree(stations.xy[stations.degree > 2])
        self.at_junction = junctions.query(stations.middles)[0] < JUNCTION_M
        verges = self.leftward[:, None, None] * np.outer([1, -1], VERGE_M)[..., None]
        places = stations.middles[:, None, None] + verges
        visible = network.is_visible(places.reshape(-1, 2)).reshape(-1, 2, len(VERGE_M))
        self.seen = visible.mean(axis=2) >= 0.5
        self.found, self.crossed, self.faces_street = np.zeros((3, len(self.row), 2), bool)
        self._find_paths()
        own, other, left_m = alongside(stations, stations, WIDEST_MEDIAN_M, STATION_M)
        is_same_way = (stations.headings[own] * stations.headings[other]).sum(axis=1) > 0
        self.faces_street[own, ((left_m > 0) == is_same_way).astype(int)] = True

    def _find_paths(self) -> None:
        """A line of no stated kind is a sidewalk if most of it runs beside a street."""
        edges, graph = self.network.edges, self.network.graph
        kind = edges["kind"].mask(tags.is_closed(edges) | (tags.levels(edges) < 0), "").to_numpy()
        is_open = tags.is_yes(edges, "no_kind") & (kind == "footway")
        is_sidewalk, is_crossing = kind == "sidewalk", kind == "crossing"
        paths = graph.keep((is_open | is_sidewalk | is_crossing)[graph["edge"]]).densified(1.0)
        piece, station, left_m = alongside(paths, self.pieces, thresholds.ROADSIDE_M, CENTRE_M)
        edge, side = paths["edge"][piece], (left_m < 0).astype(int)
        beside_m = np.bincount(edge, paths.lengths_m[piece], len(edges))
        self.is_sidewalk = is_sidewalk | (is_open & (beside_m >= edges.length.to_numpy() / 2))
        self.crossed[station[is_crossing[edge]], side[is_crossing[edge]]] = True
        walks = ~is_crossing[edge]
        self.found[station[walks], side[walks]] = True
        self.offset_m = np.full(self.found.shape, np.nan)
        np.fmin.at(self.offset_m, (station[walks], side[walks]), np.abs(left_m[walks]))
        self._votes = np.column_stack([edge, self.row[station], side])[self.is_sidewalk[edge]]

    def place_of_edges(self) -> Ints:
        """For each edge, the street and the side that most of it is on, or -1."""
        shape = (len(self.network.edges) + 1, len(self.streets.edges) + 1, 2)
        keys, counts = np.unique(
            np.ravel_multi_index(tuple(self._votes.T), shape), return_counts=True
        )
        choices = np.column_stack(np.unravel_index(keys, shape))
        choices, chosen = (
            choices[best_of_each(choices[:, 0], -counts)],
            np.full((shape[0] - 1, 2), -1),
        )
        chosen[choices[:, 0]] = choices[:, 1:]
        return chosen

    def share(self, flags: Bools) -> Floats:
        """By street and side. Junctions and crossings along it count only if there is no more."""
        is_excused: Any = self.at_junction[:, None] | (self.crossed & ~self.found)
        weight = self.pieces.lengths_m[:, None] * np.where(is_excused, 1e-3, 1)
        count = len(self.streets.edges)
        sums = [np.bincount(self.row, w, count) for w in (*(weight * flags).T, *weight.T)]
        return np.column_stack(sums[:2]) / np.maximum(np.column_stack(sums[2:]), 1e-9)
