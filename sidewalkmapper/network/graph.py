"""A network as arrays: vertices in metres, and the straight segments between them."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.chains import Chains

KINDS = ("sidewalk", "crossing", "footway")
SIDEWALK, CROSSING, FOOTWAY = range(3)
SAME_PLACE_M = 1e-6


def place_keys(xy: Floats) -> np.ndarray:
    """One sortable value for each point, equal for points at the same place."""
    return np.ascontiguousarray(np.round(xy / SAME_PLACE_M)).view(np.complex128)[:, 0]


def is_among(xy: Floats, others: Floats) -> Bools:
    """Which points are at the same place as one of the others."""
    return np.isin(place_keys(xy), place_keys(others))


def groups(count: int, pairs: Ints) -> Ints:
    """The connected group of each of `count` things, given which pairs are linked."""
    links = coo_array((np.ones(len(pairs)), tuple(pairs.reshape(-1, 2).T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def lowest_in_group(count: int, pairs: Ints) -> Ints:
    """For each of `count` things, the lowest-numbered one that the pairs link it to."""
    group = groups(count, pairs)
    return np.unique(group, return_index=True)[1][group]


@dataclass(frozen=True)
class Graph:
    """Lines connect only where they share a vertex. `kind` and `confidence` are per segment."""

    xy: Floats
    segments: Ints
    kind: Ints
    confidence: Floats

    @classmethod
    def of(cls, xy: Any, segments: Any, kind: Any = FOOTWAY, confidence: Any = 1.0) -> Graph:
        pairs = np.asarray(segments, dtype=np.int64).reshape(-1, 2)
        return cls(
            np.asarray(xy, dtype=np.float64).reshape(-1, 2),
            pairs,
            np.broadcast_to(kind, len(pairs)).astype(np.int64),
            np.broadcast_to(confidence, len(pairs)).astype(np.float64),
        )

    @classmethod
    def empty(cls) -> Graph:
        return cls.of([], [])

    @classmethod
    def from_lines(cls, lines: Any, kind: Any = FOOTWAY, confidence: Any = 1.0) -> Graph:
        """Build from line geometries, with one kind and confidence each or one for all."""
        lines = np.asarray(lines, dtype=object)
        parts, owner = shapely.get_parts(lines, return_index=True)
        xy, part = shapely.get_coordinates(parts, return_index=True)
        first = np.flatnonzero(part[:-1] == part[1:])
        source = owner[part[first]]
        return cls.of(
            xy,
            np.column_stack([first, first + 1]),
            np.broadcast_to(kind, len(lines))[source],
            np.broadcast_to(confidence, len(lines))[source],
        ).welded()

    @classmethod
    def stack(cls, graphs: Sequence[Graph]) -> Graph:
        """All the graphs side by side, with nothing joined."""
        graphs = [*graphs, cls.empty()]
        offsets = np.cumsum([0, *(len(graph.xy) for graph in graphs)])
        return cls(
            np.concatenate([graph.xy for graph in graphs]),
            np.concatenate([g.segments + at for g, at in zip(graphs, offsets, strict=False)]),
            np.concatenate([graph.kind for graph in graphs]),
            np.concatenate([graph.confidence for graph in graphs]),
        )

    @cached_property
    def ends(self) -> Floats:
        """Coordinates by segment, end and axis."""
        return self.xy[self.segments]

    @cached_property
    def middles(self) -> Floats:
        return self.ends.mean(axis=1)

    @cached_property
    def lengths_m(self) -> Floats:
        return np.hypot(*(self.ends[:, 1] - self.ends[:, 0]).T)

    @cached_property
    def headings(self) -> Floats:
        return (self.ends[:, 1] - self.ends[:, 0]) / self.lengths_m[:, None]

    @property
    def length_m(self) -> float:
        return float(self.lengths_m.sum())

    @cached_property
    def degree(self) -> Ints:
        return np.bincount(self.segments.ravel(), minlength=len(self.xy))

    @cached_property
    def lines(self) -> Any:
        """One two-point LineString for each segment."""
        return shapely.linestrings(self.ends)

    @cached_property
    def adjacency(self) -> csr_array:
        """Segment lengths as a sparse matrix, one direction only."""
        shape = (len(self.xy), len(self.xy))
        return coo_array((self.lengths_m, tuple(self.segments.T)), shape=shape).tocsr()

    @cached_property
    def component(self) -> Ints:
        """The connected piece that each vertex belongs to."""
        return groups(len(self.xy), self.segments)

    @cached_property
    def both_ways(self) -> csr_array:
        return (self.adjacency + self.adjacency.T).tocsr()

    def neighbours(self, vertex: int) -> list[int]:
        rows = self.both_ways
        return rows.indices[rows.indptr[vertex] : rows.indptr[vertex + 1]].tolist()

    def reach(self, source: int, within_m: float) -> set[int]:
        """The vertices within a short walk of one."""
        starts, others, metres = self.both_ways.indptr, self.both_ways.indices, self.both_ways.data
        queue, reached = [(0.0, source)], set()
        while queue:
            walked_m, vertex = heapq.heappop(queue)
            if walked_m <= within_m and vertex not in reached:
                reached.add(vertex)
                for at in range(starts[vertex], starts[vertex + 1]):
                    heapq.heappush(queue, (walked_m + metres.item(at), others.item(at)))
        return reached

    def nearest_foreign(self, tips: Ints, within_m: float, walk_m: float) -> tuple[Ints, Ints]:
        """The tips with a segment near by that is over `walk_m` away on foot, and the nearest."""
        points = shapely.points(self.xy[tips])
        tip, segment = shapely.STRtree(self.lines).query(points, "dwithin", within_m)
        others = (self.segments[segment] != tips[tip, None]).all(axis=1)
        tip, segment = tip[others], segment[others]
        trails = {at: self.reach(tips.item(at), walk_m) for at in set(tip.tolist())}
        is_foreign = [
            trails[at].isdisjoint(ends)
            for at, ends in zip(tip.tolist(), self.segments[segment].tolist(), strict=True)
        ]
        tip, segment = tip[is_foreign], segment[is_foreign]
        order = np.argsort(shapely.distance(points[tip], self.lines[segment]), kind="stable")
        nearest = order[np.unique(tip[order], return_index=True)[1]]
        return tips[tip[nearest]], segment[nearest]

    def of_kind(self, kind: int) -> Graph:
        return replace(self, kind=np.full(len(self.segments), kind))

    def moved(self, xy: Floats) -> Graph:
        return replace(self, xy=xy)

    def keep(self, wanted: Bools | Ints) -> Graph:
        """The wanted segments, and only the vertices that they use."""
        used, segments = np.unique(self.segments[wanted], return_inverse=True)
        return Graph.of(self.xy[used], segments, self.kind[wanted], self.confidence[wanted])

    def merged(self, into: Ints) -> Graph:
        """Replace each vertex by `into[vertex]`, dropping empty and repeated segments."""
        segments = into[self.segments]
        low, high = segments.min(axis=1), segments.max(axis=1)
        first = np.sort(np.unique(low * len(self.xy) + high, return_index=True)[1])
        return replace(self, segments=segments).keep(first[low[first] != high[first]])

    def welded(self) -> Graph:
        """Make vertices at the same place one vertex."""
        _, first, group = np.unique(place_keys(self.xy), return_index=True, return_inverse=True)
        return self.merged(first[group])

    def densified(self, spacing_m: float) -> Graph:
        """The same lines, with a vertex at least every `spacing_m`."""
        cuts = np.maximum(np.ceil(self.lengths_m / spacing_m).astype(np.int64) - 1, 0)
        segment = np.repeat(np.arange(len(cuts)), cuts)
        rank = np.arange(len(segment)) - np.repeat(np.cumsum(cuts) - cuts, cuts) + 1
        return self.split(segment, rank / (cuts[segment] + 1))

    def split(self, segment: Ints, fraction: Floats) -> Graph:
        """Cut segments at these fractions. The new vertices come last, in the order given."""
        start, end = self.ends[segment, 0], self.ends[segment, 1]
        xy = np.concatenate([self.xy, start + (end - start) * fraction[:, None]])
        count = len(self.segments)
        owner = np.concatenate([np.arange(count), segment, np.arange(count)])
        along = np.concatenate([np.full(count, -1.0), fraction, np.full(count, 2.0)])
        new = np.arange(len(self.xy), len(xy))
        vertex = np.concatenate([self.segments[:, 0], new, self.segments[:, 1]])
        order = np.lexsort((along, owner))
        owner, vertex = owner[order], vertex[order]
        first = np.flatnonzero(owner[:-1] == owner[1:])
        pairs = np.column_stack([vertex[first], vertex[first + 1]])
        return Graph.of(xy, pairs, self.kind[owner[first]], self.confidence[owner[first]])

    def clipped(self, area: shapely.Geometry) -> Graph:
        """The part inside a polygon."""
        shapely.prepare(area)
        lines = self.lines.copy()
        touches = shapely.intersects(area, lines)
        crosses = touches & ~shapely.covers(area, lines)
        lines[crosses] = shapely.intersection(lines[crosses], area)
        return Graph.from_lines(lines[touches], self.kind[touches], self.confidence[touches])

    def chains(self, *, by_kind: bool = False, pins: Floats | None = None) -> Chains:
        """Runs between junctions and dead ends and, if asked, changes of kind and pinned places."""
        is_node = self.degree != 2
        if by_kind:
            one_kind = np.zeros(len(self.xy), np.int64)
            one_kind[self.segments] = self.kind[:, None]
            is_node[self.segments[one_kind[self.segments] != self.kind[:, None]]] = True
        if pins is not None:
            is_node |= is_among(self.xy, pins)
        first_of_piece = np.unique(self.component, return_index=True)[1]
        is_ring = np.bincount(self.component, is_node) == 0
        is_node[first_of_piece[is_ring]] = True
        return Chains.between(self.segments, is_node)

    def chain_lines(self, chains: Chains) -> Any:
        """One LineString for each chain."""
        if not len(chains):
            return np.empty(0, dtype=object)
        owner = np.repeat(np.arange(len(chains)), chains.sizes + 1)
        return shapely.linestrings(self.xy[chains.vertices], indices=owner)

    def mean_by(self, group: Ints, values: Floats | Bools) -> Floats:
        """The length-weighted mean of per-segment values, for each group of segments."""
        total_m = np.maximum(np.bincount(group, self.lengths_m), SAME_PLACE_M)
        return np.bincount(group, self.lengths_m * values) / total_m
