"""The TraversRL action space: a direction and a distance, or Stop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidewalkmapper.arrays import Floats, Ints


@dataclass(frozen=True)
class ActionSpace:
    """Action `direction * distances + distance` is a move, and the last action is Stop.

    Directions are centred on multiples of a full turn / `directions`, from +x towards +y.
    Distances are equal bins from 0 to `reach_m`, decoded at their middles.
    """

    directions: int
    distances: int
    reach_m: float

    @property
    def stop(self) -> int:
        return self.directions * self.distances

    @cached_property
    def headings(self) -> Floats:
        """A unit vector for each direction."""
        angle = np.arange(self.directions) * 2 * np.pi / self.directions
        return np.column_stack([np.cos(angle), np.sin(angle)])

    @cached_property
    def offsets_m(self) -> Floats:
        """Where each move leads."""
        radius_m = (np.arange(self.distances) + 0.5) * self.reach_m / self.distances
        return (self.headings[:, None] * radius_m[:, None]).reshape(-1, 2)

    def encode(self, offsets_m: Floats) -> Ints:
        direction, distance = np.rint(self._bins(offsets_m)).astype(np.int64)
        return direction % self.directions * self.distances + distance

    def spread(self, offsets_m: Floats) -> Floats:
        """For each offset, a distribution over the moves near it, whose mean is that offset."""
        direction, distance = self._bins(offsets_m)
        half = self.directions / 2
        turn = (np.arange(self.directions) - direction[:, None] + half) % self.directions - half
        stretch = np.arange(self.distances) - distance[:, None]
        weight = np.exp(-2 * turn**2)[:, :, None] * np.exp(-(stretch**2))[:, None]
        return (weight / weight.sum(axis=(1, 2), keepdims=True)).reshape(len(weight), self.stop)

    def best_moves(self, chance: Floats, count: int, blend: bool) -> tuple[Floats, Floats]:
        """The likeliest `count` offsets for each row of `chance`, and the chance of each.

        With `blend`, a move stands for a whole mode: it is the mean of the bins around it,
        which is finer than a bin, and the next move comes from another mode.
        """
        moves = chance[:, : self.stop]
        if not blend:
            best = np.argsort(-moves, axis=1, kind="stable")[:, :count]
            return self.offsets_m[best], np.take_along_axis(moves, best, axis=1)
        left = moves.reshape(-1, self.directions, self.distances).copy()
        grid = self.offsets_m.reshape(self.directions, self.distances, 2)
        rows, width = np.arange(len(left))[:, None], max(1, self.directions // 18)
        offsets, masses = [], []
        for _ in range(count):
            direction, distance = np.divmod(left.reshape(len(left), -1).argmax(1), self.distances)
            fan = (direction[:, None] + np.arange(-width, width + 1)) % self.directions
            near = np.abs(np.arange(self.distances) - distance[:, None]) <= 2
            mode = left[rows, fan]
            weight = mode**2 * near[:, None] + 1e-30
            offsets.append(np.einsum("nfd,nfdx->nx", weight, grid[fan]))
            offsets[-1] /= weight.sum(axis=(1, 2))[:, None]
            masses.append(mode.sum(axis=(1, 2)))
            left[rows, fan] = 0
        return np.stack(offsets, axis=1), np.stack(masses, axis=1)

    def _bins(self, offsets_m: Floats) -> Floats:
        dx, dy = offsets_m.T
        distance = np.hypot(dx, dy) / self.reach_m * self.distances - 0.5
        direction = np.arctan2(dy, dx) / (2 * np.pi) * self.directions
        return np.stack([direction, np.clip(distance, 0, self.distances - 1)])
