"""Says what a walker should do from any state, whether the truth or the policy led it there."""

import math

import numpy as np
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.tracing.canvas import Point
from sidewalkmapper.tracing.landing import nearest_on_segment
from sidewalkmapper.tracing.rollout import Walker

SPACING_M = 1.0
CHORD_TOLERANCE_M = 0.4
AT_JUNCTION_M = 2.0
LOST_M = 3.0
SHORTEST_M = 1.2
# A branch is drawn if the walker's trail leaves within this slope of it, at this distance out.
DRAWN_SLOPE = 0.5
DRAWN_AT_M = 5.0


class Teacher:
    """The targets are the far ends of the chords that leave the nearest point of the truth."""

    def __init__(self, scene: Scene, chord_m: float) -> None:
        paths = scene.paths.densified(SPACING_M)
        size_m = np.array(scene.valid.shape[::-1]) * scene.pixel_m
        self.paths = paths.keep(((paths.ends > -1) & (paths.ends < size_m + 1)).all(axis=(1, 2)))
        self.points: list[Point] = [(x, y) for x, y in self.paths.xy.tolist()]
        self.tree = KDTree(self.paths.xy)
        self.chord_m = chord_m
        self._chords: dict[int, list[Point]] = {}

    def seeds(self, rng: np.random.Generator) -> Floats:
        return rng.permutation(self.paths.xy)[::4]

    def targets(self, walker: Walker) -> list[Point]:
        """The ends of the branches that are not drawn yet. An empty list is Stop."""
        here = walker.point
        away_m, nearest = self.tree.query(here, distance_upper_bound=LOST_M)
        if not math.isfinite(away_m):
            return []
        canvas = walker.episode.canvas
        trail = canvas.trail(walker.vertex, DRAWN_AT_M + 2)
        drawn = [
            (canvas.points[u], canvas.points[v])
            for u in trail
            for v in canvas.neighbours[u]
            if u < v and v in trail
        ]
        targets = []
        for end in self._chords_from(int(nearest)):
            step_m = math.dist(here, end)
            if step_m < SHORTEST_M:
                continue
            out_m = min(step_m, DRAWN_AT_M)
            share = out_m / step_m
            probe = (here[0] + (end[0] - here[0]) * share, here[1] + (end[1] - here[1]) * share)
            if all(nearest_on_segment(probe, *line)[1] > DRAWN_SLOPE * out_m for line in drawn):
                targets.append(end)
        return targets

    def _chords_from(self, vertex: int) -> list[Point]:
        """One chord for each way out of the small disc round a vertex, so near junctions count."""
        if vertex not in self._chords:
            centre = self.points[vertex]
            inside, queue, ends = {vertex}, [vertex], []
            for near in queue:
                for other in self.paths.ways.neighbours(near):
                    if other in inside:
                        continue
                    if math.dist(centre, self.points[other]) <= AT_JUNCTION_M:
                        inside.add(other)
                        queue.append(other)
                    else:
                        ends.append(self._follow(centre, near, other))
            self._chords[vertex] = ends
        return self._chords[vertex]

    def _follow(self, start: Point, previous: int, vertex: int) -> Point:
        """Go along a line until a junction, a bend or the length of one step."""
        passed = [self.points[vertex]]
        while len(sides := self.paths.ways.neighbours(vertex)) == 2:
            one, other = sides
            previous, vertex = vertex, other if one == previous else one
            end = self.points[vertex]
            too_far = math.dist(start, end) > self.chord_m or len(passed) > 4 * self.chord_m
            if too_far or any(
                nearest_on_segment(point, start, end)[1] > CHORD_TOLERANCE_M
                for point in passed[::2]
            ):
                break
            passed.append(end)
        return passed[-1]
