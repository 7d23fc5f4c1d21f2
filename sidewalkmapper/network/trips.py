"""Short trips on a network, a neighbourhood at a time, so that the work grows with its size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.ways import Ways

TILE_M = 500.0


@dataclass(frozen=True)
class Trees:
    """The shortest ways to some goals. Each entry is a vertex that reaches one of them.

    `goal` and `start` are its row and column among `goals` and `nearby`, `link` its first step,
    and `parent` the entry that this leads to. A goal's own entry has -1 for both.
    """

    goals: Ints
    nearby: Ints
    goal: Ints
    start: Ints
    metres: Floats
    link: Ints
    parent: Ints

    def passing(self, values: Floats) -> Floats:
        """For each entry, the sum of the values of all whose way passes through it."""
        for has, ancestor in self._ancestors():
            values = values + np.bincount(ancestor, values[has], len(values))
        return values

    def along(self, values: Floats) -> Floats:
        """For each entry, the sum of the values on its way."""
        for has, ancestor in self._ancestors():
            values = values + np.bincount(has, values[ancestor], len(values))
        return values

    def _ancestors(self) -> Iterator[tuple[Ints, Ints]]:
        """The entries with an ancestor 1, 2, 4, 8... steps on, and those ancestors."""
        up = self.parent
        while len(has := np.flatnonzero(up >= 0)):
            yield has, up[has]
            up = np.where(up >= 0, up[up], -1)


def trees(ways: Ways, xy: Floats, goals: Ints, within_m: float, margin_m: float) -> Iterator[Trees]:
    """`nearby` holds the vertices up to `margin_m` from the goals' tile."""
    index = KDTree(xy)
    tiles, tile = np.unique(xy[goals] // TILE_M, axis=0, return_inverse=True)
    by_tile = np.split(np.argsort(tile, kind="stable"), np.cumsum(np.bincount(tile))[:-1])
    for corner, own in zip(tiles, by_tile, strict=False):
        nearby = np.sort(
            index.query_ball_point((corner + 0.5) * TILE_M, TILE_M / 2 + margin_m, np.inf)
        )
        sources = np.searchsorted(nearby, goals[own])
        metres, before = dijkstra(ways.matrix(nearby), True, sources, True, limit=within_m)
        goal, start = np.nonzero(np.isfinite(metres))
        entry, step = np.full(metres.shape, -1), before[goal, start]
        entry[goal, start] = np.arange(len(goal))
        link, moves = np.full(len(goal), -1), step >= 0
        link[moves] = ways.between(nearby[start[moves]], nearby[step[moves]])
        parent = np.where(moves, entry[goal, step.clip(0)], -1)
        yield Trees(own, nearby, goal, start, metres[goal, start], link, parent)


def ends_m(links: Ints, metres: Floats, count: int) -> Floats:
    """The length of path that belongs to each vertex. Trips begin evenly along it."""
    return np.bincount(links.ravel(), np.repeat(metres / 2, 2), count).astype(float)


def spread_goals(xy: Floats, weight: Floats, spacing_m: float) -> tuple[Ints, Floats]:
    """One vertex for each square, which stands for the weight of all in it."""
    _, first, square = np.unique((xy // spacing_m) @ [1, 1j], True, True)
    return first, np.bincount(square, weight).astype(float)


def traffic(links: Ints, metres: Floats, xy: Floats) -> Floats:
    """How many trips of up to 300 m use each link, with one between each two 100 m of path."""
    weight, total = ends_m(links, metres, len(xy)) / 100, np.zeros(len(links))
    goals, share = spread_goals(xy, weight, 125.0)
    for some in trees(Ways(links, metres, len(xy)), xy, goals, 300.0, 300.0):
        passing = some.passing(weight[some.nearby[some.start]] * share[some.goals[some.goal]])
        np.add.at(total, some.link[some.link >= 0], passing[some.link >= 0])
    return total
