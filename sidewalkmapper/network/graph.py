"""A network as arrays: vertices in metres, and the straight segments between them."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from sidewalkmapper.arrays import Bools, Floats, Ints

KINDS = ("sidewalk", "crossing", "footway")
SIDEWALK, CROSSING, FOOTWAY = range(3)
SAME_PLACE_M = 1e-6


def place_keys(xy: Floats) -> np.ndarray:
    """One sortable value for each point, equal for points at the same place."""
    return np.ascontiguousarray(np.round(xy / SAME_PLACE_M)).view(np.complex128)[:, 0]


class Chain(NamedTuple):
    """A run of segments with no junction inside it."""

    vertices: list[int]
    segments: list[int]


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
        return connected_components(self.adjacency, directed=False)[1]

    @cached_property
    def links(self) -> list[list[tuple[int, int]]]:
        """For each vertex, its (neighbour, segment) pairs."""
        links: list[list[tuple[int, int]]] = [[] for _ in range(len(self.xy))]
        for segment, (u, v) in enumerate(self.segments.tolist()):
            links[u].append((v, segment))
            links[v].append((u, segment))
        return links

    def reach(self, source: int, within_m: float) -> set[int]:
        """The vertices within a short walk of one."""
        queue, reached = [(0.0, source)], set()
        while queue:
            walked_m, vertex = heapq.heappop(queue)
            if walked_m <= within_m and vertex not in reached:
                reached.add(vertex)
                for other, segment in self.links[vertex]:
                    heapq.heappush(queue, (walked_m + self.lengths_m[segment], other))
        return reached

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

    def chains(self, *, by_kind: bool = False, pins: Floats | None = None) -> list[Chain]:
        """Runs between junctions and dead ends and, if asked, changes of kind and pinned places."""
        links, kind = self.links, self.kind.tolist()
        is_node = [
            len(pair) != 2 or (by_kind and kind[pair[0][1]] != kind[pair[1][1]]) for pair in links
        ]
        if pins is not None:
            for vertex in np.flatnonzero(np.isin(place_keys(self.xy), place_keys(pins))):
                is_node[vertex] = True
        seen = [False] * len(kind)
        chains = []
        # Nodes go first, so that what is left over is rings, which may start anywhere.
        for start in sorted(range(len(links)), key=lambda vertex: not is_node[vertex]):
            for vertex, segment in links[start]:
                if seen[segment]:
                    continue
                chain = Chain([start, vertex], [segment])
                while vertex != start and not is_node[vertex]:
                    one, other = links[vertex]
                    vertex, segment = other if one[1] == segment else one
                    chain.vertices.append(vertex)
                    chain.segments.append(segment)
                for walked in chain.segments:
                    seen[walked] = True
                chains.append(chain)
        return chains

    def chain_lines(self, chains: Sequence[Chain]) -> Any:
        """One LineString for each chain."""
        if not chains:
            return np.empty(0, dtype=object)
        vertices = np.concatenate([chain.vertices for chain in chains])
        owner = np.repeat(np.arange(len(chains)), [len(chain.vertices) for chain in chains])
        return shapely.linestrings(self.xy[vertices], indices=owner)

    def chain_of_segment(self, chains: Sequence[Chain]) -> Ints:
        owner = np.zeros(len(self.segments), dtype=np.int64)
        sizes = [len(chain.segments) for chain in chains]
        owner[[s for chain in chains for s in chain.segments]] = np.repeat(range(len(sizes)), sizes)
        return owner

    def mean_by(self, group: Ints, values: Floats | Bools) -> Floats:
        """The length-weighted mean of per-segment values, for each group of segments."""
        total_m = np.maximum(np.bincount(group, self.lengths_m), SAME_PLACE_M)
        return np.bincount(group, self.lengths_m * values) / total_m
