"""Short walks along a network."""

import heapq
from collections.abc import Callable, Iterable

import numpy as np
from scipy.sparse import csr_array

from sidewalkmapper.arrays import Floats, Ints

Steps = Callable[[int], Iterable[tuple[int, float]]]
"""Where one step from a vertex leads, and how long it is."""


def walk_from(source: int, within_m: float, steps: Steps) -> dict[int, float]:
    """The walking distance to each vertex within reach, and to the first ones beyond it.

    scipy's Dijkstra fills an array for the whole graph at each call. For a walk of 15 m, it takes
    3 times as long in a small town, and more in a city.
    """
    walked: dict[int, float] = {}
    queue = [(0.0, source)]
    while queue:
        metres, vertex = heapq.heappop(queue)
        if vertex not in walked:
            walked[vertex] = metres
            for other, step_m in steps(vertex) if metres < within_m else ():
                if other not in walked:
                    heapq.heappush(queue, (metres + step_m, other))
    return walked


class Ways:
    """Links between vertices, by vertex. A link is closed by making its `metres` infinite."""

    def __init__(self, links: Ints, metres: Floats, vertices: int) -> None:
        tails = links.ravel()
        order = np.argsort(tails, kind="stable").astype(np.int32)
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(tails, minlength=vertices))])
        self.starts = self.starts.astype(np.int32)
        self.others, self.link, self.metres = tails[order ^ 1], order // 2, metres

    def neighbours(self, vertex: int) -> list[int]:
        return self.others[self.starts[vertex] : self.starts[vertex + 1]].tolist()

    def link_at(self, vertices: Ints) -> Ints:
        """One link of each vertex: for a dead end, its only one."""
        return self.link[self.starts[vertices]]

    def both_sides(self, vertices: Ints) -> Ints:
        """The neighbours of vertices that have two."""
        return self.others[self.starts[vertices, None] + [0, 1]]

    def steps(self, vertex: int) -> Iterable[tuple[int, float]]:
        span = slice(self.starts.item(vertex), self.starts.item(vertex + 1))
        return zip(self.others[span].tolist(), self.metres[self.link[span]].tolist(), strict=True)

    def reach(self, source: int, within_m: float) -> set[int]:
        return {at for at, m in walk_from(source, within_m, self.steps).items() if m <= within_m}

    def between(self, one: Ints, other: Ints) -> Ints:
        """The shortest link between each two neighbours."""
        link, at = np.full(len(one), -1), self.starts[one]
        left = np.arange(len(one))
        while len(left := left[at[left] < self.starts[one[left] + 1]]):
            hit = left[self.others[at[left]] == other[left]]
            hit = hit[(link[hit] < 0) | (self.metres[self.link[at[hit]]] < self.metres[link[hit]])]
            link[hit] = self.link[at[hit]]
            at[left] += 1
        return link

    def matrix(self, among: Ints | None = None) -> csr_array:
        """For scipy, which is the faster for long walks. `among` is some vertices, in order."""
        if among is None:
            count = len(self.starts) - 1
            return csr_array((self.metres[self.link], self.others, self.starts), (count, count))
        # To pick a sparse matrix's columns takes time for each that it has.
        sizes = self.starts[among + 1] - self.starts[among]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        at = np.arange(starts[-1]) + np.repeat(self.starts[among] - starts[:-1], sizes)
        other = np.searchsorted(among, self.others[at]).clip(max=len(among) - 1)
        metres = np.where(among[other] == self.others[at], self.metres[self.link[at]], np.inf)
        return csr_array((metres, other, starts), (len(among), len(among)))
