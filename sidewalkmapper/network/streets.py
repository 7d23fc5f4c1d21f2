"""Which sides of which streets have a sidewalk, found by stations set along each street."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.graph import CROSSING, SIDEWALK, Graph
from sidewalkmapper.network.noding import cut_at_junctions
from sidewalkmapper.network.table import Edges

SIDES = ("left", "right")
PRESENT, PARTIAL, NONE, NOT_SEEN, MEDIAN = (
    "present", "partial", "none", "not seen", "median",
)  # fmt: skip
SPACING_M = 4.0
ROADSIDE_M = 22.0
WIDEST_MEDIAN_M = 20.0
# Nearer than this to the centreline, a path is on neither side.
CENTRE_M = 1.5
PARALLEL = 0.8
# This near a junction, the roadside is the other street's carriageway.
JUNCTION_M = 10.0
# Where a sidewalk usually is, and so where the ground must be visible to say that there is none.
VERGE_M = np.array([4.0, 6.0, 8.0, 10.0])
LEAST_PRESENT, LEAST_PARTIAL = 0.75, 0.25


@dataclass(frozen=True)
class Streets:
    """`share` and `unseen` are by segment and side, and are NaN for a side on a median."""

    segments: Edges
    share: Floats
    unseen: Floats

    @classmethod
    def empty(cls) -> "Streets":
        segments = Edges.of(Graph.empty()).with_fields({"name": pyarrow.array([], "string")})
        return cls(segments, np.empty((0, 2)), np.empty((0, 2)))

    @property
    def states(self) -> np.ndarray:
        seen = 1 - self.unseen
        rules = {
            MEDIAN: np.isnan(self.share),
            PRESENT: (self.share >= LEAST_PRESENT * seen) & (self.share >= LEAST_PARTIAL),
            PARTIAL: self.share >= LEAST_PARTIAL,
            NOT_SEEN: seen < 0.5,
        }
        return np.select(list(rules.values()), list(rules), NONE)

    def totals_km(self) -> dict[str, float]:
        """The length of street, by how many of its sides have a sidewalk, whole or in part."""
        states = self.states
        has, unknown = np.isin(states, (PRESENT, PARTIAL)), (states == NOT_SEEN).any(axis=1)
        lacks = (states == NONE).any(axis=1)
        classes = {
            "both sides": has.any(axis=1) & ~lacks & ~unknown,
            "one side": has.any(axis=1) & lacks,
            "neither side": ~has.any(axis=1) & ~unknown,
            "not seen": unknown,
        }
        return {
            name: float(self.segments.lengths_m @ rows) / 1000 for name, rows in classes.items()
        }


class StreetSurvey:
    """Is shown the imagery and the edges a part at a time, in any order."""

    def __init__(self, segments: Edges) -> None:
        self.segments = segments
        stations = segments.graph_of_rows().densified(SPACING_M)
        self._xy, self._heading = stations.middles, stations.headings
        self._row = stations.kind
        self._index = KDTree(self._xy)
        nodes = segments.topology
        to_junction_m = KDTree(nodes.xy[nodes.degree > 2]).query(self._xy)[0]
        # A segment that is all junction has only such stations to go by.
        self._weight = stations.lengths_m * np.where(to_junction_m < JUNCTION_M, 1e-3, 1)
        self._found, self._crossed, self._seen = np.zeros((3, len(self._xy), 2), bool)

    @classmethod
    def within(cls, streets: Edges, area: Any) -> "StreetSurvey":
        edges = cut_at_junctions(streets)
        shapely.prepare(area)
        lines = edges.lines()
        crosses = ~shapely.covers(area, lines)
        lines[crosses] = shapely.line_merge(shapely.intersection(lines[crosses], area), True)
        lines, row = shapely.get_parts(lines, return_index=True)
        long = shapely.length(lines) >= SPACING_M
        inside = Edges.from_lines(lines[long], row[long], np.ones(long.sum()), {})
        return cls(edges.reshaped(inside))

    def look(self, box: Any, is_visible: Callable[[Floats], Bools]) -> None:
        """`is_visible` says of places in and around the box whether the ground can be seen."""
        west, south, east, north = box.bounds
        half_m = max(east - west, north - south) / 2
        at = np.array(self._index.query_ball_point(box.centroid.coords[0], half_m, np.inf), int)
        for side, sign in enumerate((1, -1)):
            places = self._xy[at, None] + self._leftward(at)[:, None] * sign * VERGE_M[:, None]
            self._seen[at, side] = is_visible(places).mean(axis=1) >= 0.5

    def label(self, edges: Edges) -> Edges:
        """Count these edges' sidewalks, and give each the street and side that most of it is on."""
        pieces = edges.graph_of_rows()
        pieces = pieces.keep(np.isin(edges.kind[pieces.kind], (SIDEWALK, CROSSING))).densified(1.0)
        piece, station, side = self._beside(pieces)
        is_sidewalk = edges.kind[pieces.kind[piece]] == SIDEWALK
        self._crossed[station[~is_sidewalk], side[~is_sidewalk]] = True
        piece, station, side = piece[is_sidewalk], station[is_sidewalk], side[is_sidewalk]
        self._found[station, side] = True
        votes = np.column_stack([pieces.kind[piece], self._row[station], side])
        choices, counts = np.unique(votes, axis=0, return_counts=True)
        choices = choices[np.argsort(-counts, kind="stable")]
        edge, first = np.unique(choices[:, 0], return_index=True)
        chosen = np.full((len(edges), 2), -1)
        chosen[edge] = choices[first, 1:]
        row, hand = (pyarrow.array(column, mask=column < 0) for column in chosen.T)
        return edges.with_fields({
            "street": self.segments.fields["name"].take(row),
            "side": pyarrow.array(SIDES).take(hand),
            "street_id": pyarrow.array(chosen[:, 0] + 1, mask=chosen[:, 0] < 0),
        })  # fmt: skip

    def result(self) -> Streets:
        def share(flags: Bools, weight: Floats) -> Floats:
            count = len(self.segments)
            sums = [np.bincount(self._row, w, count) for w in (*(weight * flags).T, *weight.T)]
            return np.column_stack(sums[:2]) / np.maximum(np.column_stack(sums[2:]), 1e-9)

        # Where a crossing runs along the street, over a driveway or a side street, none is due.
        weight = self._weight[:, None] * np.where(self._crossed & ~self._found, 1e-3, 1)
        found, unseen = share(self._found, weight), share(~self._found & ~self._seen, weight)
        on_median = (share(self._faces_carriageway(), weight) > 0.6) & (found < LEAST_PARTIAL)
        return Streets(self.segments, *np.where(on_median, np.nan, [found, unseen]).round(2))

    def _leftward(self, at: Any) -> Floats:
        return self._heading[at][..., ::-1] * [-1, 1]

    def _beside(self, pieces: Graph) -> tuple[Ints, Ints, Ints]:
        """Each piece that runs beside a street, with its nearest station and its side."""
        _, near = self._index.query(pieces.middles, 12, distance_upper_bound=ROADSIDE_M)
        piece, rank = np.nonzero(near < len(self._xy))
        at = near[piece, rank]
        offset = pieces.middles[piece] - self._xy[at]
        left_m = (offset * self._leftward(at)).sum(axis=1)
        fits = np.abs((pieces.headings[piece] * self._heading[at]).sum(axis=1)) > PARALLEL
        fits &= np.abs((offset * self._heading[at]).sum(axis=1)) < SPACING_M
        fits &= np.abs(left_m) > CENTRE_M
        first = np.flatnonzero(fits)[np.unique(piece[fits], return_index=True)[1]]
        return piece[first], at[first], (left_m[first] < 0).astype(int)

    def _faces_carriageway(self) -> Bools:
        """By station and side: whether another street runs close alongside."""
        faces, left = np.zeros_like(self._found), self._leftward(slice(None))
        for side, sign in enumerate((1, -1)) if len(self._xy) else ():
            other = self._index.query(self._xy + left * sign * WIDEST_MEDIAN_M / 2)[1]
            apart_m = ((self._xy[other] - self._xy) * left).sum(axis=1) * sign
            is_parallel = np.abs((self._heading[other] * self._heading).sum(axis=1)) > 0.95
            faces[:, side] = is_parallel & (apart_m > SPACING_M)
        return faces
