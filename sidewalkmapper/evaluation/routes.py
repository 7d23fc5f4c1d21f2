"""The share of real trips that a network can route at about their true length."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.graph import Graph

TRIPS = 600
SHORTEST_M, LONGEST_M = 50.0, 300.0
SNAP_M = 4.0
TOLERANCE = 0.2


class Router:
    def __init__(self, graph: Graph) -> None:
        dense = graph.densified(1.0)
        self.xy, self.tree = dense.xy, KDTree(dense.xy)
        self.ways = dense.ways

    def reach(self, source: int, within_m: float) -> tuple[Ints, Floats]:
        """The vertices near enough to matter, and the walking distance to each."""
        nearby = np.sort(self.tree.query_ball_point(self.xy[source], within_m))
        local = self.ways.matrix(nearby)
        return nearby, dijkstra(local, indices=np.searchsorted(nearby, source), limit=within_m)


def routed_trips(predicted: Graph, truth: Graph, seed: int = 0) -> tuple[int, int]:
    """Trips that succeed, and trips tried."""
    if not len(truth.segments):
        return 0, 0
    true, ours = Router(truth), Router(predicted)
    rng = np.random.default_rng(seed)
    succeeded = tried = 0
    for start in rng.integers(len(true.xy), size=TRIPS):
        nearby, true_m = true.reach(start, LONGEST_M)
        options = np.flatnonzero((true_m >= SHORTEST_M) & (true_m <= LONGEST_M))
        if not len(options):
            continue
        tried += 1
        end = rng.choice(options)
        gaps_m, (source, target) = ours.tree.query(true.xy[[start, nearby[end]]])
        if gaps_m.max() <= SNAP_M:
            reached, our_m = ours.reach(source, true_m[end] * (1 + TOLERANCE))
            succeeded += (
                abs(our_m[reached == target] - true_m[end]) <= TOLERANCE * true_m[end]
            ).any()
    return int(succeeded), tried
