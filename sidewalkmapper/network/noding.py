"""Cuts lines into edges that meet only at their ends. Direction, heights and values are kept."""

from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import Graph, best_of_each, groups
from sidewalkmapper.network.joining import contacts, crossings, nearest_foreign
from sidewalkmapper.network.network import CLEARANCE, places_and_heights

# OpenStreetMap and OpenSidewalks both refuse a longer line.
MOST_VERTICES = 2000
# Coordinates with 7 decimals of a degree are this far from where they were meant to be.
ROUNDING_M = 0.02


def node_lines(
    lines: GeoDataFrame,
    snap_m: float = ROUNDING_M,
    *,
    cross: bool = False,
    settled: Bools | None = None,
) -> GeoDataFrame:
    """A loose end moves onto a line within `snap_m`. With `cross`, lines on the ground meet.

    Two `settled` lines have been noded before, and stay as joined or as apart as they are.
    The result has the index of the lines that its rows came from.
    """
    if lines.empty or (settled is not None and settled.all()):
        return lines
    sketch = _Sketch(lines, np.zeros(len(lines), bool) if settled is None else settled)
    sketch.join_shared_vertices()
    sketch.snap_loose_ends(max(snap_m, ROUNDING_M))
    sketch.join_touching(all_vertices=cross)
    if cross:
        sketch.join_crossings()
    row, shapes = sketch.edges()
    return lines.iloc[row].set_geometry(shapes, crs=lines.crs)


class _Sketch:
    """Each line keeps its own vertices, and so its own heights. `node` says which are one."""

    def __init__(self, lines: GeoDataFrame, settled: Bools) -> None:
        xyz, self.row = shapely.get_coordinates(lines.geometry, include_z=True, return_index=True)
        first = np.flatnonzero(self.row[:-1] == self.row[1:])
        self.drawn = Graph.of(xyz[:, :2], np.column_stack([first, first + 1]))
        self.z, self.is_end = xyz[:, 2], self.drawn.degree == 1
        self.node: Ints = np.arange(len(xyz))
        self.level, self.settled = tags.levels(lines), settled

    @property
    def joined(self) -> Graph:
        """With the segments of `drawn`, in their order."""
        return Graph.of(self.drawn.xy, self.node[self.drawn.segments])

    def join_shared_vertices(self) -> None:
        """As in OpenStreetMap, a shared vertex joins lines whatever their tags."""
        xy, ends = self.drawn.xy, np.flatnonzero(self.is_end)
        place = places_and_heights(np.column_stack([xy, self.z]))
        is_open = np.bincount(place, self.is_end | ~self.settled[self.row]) > 0
        shared = np.flatnonzero(is_open[place])
        self._join(shared, np.unique(place, return_index=True)[1][place[shared]])
        one, other = ends[KDTree(xy[ends]).query_pairs(ROUNDING_M, output_type="ndarray")].T
        meet = self._may_meet(one, other, self.z[other])
        self._join(one[meet], other[meet])

    def snap_loose_ends(self, within_m: float) -> None:
        joined = self.joined
        is_loose = _distinct(joined).degree == 1

        def may_meet(tip: Ints, segment: Ints, fraction: Floats) -> Bools:
            """The middle of a bridge or a tunnel is out of reach from another level."""
            nearer, apart_m = self._nearer_end(segment, fraction)
            level = self.level[self.row[nearer]]
            is_at_end = is_loose[self.node[nearer]] & (apart_m <= within_m)
            in_reach = (level == 0) | (level == self.level[self.row[tip]]) | is_at_end
            return in_reach & self._may_meet(tip, nearer, self._height(segment, fraction))

        tips = np.flatnonzero(is_loose & self.is_end)
        tip, segment, fraction = nearest_foreign(joined, tips, within_m, 3 * within_m, may_meet)
        self._join(tip, self._cut(segment, fraction, within_m))

    def join_touching(self, all_vertices: bool) -> None:
        """A vertex that lies on another line of its level joins it."""
        wanted = self.is_end | (all_vertices & (self.level[self.row] == 0))
        vertex, segment, fraction, _ = contacts(self.drawn, np.flatnonzero(wanted), ROUNDING_M)
        other = self.drawn.segments[segment]
        meet = self._may_meet(vertex, other[:, 0], self._height(segment, fraction))
        meet &= self.level[self.row[vertex]] == self.level[self.row[other[:, 0]]]
        meet &= (self.node[other] != self.node[vertex, None]).all(axis=1)
        self._join(vertex[meet], self._cut(segment[meet], fraction[meet], ROUNDING_M))

    def join_crossings(self) -> None:
        pairs, fractions = crossings(self.drawn)
        row, heights = self.row[self.drawn.segments[pairs, 0]], self._height(pairs, fractions)
        meet = (self.level[row] == 0).all(axis=0) & ~self.settled[row].all(axis=0)
        meet &= ~(np.ptp(heights, axis=0) > CLEARANCE)
        cuts = self._cut(pairs[:, meet].ravel(), fractions[:, meet].ravel(), 1e-5)
        self._join(*cuts.reshape(2, -1))

    def edges(self) -> tuple[Ints, Any]:
        """Each edge's row and line. A stretch that is drawn twice is kept once."""
        joined = _distinct(self.joined.having(index=np.arange(len(self.drawn.segments))))
        is_node = joined.degree != 2
        is_node[self.node[self.is_end]] = True
        tail, head = self.drawn.segments[joined["index"]].T
        is_cut = (self.row[tail[1:]] != self.row[head[:-1]]) | is_node[self.node[tail[1:]]]
        is_cut = np.append(True, is_cut | (self.node[tail[1:]] != self.node[head[:-1]]))[
            : len(tail)
        ]
        along = np.arange(len(tail)) - np.flatnonzero(is_cut)[np.cumsum(is_cut) - 1]
        starts = np.flatnonzero(along % (MOST_VERTICES - 1) == 0)
        vertices = np.insert(head, starts, tail[starts])
        edge = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(tail)) + 1)
        xyz = np.column_stack([self.drawn.xy[vertices], self.z[vertices]])
        shapes = shapely.linestrings(xyz, indices=edge, out=np.empty(len(starts), object))
        is_flat = np.isnan(self.z[tail[starts]])
        shapes[is_flat] = shapely.force_2d(shapes[is_flat])
        return self.row[tail[starts]], shapes

    def _may_meet(self, vertex: Ints, other: Ints, height: Floats) -> Bools:
        is_apart = np.abs(self.z[vertex] - height) > CLEARANCE
        return ~is_apart & ~(self.settled[self.row[vertex]] & self.settled[self.row[other]])

    def _height(self, segment: Ints, fraction: Floats) -> Floats:
        start, end = np.moveaxis(self.z[self.drawn.segments[segment]], -1, 0)
        return start + (end - start) * fraction

    def _nearer_end(self, segment: Ints, fraction: Floats) -> tuple[Ints, Floats]:
        apart_m = np.minimum(fraction, 1 - fraction) * self.drawn.lengths_m[segment]
        return self.drawn.nearer_end(segment, fraction), apart_m

    def _cut(self, segment: Ints, fraction: Floats, within_m: float) -> Ints:
        """The vertex at each place: one that is near enough, or else a new one."""
        vertex, apart_m = self._nearer_end(segment, fraction)
        inner = np.flatnonzero(apart_m > within_m)
        along_m = (fraction * self.drawn.lengths_m[segment]).round(4)
        _, first, cut = np.unique((segment + 1j * along_m)[inner], True, True)
        segment, fraction = segment[inner[first]], fraction[inner[first]]
        added = len(self.z) + np.arange(len(segment))
        self.z = np.append(self.z, self._height(segment, fraction))
        self.row, self.node = (
            np.append(self.row, self.row[vertex[inner[first]]]),
            np.append(self.node, added),
        )
        self.is_end = np.append(self.is_end, np.zeros(len(added), bool))
        self.drawn, vertex[inner] = self.drawn.split(segment, fraction), added[cut]
        return vertex

    def _join(self, moving: Ints, staying: Ints) -> None:
        count = len(self.node)
        pairs = np.column_stack(
            [np.append(moving, np.arange(count)), np.append(staying, self.node)]
        )
        group = groups(count, pairs)
        moves = np.isin(self.node, self.node[moving]) + 2.0 * ~self.settled[self.row]
        self.node = best_of_each(group, moves)[group]
        self.drawn = self.drawn.moved(self.drawn.xy[self.node])


def _distinct(graph: Graph) -> Graph:
    """Without empty and repeated segments, and with every vertex where it was in the list."""
    kept = graph.distinct_segments()
    return Graph(graph.xy, graph.segments[kept], graph.values_at(kept))
