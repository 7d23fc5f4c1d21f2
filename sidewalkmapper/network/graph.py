"""A network as arrays: vertices in metres, and the straight segments between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.chains import Chains
from sidewalkmapper.network.ways import Ways

SAME_PLACE_M = 1e-6
BAND_M = 500.0
NO_VALUES = np.empty(0, int)


def place_keys(xy: Floats) -> np.ndarray:
    """One sortable value for each point, equal for points at the same place."""
    return np.ascontiguousarray(np.round(xy / SAME_PLACE_M)).view(np.complex128)[:, 0]


def is_among(xy: Floats, others: Floats) -> Bools:
    """Which points are at the same place as one of the others."""
    return np.isin(place_keys(xy), place_keys(others))


def groups(count: int, pairs: Ints) -> Ints:
    """The connected group of each of `count` things, given which pairs are linked."""
    links = coo_array(
        (np.ones(len(pairs), bool), tuple(pairs.reshape(-1, 2).T)), shape=(count, count)
    )
    return connected_components(links, directed=False)[1]


def lowest_in_group(count: int, pairs: Ints) -> Ints:
    """For each of `count` things, the lowest-numbered one that the pairs link it to."""
    group = groups(count, pairs)
    return np.unique(group, return_index=True)[1].astype(np.int32)[group]


def best_of_each(group: Ints, cost: Floats | Ints) -> Ints:
    """Where the cheapest member of each group is. Of equals, the first."""
    order = np.argsort(cost, kind="stable")
    return order[np.unique(group[order], return_index=True)[1]]


def across(ends: Floats) -> Floats:
    """A unit step at right angles to the line between each two ends."""
    along = ends[:, 1] - ends[:, 0]
    return along[:, ::-1] * [1, -1] / (np.hypot(*along.T)[:, None] + 1e-9)


def project_on(xy: Floats, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The fraction of the way from each start to its end that is nearest, and how far off it is."""
    step, offset = end - start, xy - start
    along = np.einsum("ij,ij->i", offset, step) / (np.einsum("ij,ij->i", step, step) + 1e-18)
    along = along.clip(0, 1)
    return along, np.hypot(*(offset - along[:, None] * step).T)


def _spread(values: Any, count: int) -> np.ndarray:
    return np.full(count, values) if np.ndim(values) == 0 else np.asarray(values)


@dataclass(frozen=True)
class Graph:
    """Lines connect only where they share a vertex.

    Each of `columns` has a value for each segment, which the segment's pieces inherit.
    """

    xy: Floats
    segments: Ints
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, xy: Any, segments: Any, **columns: Any) -> Graph:
        pairs = np.asarray(segments, dtype=np.int64).reshape(-1, 2)
        return cls(np.asarray(xy, dtype=np.float64).reshape(-1, 2), pairs, {}).having(**columns)

    @classmethod
    def empty(cls) -> Graph:
        return cls.of([], [])

    @classmethod
    def from_lines(cls, lines: Any, **columns: Any) -> Graph:
        """Build from line geometries. A column has a value for each line, or one for all."""
        lines = np.asarray(lines, dtype=object)
        parts, owner = shapely.get_parts(lines, return_index=True)
        xy, part = shapely.get_coordinates(parts, return_index=True)
        first = np.flatnonzero(part[:-1] == part[1:])
        source = owner[part[first]]
        columns = {name: _spread(values, len(lines))[source] for name, values in columns.items()}
        return cls(xy, np.column_stack([first, first + 1]), columns).welded()

    @classmethod
    def stack(cls, graphs: Sequence[Graph]) -> Graph:
        """All the graphs side by side, with nothing joined. They have the same columns."""
        graphs = [graph for graph in graphs if len(graph.segments)] or [*graphs[:1]]
        if not graphs:
            return cls.empty()
        offsets = np.cumsum([0, *(len(graph.xy) for graph in graphs)])
        return cls(
            np.concatenate([graph.xy for graph in graphs]),
            np.concatenate(
                [g.segments + at for g, at in zip(graphs, offsets.tolist(), strict=False)]
            ),
            {name: np.concatenate([g[name] for g in graphs]) for name in graphs[0].columns},
        )

    def __getitem__(self, name: str) -> Any:
        """A column. A graph with no segments has them all."""
        return self.columns[name] if len(self.segments) else self.columns.get(name, NO_VALUES)

    def having(self, **columns: Any) -> Graph:
        added = {name: _spread(values, len(self.segments)) for name, values in columns.items()}
        other = replace(self, columns=self.columns | added)
        # The geometry is the same, so what has been worked out of it still holds.
        vars(other).update(vars(self) | vars(other))
        return other

    def without(self, *names: str) -> Graph:
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in names})

    def values_at(self, segments: Bools | Ints) -> dict[str, np.ndarray]:
        return {name: values[segments] for name, values in self.columns.items()}

    @cached_property
    def ends(self) -> Floats:
        """Coordinates by segment, end and axis."""
        return self.xy[self.segments]

    @cached_property
    def middles(self) -> Floats:
        return (self.xy[self.segments[:, 0]] + self.xy[self.segments[:, 1]]) / 2

    @cached_property
    def lengths_m(self) -> Floats:
        """A segment that stands for a winding line has that line's as its `length_m`."""
        if "length_m" in self.columns:
            return self.columns["length_m"]
        return np.hypot(*(self.xy[self.segments[:, 1]] - self.xy[self.segments[:, 0]]).T)

    @cached_property
    def headings(self) -> Floats:
        return (self.ends[:, 1] - self.ends[:, 0]) / (self.lengths_m[:, None] + 1e-12)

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
    def component(self) -> Ints:
        """The connected piece that each vertex belongs to."""
        return groups(len(self.xy), self.segments)

    @cached_property
    def ways(self) -> Ways:
        return Ways(self.segments, self.lengths_m, len(self.xy))

    def touching(self, places: Floats, within_m: float = 0) -> Ints:
        """Pairs of a place and a segment. `places` are points, or the two ends of segments."""
        found, rows = [], np.arange(places.size // 2).reshape(-1, places.ndim - 1)
        for place, segment in self.near_pairs(places.reshape(-1, 2), rows, within_m):
            if places.ndim == 2:
                is_near = self.locate(segment, places[place])[1] <= within_m
            else:
                lines = shapely.linestrings([places[place], self.xy[self.segments[segment]]])
                is_near = shapely.dwithin(*lines, within_m)
            found.append(np.stack([place[is_near], segment[is_near]]))
        return np.concatenate(found, axis=1)

    def near_pairs(self, xy: Floats, places: Ints, within_m: float = 0) -> Iterator[Ints]:
        """As `touching`, by their boxes alone. Each of `places` is the rows of `xy` that it spans.

        A band at a time, since all of a city's segments as shapely's objects take gigabytes.
        """
        yield np.empty((2, 0), np.int64)
        band, y = xy[places[:, 0], 1] // BAND_M, self.xy[:, 1]
        # In single precision, which is true to a metre.
        low, high = np.sort(y.astype(np.float32)[self.segments], axis=1).T
        for one in np.unique(band):
            asked = np.flatnonzero(band == one)
            ends = xy[places[asked]]
            least, most = ends.min(axis=1) - within_m, ends.max(axis=1) + within_m
            own = np.flatnonzero((high >= least[:, 1].min() - 1) & (low <= most[:, 1].max() + 1))
            tree = shapely.STRtree(shapely.linestrings(self.xy[self.segments[own]]))
            place, segment = tree.query(shapely.linestrings(np.stack([least, most], axis=1)))
            yield np.stack([asked[place], own[segment]])

    def locate(self, segment: Ints, xy: Floats) -> tuple[Floats, Floats]:
        """For each point, the nearest fraction of its segment, and how far off it is."""
        return project_on(xy, *self.xy[self.segments[segment].T])

    def nearer_end(self, segment: Ints, fraction: Floats) -> Ints:
        """The vertex nearest to a place along each segment."""
        return self.segments[segment, np.rint(fraction).astype(int)]

    def moved(self, xy: Floats) -> Graph:
        return replace(self, xy=xy)

    def keep(self, wanted: Any) -> Graph:
        """The wanted segments, by a mask or by number, and only the vertices that they use."""
        segments, is_used = self.segments[wanted], np.zeros(len(self.xy), bool)
        is_used[segments] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        return Graph(self.xy[is_used], renumbered[segments], self.values_at(wanted))

    def merged(self, into: Ints) -> Graph:
        """Replace each vertex by `into[vertex]`, dropping empty and repeated segments."""
        merged = replace(self, segments=into[self.segments])
        return merged.keep(merged.distinct_segments())

    def distinct_segments(self) -> Ints:
        """Those that have two ends, and are the first between them."""
        low, high = np.minimum(*self.segments.T), np.maximum(*self.segments.T)
        first = np.sort(np.unique(low * np.int64(len(self.xy)) + high, return_index=True)[1])
        return first[low[first] != high[first]]

    def welded(self) -> Graph:
        """Make vertices at the same place one vertex."""
        _, first, group = np.unique(place_keys(self.xy), return_index=True, return_inverse=True)
        return self.merged(first[group])

    def densified(self, spacing_m: float | Floats) -> Graph:
        """The same lines, with a vertex at least every `spacing_m`."""
        cuts = np.maximum(np.ceil(self.lengths_m / spacing_m).astype(np.int64) - 1, 0)
        segment = np.repeat(np.arange(len(cuts)), cuts)
        rank = np.arange(len(segment)) - np.repeat(np.cumsum(cuts) - cuts, cuts) + 1
        return self.split(segment, rank / (cuts[segment] + 1))

    def split(self, segment: Ints, fraction: Floats) -> Graph:
        """Cut segments at these fractions. The new vertices come last, in the order given."""
        if not len(segment):
            return self
        start, end = self.xy[self.segments[segment].T]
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
        return Graph(xy, pairs, self.values_at(owner[first]))

    def clipped(self, area: shapely.Geometry) -> Graph:
        """The part inside a polygon."""
        shapely.prepare(area)
        lines = self.lines.copy()
        touches = shapely.intersects(area, lines)
        crosses = touches & ~shapely.covers(area, lines)
        lines[crosses] = shapely.intersection(lines[crosses], area)
        return Graph.from_lines(lines[touches], **self.values_at(touches))

    def chains(self, *, by: str | None = None, pins: Floats | None = None) -> Chains:
        """Runs between junctions and dead ends and, if asked, changes in a column and pins."""
        is_node = self.degree != 2
        if by:
            values, one_value = self[by][:, None], np.zeros(len(self.xy), self[by].dtype)
            one_value[self.segments] = values
            is_node[self.segments[one_value[self.segments] != values]] = True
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

    def pooled(self, group: Ints) -> dict[str, np.ndarray]:
        """The columns for each group of segments: the mean of a measure, or any one's label."""
        member = np.empty(group.max(initial=-1) + 1, np.int64)
        member[group] = np.arange(len(group))
        return {
            name: self.mean_by(group, values).astype(values.dtype)
            if values.dtype.kind == "f"
            else values[member]
            for name, values in self.columns.items()
        }

    def mean_by(self, group: Ints, values: Floats | Bools) -> Floats:
        """The length-weighted mean of per-segment values, for each group of segments."""
        total_m = np.maximum(np.bincount(group, self.lengths_m), SAME_PLACE_M)
        return np.bincount(group, self.lengths_m * values) / total_m
