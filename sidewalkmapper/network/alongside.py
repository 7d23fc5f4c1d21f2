"""Which lines run beside which."""

import numpy as np
from scipy.spatial import KDTree

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Floats, Ints, mask_of
from sidewalkmapper.network.graph import Graph

STATION_M = 4.0
CANDIDATES = 10
PIECES_AT_ONCE = 100_000


def alongside(
    pieces: Graph, lines: Graph, within_m: float, beyond_m: float = 0.0
) -> tuple[Ints, Ints, Floats]:
    """The pieces that are parallel to a line and abreast of it, and not on from its end.

    With each, the nearest such segment of `lines`, and how far to the left of that it is.
    """
    stations = Graph(lines.xy, lines.segments, {}).having(segment=np.arange(len(lines.segments)))
    stations = stations.densified(STATION_M)
    tree, found = KDTree(stations.middles), [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for start in range(0, len(pieces.segments), PIECES_AT_ONCE):
        middles = pieces.middles[start : start + PIECES_AT_ONCE]
        near = tree.query(middles, CANDIDATES, distance_upper_bound=within_m + STATION_M)[1]
        piece, rank = np.nonzero(near < tree.n)
        at, piece = near[piece, rank], piece + start
        (east, north), (dx, dy) = stations.headings[at].T, (pieces.middles[piece] - tree.data[at]).T
        ahead_m, left_m = np.abs(dx * east + dy * north), dy * east - dx * north
        cosine = np.abs((pieces.headings[piece] * stations.headings[at]).sum(axis=1))
        # The slack grows outwards, to cover the wedge on the outside of a bend.
        fits = ahead_m < stations.lengths_m[at] / 2 + 0.3 + 0.1 * np.abs(left_m)
        fits &= (cosine > thresholds.PARALLEL) & (np.abs(left_m) <= within_m)
        fits &= np.abs(left_m) >= beyond_m
        first = np.flatnonzero(fits)[np.unique(piece[fits], return_index=True)[1]]
        found.append((piece[first], stations["segment"][at[first]], left_m[first]))
    piece, segment, left_m = map(np.concatenate, zip(*found, strict=True))
    return piece, segment, left_m


def is_alongside(pieces: Graph, lines: Graph, within_m: float) -> np.ndarray:
    return mask_of(alongside(pieces, lines, within_m)[0], len(pieces.segments))
