"""The rules of walking, for many canvases at once. Who chooses the steps is up to the caller."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.tracing.canvas import Canvas, DistanceRasters, Point
from sidewalkmapper.tracing.landing import land
from sidewalkmapper.tracing.rollout_settings import RolloutSettings

CLEARANCE_CELL_PX = 4
# No real network is this dense. It ends a rollout whose policy never says Stop.
MOST_STEPS_PER_M2 = 0.1


@dataclass
class Episode:
    """One pass over one image."""

    layer: int
    image: int
    seeds: Floats
    canvas: Canvas = field(default_factory=Canvas)
    stack: dict[int, None] = field(default_factory=dict)
    expansions: dict[int, int] = field(default_factory=dict)
    steps: int = 0


class Walker(NamedTuple):
    episode: Episode
    vertex: int
    degree: int

    @property
    def point(self) -> Point:
        return self.episode.canvas.points[self.vertex]

    @property
    def is_stale(self) -> bool:
        """Another walker of the same batch has joined this vertex since its state was read."""
        return len(self.episode.canvas.neighbours[self.vertex]) != self.degree


class Choice(NamedTuple):
    """The offsets to try in order, and whether the vertex is then done."""

    offsets_m: Sequence[Sequence[float]]
    is_last: bool = False


STOP = Choice(())


class Rollout:
    """`starts` gives each episode its image, and its seeds in the order to try them."""

    def __init__(
        self,
        policy: Policy,
        valid: Bools,
        starts: Sequence[tuple[int, Floats]],
        settings: RolloutSettings,
    ) -> None:
        self.settings, self.valid = settings, valid
        self.pixel_m, self.probes_m = policy.config.pixel_m, policy.probes_m
        height_m, width_m = np.array(valid.shape[1:]) * self.pixel_m
        self.traced = DistanceRasters(len(starts), width_m, height_m)
        self.clearance_m = [_clearance(mask) * self.pixel_m for mask in valid]
        self.max_steps = settings.max_steps or math.ceil(width_m * height_m * MOST_STEPS_PER_M2)
        self.episodes = [
            Episode(layer, image, seeds[self._on_imagery(image, seeds)])
            for layer, (image, seeds) in enumerate(starts)
        ]

    def batches(self) -> Iterator[list[Walker]]:
        """Yields walkers until no episode has any. The caller moves or stops each of them."""
        while walkers := [one for episode in self.episodes for one in self._walkers(episode)]:
            yield walkers

    def states(self, walkers: Sequence[Walker], noise_m: Floats | float = 0.0) -> States:
        xy = np.array([walker.point for walker in walkers]) + noise_m
        layers = np.array([walker.episode.layer for walker in walkers])
        images = np.array([walker.episode.image for walker in walkers])
        return States(images, xy, self.traced.read(layers, xy, self.probes_m))

    def move(self, walker: Walker, choice: Choice) -> Point | None:
        """Take the first valid offset, and return where it led. With none, the vertex is done."""
        episode, vertex, start = walker.episode, walker.vertex, walker.point
        episode.steps += 1
        for dx, dy in choice.offsets_m:
            end = self._within_imagery(episode.image, start, dx, dy)
            if end is None:
                continue
            reached = land(episode.canvas, vertex, end, self.settings.join_m)
            if reached is None:
                continue
            episode.canvas.link(vertex, reached)
            end = episode.canvas.points[reached]
            self.traced.draw(episode.layer, start, end)
            episode.expansions[vertex] = episode.expansions.get(vertex, 0) + 1
            # Only a line that runs on is done. A seed has two ways, and a junction may have more.
            runs_on = choice.is_last and walker.degree == 1
            if runs_on or episode.expansions[vertex] >= self.settings.expansions:
                del episode.stack[vertex]
            if episode.expansions.get(reached, 0) < self.settings.expansions:
                episode.stack[reached] = None
            return end
        del episode.stack[vertex]
        return None

    def _walkers(self, episode: Episode) -> list[Walker]:
        """The newest vertices of the stack, far enough apart to move at the same time."""
        room = min(self.settings.walkers, self.max_steps - episode.steps)
        if room <= 0:
            return []
        if not episode.stack and len(episode.seeds):
            self._plant(episode)
        taken: dict[Point, Walker] = {}
        spacing_m = thresholds.SEED_SPACING_M / 3
        for vertex in reversed(episode.stack):
            x, y = episode.canvas.points[vertex]
            cell = (x // spacing_m, y // spacing_m)
            if cell not in taken:
                taken[cell] = Walker(episode, vertex, len(episode.canvas.neighbours[vertex]))
                if len(taken) == room:
                    break
        return list(taken.values())

    def _plant(self, episode: Episode) -> None:
        """Start from the best seed of each neighbourhood that nothing traced has covered."""
        layers = np.full(len(episode.seeds), episode.layer)
        seeds = episode.seeds[
            self.traced.read(layers, episode.seeds, np.zeros(2)) > thresholds.COVERED_M
        ]
        cells = (seeds // thresholds.SEED_SPACING_M) @ np.array([1, 1j])
        first = np.sort(np.unique(cells, return_index=True)[1])[: self.settings.walkers]
        for x, y in seeds[first[::-1]].tolist():
            episode.stack[episode.canvas.add_vertex((x, y))] = None
        episode.seeds = np.delete(seeds, first, axis=0)

    def _within_imagery(self, image: int, start: Point, dx: float, dy: float) -> Point | None:
        """The end of a step, cut at the edge of the imagery; None if it is too short."""
        (x, y), step_m = start, math.hypot(dx, dy)
        if step_m < thresholds.SHORTEST_STEP_M:
            return None
        cell_m = self.pixel_m * CLEARANCE_CELL_PX
        if (
            self.clearance_m[image][int(y / cell_m), int(x / cell_m)]
            > step_m + thresholds.EDGE_PULL_M
        ):
            return x + dx, y + dy
        out_m = np.arange(0, step_m + thresholds.EDGE_PULL_M, self.pixel_m / 4)
        places = np.array(start) + np.outer(out_m / step_m, (dx, dy))
        seen = self._on_imagery(image, places)
        if seen.all():
            return x + dx, y + dy
        last = max(0, int(seen.argmin()) - 1)
        return tuple(places[last].tolist()) if out_m[last] >= thresholds.SHORTEST_STEP_M else None

    def _on_imagery(self, image: int, xy: Floats) -> Bools:
        column, row = np.floor(xy / self.pixel_m).astype(np.intp).T
        height, width = self.valid.shape[1:]
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        return inside & self.valid[image, row * inside, column * inside]


def _clearance(valid: Bools) -> Floats:
    """On a coarse grid, a distance in pixels within which there is surely no nodata."""
    size = CLEARANCE_CELL_PX
    sure = cv2.erode(valid.view(np.uint8), np.ones((size, size), np.uint8), anchor=(0, 0))
    cells = cv2.distanceTransform(np.pad(sure[::size, ::size], 1), cv2.DIST_L2, 5)
    return (cells[1:-1, 1:-1] - 3) * size
