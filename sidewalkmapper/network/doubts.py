"""The places where a network may be wrong, each with the chance that it is.

For faint lines, crossings, gaps and undrawn lines, the chances follow how often such places were at
an error on the validation cities. The other kinds were too rare there, and theirs are estimates.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas
import shapely
from scipy.spatial import KDTree

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import Graph, best_of_each
from sidewalkmapper.network.joining import nearest_foreign
from sidewalkmapper.network.network import CLEARANCE, Network, middles

WIDEST_GAP_M, LONGEST_BREAK_M = 15.0, 60.0
DETOUR_M = 75.0
FACING = 0.8
CORNER_M, SHARPEST_BEND = 25.0, 0.5
MID_BLOCK_M = 30.0
SURE, SURE_CROSSING = 0.7, 0.6
SHORTEST_M = 8.0
SMALLEST_HOLE_M2 = 100.0
# A line that ends this near the edge of the mapped ground goes on beyond it.
RIM_M = 3.0


def places(issue: str, xy: Floats, chance: Any, details: Iterable[str] | str) -> pandas.DataFrame:
    detail = details if isinstance(details, str) else list(details)
    return pandas.DataFrame(xy, columns=["x", "y"]).assign(
        issue=issue, chance=chance, detail=detail
    )


def undrawn_places(undrawn: Graph) -> pandas.DataFrame:
    """The lines that were proposed and then pruned."""
    undrawn = replace(undrawn)
    chains = undrawn.chains()
    metres = np.bincount(chains.of_segment, undrawn.lengths_m)
    long = metres >= SHORTEST_M
    xy = undrawn.xy[chains.vertices[np.repeat(long, chains.sizes + 1)]]
    owner = np.repeat(np.arange(long.sum()), chains.sizes[long] + 1)
    lines = shapely.linestrings(xy, indices=owner, out=np.empty(long.sum(), object))
    details = (f"{one:.0f} m of path was seen too faintly to draw" for one in metres[long])
    return places("undrawn", middles(lines), 0.45 * metres[long] / (metres[long] + 5), details)


class Doubts:
    """Lines that a user drew have a confidence of 1, so only their links are doubted."""

    def __init__(self, network: Network) -> None:
        # A copy, so that what is worked out of the graph here is freed afterwards.
        self.network, self.edges, self.graph = network, network.edges, replace(network.graph)
        self.inland, self.level = network.inland(RIM_M), tags.levels(self.edges)
        self.length_m, self.confidence = self.edges[["length_m", "confidence"]].to_numpy(float).T
        self.is_crossing = (self.edges["kind"] == "crossing").to_numpy(bool)

    def all(self) -> list[pandas.DataFrame]:
        finders = [self.gone, self.holes, self.gaps, self.breaks, self.islands, self.faint]
        finders += [self.crossings, self.mid_block, self.corners, self.viaducts]
        return [find() for find in finders]

    @cached_property
    def tips(self) -> Ints:
        tips = np.flatnonzero(self.graph.degree == 1)
        return tips[shapely.contains_xy(self.inland, *self.graph.xy[tips].T)]

    def gone(self) -> pandas.DataFrame:
        rows = tags.is_false(self.edges, "seen")
        return self._on_edges("gone", rows, 1.0, "{:.0f} m of known path is not in this imagery")

    def faint(self) -> pandas.DataFrame:
        rows = ~self.is_crossing & (self.confidence < SURE) & (self.length_m >= SHORTEST_M)
        chance = np.minimum(1.45 - 1.5 * self.confidence[rows], 0.9)
        return self._on_edges("faint", rows, chance, "{:.0f} m of path has a confidence of {:.2f}")

    def crossings(self) -> pandas.DataFrame:
        """The fainter and the wider, the more dangerous if it is not there."""
        rows = self.is_crossing & (self.confidence < SURE_CROSSING)
        chance = 1.4 * (1 - self.confidence[rows]) * self.length_m[rows] / (self.length_m[rows] + 4)
        detail = "A crossing of {:.0f} m has a confidence of {:.2f}"
        return self._on_edges("crossing", rows, chance, detail)

    def mid_block(self) -> pandas.DataFrame:
        """Far from a junction or, with no streets to go by, from any other crossing."""
        rows = self.is_crossing & (self.confidence < 1) & (self.length_m >= 4)
        xy = middles(self.network.lines[rows])
        if "streets" in self.network.layers:
            streets = Network(self.network.layers["streets"]).graph
            away_m = KDTree(streets.xy[streets.degree > 2]).query(xy)[0]
        else:
            away_m = KDTree(xy).query(xy, 2)[0][:, 1] / 2
        rows[rows] = away_m > MID_BLOCK_M
        chance = 0.6 * (1 - self.confidence[rows])
        return self._on_edges("mid-block", rows, chance, "A crossing of {:.0f} m is at no junction")

    def gaps(self) -> pandas.DataFrame:
        """Dead ends that nearly meet a line which is far away on foot."""
        xy, gap_m = self._near_misses(self.tips, WIDEST_GAP_M, DETOUR_M)
        details = (f"A dead end is {one:.1f} m from a path that it does not reach" for one in gap_m)
        return places("gap", xy, 0.6 - 0.1 * gap_m / WIDEST_GAP_M, details)

    def breaks(self) -> pandas.DataFrame:
        """Two dead ends that face each other over a long way."""
        graph, tips = self.graph, self.tips
        behind = graph.xy[tips] - graph.xy[graph.ways.others[graph.ways.starts[tips]]]
        heading = behind / np.hypot(*behind.T)[:, None]
        one, other = KDTree(graph.xy[tips]).query_pairs(LONGEST_BREAK_M, output_type="ndarray").T
        across = graph.xy[tips[other]] - graph.xy[tips[one]]
        gap_m = np.hypot(*across.T)
        facing = np.minimum(
            (heading[one] * across).sum(axis=1), -(heading[other] * across).sum(axis=1)
        )
        fits = (gap_m > WIDEST_GAP_M) & (facing > FACING * gap_m)
        at = np.flatnonzero(fits)[best_of_each(one[fits], gap_m[fits])]
        details = (f"A path stops, and goes on {one:.0f} m later" for one in gap_m[at])
        return places("break", graph.xy[tips[one[at]]] + across[at] / 2, 0.55, details)

    def corners(self) -> pandas.DataFrame:
        """A traced sidewalk turns a corner, and no crossing links it to the path opposite."""
        graph, ways = self.graph, self.graph.ways
        bends = np.flatnonzero(graph.degree == 2)
        edge = graph["edge"][ways.link_at(bends)]
        is_traced = (self.edges["kind"] == "sidewalk").to_numpy(bool) & (self.confidence < 1)
        bends = bends[is_traced[edge]]
        legs = graph.xy[ways.both_sides(bends)] - graph.xy[bends, None]
        turn = np.abs(np.angle(-(legs[:, 0] @ [1, 1j]) * (legs[:, 1] @ [1, -1j])))
        bends = bends[turn > SHARPEST_BEND]
        crossings = KDTree(middles(self.network.lines[self.is_crossing]))
        bends = bends[crossings.query(graph.xy[bends])[0] > CORNER_M]
        xy, gap_m = self._near_misses(bends, CORNER_M, 2 * DETOUR_M)
        details = (f"A corner has no link to the path {one:.0f} m away" for one in gap_m)
        return places("corner", xy, 0.35, details)

    def viaducts(self) -> pandas.DataFrame:
        streets = self.network.layers.get("streets", self.edges[:0])
        decks = [
            *streets.geometry[tags.is_yes(streets, "bridge")],
            *self.network.lines[self.level > 0],
        ]
        on_ground = self.level[self.graph["edge"][self.graph.ways.link_at(self.tips)]] == 0
        xy = self.graph.xy[self.tips[on_ground]]
        near = Graph.from_lines(decks).touching(xy, within_m=2 * thresholds.DECK_HALF_WIDTH_M)[0]
        return places("viaduct", xy[np.unique(near)], 0.5, "A path stops at a bridge")

    def islands(self) -> pandas.DataFrame:
        """Pieces that touch neither the main one nor the rim."""
        (ends, node_xyz), piece = self.network.junctions, self.edges["component"].to_numpy(int)
        at_rim = ~shapely.contains_xy(self.inland, *node_xyz[:, :2].T)[ends].all(axis=1)
        longest = best_of_each(piece, -self.length_m)
        longest = longest[~np.isin(piece[longest], [1, *np.unique(piece[at_rim])])]
        metres = np.bincount(piece, self.length_m)[piece[longest]]
        details = (f"{one:.0f} m of path connects to nothing else" for one in metres)
        return places("island", middles(self.network.lines[longest]), 0.5, details)

    def holes(self) -> pandas.DataFrame:
        holes = shapely.get_parts(self.network.outline("nodata"))
        holes = holes[shapely.area(holes) >= SMALLEST_HOLE_M2]
        xy, m2 = shapely.get_coordinates(shapely.point_on_surface(holes)), shapely.area(holes)
        details = (f"{one:,.0f} m² has no imagery, and was not traced" for one in m2)
        return places("hole", xy, 0.5 + 0.5 * m2 / (m2 + 5000), details)

    def _on_edges(self, issue: str, rows: Bools, chance: Any, detail: str) -> pandas.DataFrame:
        details = map(detail.format, self.length_m[rows], self.confidence[rows])
        return places(issue, middles(self.network.lines[rows]), chance, details)

    def _near_misses(self, vertices: Ints, within_m: float, walk_m: float) -> tuple[Floats, Floats]:
        """Halfway to a line on the same level that is near, but far on foot, and how near."""
        graph, level, (ends, node_xyz) = self.graph, self.level, self.network.junctions

        def is_on_its_level(vertex: Ints, segment: Ints, fraction: Floats) -> Any:
            own, other = graph["edge"][[graph.ways.link_at(vertex), segment]]
            rise = node_xyz[ends[other], 2][..., None] - node_xyz[ends[own], 2][:, None]
            is_apart = (np.abs(rise) > CLEARANCE).all(axis=(1, 2))
            return ((level[other] == 0) | (level[other] == level[own])) & ~is_apart

        at, segment, fraction = nearest_foreign(graph, vertices, within_m, walk_m, is_on_its_level)
        start, end = graph.xy[graph.segments[segment].T]
        reached = start + (end - start) * fraction[:, None]
        return (reached + graph.xy[at]) / 2, np.hypot(*(reached - graph.xy[at]).T)
