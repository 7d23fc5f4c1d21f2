"""GRPO's rewards, kept up to date step by step on a raster."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.tracing.canvas import Point, distance_patch

CELL_M = 0.2
BORDER_M = 12.0
EPSILON = 1e-6
LANDMARKS = 12
SNAP_M = 3.0


class Coverage:
    """The ground within `buffer_m` of some lines."""

    def __init__(self, size_m: float, buffer_m: float) -> None:
        self.buffer_m = buffer_m
        self.cells = np.zeros((round((size_m + 2 * BORDER_M) / CELL_M),) * 2, bool)

    def add(self, start: Point, end: Point) -> tuple[tuple[slice, slice], np.ndarray]:
        """Cover one more segment, and return the cells that are new."""
        moved = (start[0] + BORDER_M, start[1] + BORDER_M), (end[0] + BORDER_M, end[1] + BORDER_M)
        where, away_m = distance_patch(*moved, self.buffer_m, CELL_M)
        new = (away_m <= self.buffer_m) & ~self.cells[where]
        self.cells[where] |= new
        return where, new


class Truth:
    """One scene's true paths, in the forms that its rollouts are scored against."""

    def __init__(self, scene: Scene, buffer_m: float) -> None:
        self.size_m, self.buffer_m = max(scene.valid.shape) * scene.pixel_m, buffer_m
        paths = scene.paths.clipped(scene.box)
        coverage = Coverage(self.size_m, buffer_m)
        for start, end in paths.ends.tolist():
            coverage.add(start, end)
        self.cells = coverage.cells
        self.area_m2 = np.count_nonzero(self.cells) * CELL_M**2
        self.paths = paths.densified(2.0)

    def linked_share(self, predicted: Graph) -> float:
        """Of the trips between landmarks on the truth, the share routed within 20% and 3 m."""
        if not len(self.paths.xy) or not len(predicted.xy):
            return 0.0
        marks = np.unique(np.linspace(0, len(self.paths.xy) - 1, LANDMARKS).astype(int))
        true_m = dijkstra(self.paths.ways.matrix(), indices=marks)
        predicted = predicted.densified(2.0)
        gap_m, nearest = KDTree(predicted.xy).query(self.paths.xy)
        our_m = dijkstra(predicted.ways.matrix(), indices=nearest[marks])[:, nearest]
        trips = np.isfinite(true_m) & (true_m > 10)
        found = ((gap_m[marks, None] < SNAP_M) & (gap_m < SNAP_M))[trips]
        routed = found & (np.abs(our_m[trips] - true_m[trips]) < 0.2 * true_m[trips] + SNAP_M)
        return float(routed.sum() / max(1, trips.sum()))


class Scorer:
    """The buffered overlap of one rollout with the truth."""

    def __init__(self, truth: Truth) -> None:
        self.truth, self.drawn = truth, Coverage(truth.size_m, truth.buffer_m)
        self.area_m2 = self.shared_m2 = 0.0

    def step(self, start: Point, end: Point) -> float:
        """The share of the area that a step adds which lies inside the truth."""
        where, new = self.drawn.add(start, end)
        added_m2 = np.count_nonzero(new) * CELL_M**2
        shared_m2 = np.count_nonzero(new & self.truth.cells[where]) * CELL_M**2
        self.area_m2 += added_m2
        self.shared_m2 += shared_m2
        return shared_m2 / (added_m2 + EPSILON)

    def iou(self, empty_m2: float = 0.0) -> float:
        """With `empty_m2` added above and below, drawing nothing on a pathless scene scores 1."""
        union_m2 = self.area_m2 + self.truth.area_m2 - self.shared_m2
        return (self.shared_m2 + empty_m2) / (union_m2 + empty_m2 + EPSILON)

    def break_even(self) -> float:
        """The reward above which a step raises the IoU."""
        return self.shared_m2 / (self.area_m2 + self.truth.area_m2 + EPSILON)
