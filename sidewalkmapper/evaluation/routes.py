"""The share of real trips that a network can route at about their true length."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.graph import Graph

TRIPS = 600
SHORTEST_M, LONGEST_M = 50.0, 300.0
SNAP_M = 4.0
TOLERANCE = 0.2
DISTANCES_AT_ONCE = 4_000_000


def routed_trips(predicted: Graph, truth: Graph, seed: int = 0) -> tuple[int, int]:
    """Trips that succeed, and trips tried."""
    if not len(truth.segments):
        return 0, 0
    ends_xy, true_m = _trips(truth.densified(1.0), np.random.default_rng(seed))
    ours = predicted.densified(1.0)
    gaps_m, ends = KDTree(ours.xy).query(ends_xy)
    is_near = gaps_m.max(axis=1) <= SNAP_M
    sources, targets = ends[is_near].T
    walks = _walks_m(ours, sources, LONGEST_M * (1 + TOLERANCE))
    our_m = np.full(len(true_m), np.inf)
    our_m[is_near] = [walk_m[target] for walk_m, target in zip(walks, targets, strict=True)]
    return int((np.abs(our_m - true_m) <= TOLERANCE * true_m).sum()), len(true_m)


def _trips(truth: Graph, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Where each begins and ends, and its length."""
    starts, ends, lengths_m = rng.integers(len(truth.xy), size=TRIPS), [], []
    for start, walk_m in zip(starts, _walks_m(truth, starts, LONGEST_M), strict=True):
        options = np.flatnonzero((walk_m >= SHORTEST_M) & (walk_m <= LONGEST_M))
        if len(options):
            end = rng.choice(options)
            ends.append((start, end))
            lengths_m.append(walk_m[end])
    return truth.xy[np.array(ends, int).reshape(-1, 2)], np.array(lengths_m)


def _walks_m(graph: Graph, sources: Ints, within_m: float) -> Iterator[Floats]:
    """For each source, the walking distance to every vertex."""
    matrix, count = graph.ways.matrix(), DISTANCES_AT_ONCE // (len(graph.xy) + 1) + 1
    for first in range(0, len(sources), count):
        yield from dijkstra(matrix, indices=sources[first : first + count], limit=within_m)
