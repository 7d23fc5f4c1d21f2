"""Groups a graph's segments into runs between nodes, with arrays alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidewalkmapper.arrays import Bools, Ints


@dataclass(frozen=True)
class Chains:
    """All chains one after another: their `segments` in order, `sizes` of them for each."""

    vertices: Ints
    segments: Ints
    sizes: Ints

    @classmethod
    def between(cls, pairs: Ints, is_node: Bools) -> "Chains":
        """Each vertex that is not a node has two segments, and each ring has a node."""
        # Segment s is walked one way as step 2s, and the other way as step 2s + 1.
        tail = pairs.ravel()
        steps = np.arange(len(tail), dtype=np.int32)
        inner = steps[~is_node[tail]]
        one, other = inner[np.argsort(tail[inner], kind="stable")].reshape(-1, 2).T
        first = steps.copy()
        first[one], first[other] = other ^ 1, one ^ 1
        del inner, one, other
        rank = (first != steps).astype(np.int32)
        # Each round doubles how far back a step looks, until it sees the first of its chain.
        while (further := rank[first]).any():
            rank, first = rank + further, first[first]
        forward = steps[first < first[steps ^ 1]]
        ordered = forward[np.lexsort((rank[forward], first[forward]))]
        starts = np.flatnonzero(rank[ordered] == 0)
        vertices = np.insert(tail[ordered ^ 1], starts, tail[ordered[starts]])
        return cls(vertices, ordered // 2, np.diff(starts, append=len(ordered)))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Ints:
        """Where each chain begins in `segments`."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def of_segment(self) -> Ints:
        chain = np.empty(len(self.segments), np.int32)
        chain[self.segments] = np.repeat(np.arange(len(self)), self.sizes)
        return chain

    @cached_property
    def ends(self) -> Ints:
        first = self.starts + np.arange(len(self))
        return self.vertices[np.column_stack([first, first + self.sizes])]

    @property
    def first_segments(self) -> Ints:
        return self.segments[self.starts]

    def segments_of(self, chain: int) -> Ints:
        return self.segments[self.starts[chain] : self.starts[chain] + self.sizes[chain]]
