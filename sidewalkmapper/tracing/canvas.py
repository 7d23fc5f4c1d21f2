"""What has been traced so far: a graph that grows, and a raster of the distance to it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import numpy as np

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.ways import walk_from

Point = tuple[float, float]

CELL_M = 0.5
FAR_M = 5.0
FAR_CELLS = round(FAR_M / CELL_M)
BUCKET_M = 12.0


def distance_patch(
    start: Point, end: Point, reach_m: float, cell_m: float
) -> tuple[tuple[slice, slice], Floats]:
    """The raster cells within reach of a segment, and the distance of each from it."""
    (x, y), dx, dy = start, end[0] - start[0], end[1] - start[1]
    left, right = int((x + min(dx, 0) - reach_m) / cell_m), int((x + max(dx, 0) + reach_m) / cell_m)
    top, bottom = int((y + min(dy, 0) - reach_m) / cell_m), int((y + max(dy, 0) + reach_m) / cell_m)
    east = np.arange(left, right + 1, dtype=np.float32) * cell_m + (cell_m / 2 - x)
    south = np.arange(top, bottom + 1, dtype=np.float32)[:, None] * cell_m + (cell_m / 2 - y)
    scale = 1 / max(dx * dx + dy * dy, 1e-9)
    along = np.minimum(np.maximum(east * (dx * scale) + south * (dy * scale), 0), 1)
    away_m = np.sqrt((east - along * dx) ** 2 + (south - along * dy) ** 2)
    return np.s_[top : bottom + 1, left : right + 1], away_m


@lru_cache(2**12)
def _stamp(across: int, down: int) -> Floats:
    x, y = ((FAR_CELLS + max(0, -cells) + 0.5) * CELL_M for cells in (across, down))
    return distance_patch((x, y), (x + across * CELL_M, y + down * CELL_M), FAR_M, CELL_M)[1]


class DistanceRasters:
    """One layer for each canvas, so that a batch of walkers reads them all in one gather."""

    BORDER_M = FAR_M + 5

    def __init__(self, layers: int, width_m: float, height_m: float) -> None:
        shape = [math.ceil((side + 2 * self.BORDER_M) / CELL_M) for side in (height_m, width_m)]
        self.metres = np.full((layers, *shape), FAR_M, np.float32)

    def draw(self, layer: int, start: Point, end: Point) -> None:
        """From the middle of the start's cell to the middle of the end's."""
        pad = self.BORDER_M
        x, y, to_x, to_y = (int((value + pad) / CELL_M) for value in (*start, *end))
        away_m = _stamp(to_x - x, to_y - y)
        top, left = min(y, to_y) - FAR_CELLS, min(x, to_x) - FAR_CELLS
        cells = self.metres[layer, top : top + len(away_m), left : left + away_m.shape[1]]
        np.minimum(cells, away_m, out=cells)

    def read(self, layers: Ints, xy: Floats, probes_m: Floats) -> Floats:
        """Distances at `probes_m` around each place: (places, *probes' shape)."""
        _, height, width = self.metres.shape
        cells = ((xy + self.BORDER_M) / CELL_M).astype(np.float32)
        dx, dy = (probes_m.reshape(-1, 2).T / CELL_M).astype(np.float32)
        column = np.clip(cells[:, :1] + dx, 0, width - 1).astype(np.intp)
        row = np.clip(cells[:, 1:] + dy, 0, height - 1).astype(np.intp)
        found = self.metres.take((layers[:, None] * height + row) * width + column)
        return found.reshape(len(xy), *probes_m.shape[:-1])


class Canvas:
    """A graph in plain lists, which are faster than arrays for one step at a time."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.neighbours: list[list[int]] = []
        self._buckets: defaultdict[tuple[int, int], set[tuple[int, int]]] = defaultdict(set)

    def add_vertex(self, point: Point) -> int:
        self.points.append(point)
        self.neighbours.append([])
        return len(self.points) - 1

    def link(self, u: int, v: int) -> None:
        self.neighbours[u].append(v)
        self.neighbours[v].append(u)
        for bucket in _buckets(self.points[u], self.points[v], 0):
            self._buckets[bucket].add((u, v))

    def split(self, u: int, v: int, point: Point) -> int:
        self.neighbours[u].remove(v)
        self.neighbours[v].remove(u)
        for bucket in _buckets(self.points[u], self.points[v], 0):
            self._buckets[bucket].remove((u, v))
        middle = self.add_vertex(point)
        self.link(u, middle)
        self.link(middle, v)
        return middle

    def segments_near(self, start: Point, end: Point, within_m: float) -> set[tuple[int, int]]:
        """Every segment within reach of a step, and some more."""
        return set().union(*[self._buckets[at] for at in _buckets(start, end, within_m)])

    def trail(self, source: int, within_m: float) -> dict[int, float]:
        return walk_from(source, within_m, self._steps)

    def _steps(self, vertex: int) -> list[tuple[int, float]]:
        here = self.points[vertex]
        return [(other, math.dist(here, self.points[other])) for other in self.neighbours[vertex]]

    def graph(self) -> Graph:
        pairs = [(u, v) for u, others in enumerate(self.neighbours) for v in others if u < v]
        return Graph.of(self.points, pairs).welded()


def _buckets(start: Point, end: Point, margin_m: float) -> Iterable[tuple[int, int]]:
    (left, top), (right, bottom) = start, end
    if left > right:
        left, right = right, left
    if top > bottom:
        top, bottom = bottom, top
    return product(
        range(int((left - margin_m) // BUCKET_M), int((right + margin_m) // BUCKET_M) + 1),
        range(int((top - margin_m) // BUCKET_M), int((bottom + margin_m) // BUCKET_M) + 1),
    )
