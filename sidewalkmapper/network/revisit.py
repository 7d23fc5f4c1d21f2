"""Compares the lines that are already known with what new imagery shows."""

from collections.abc import Callable

import numpy as np
import pandas

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, mask_of
from sidewalkmapper.network import tags
from sidewalkmapper.network.alongside import alongside
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import EVIDENCE
from sidewalkmapper.network.network import Network


def revisit(known: Network, proposed: Graph, is_visible: Callable[[Floats], Bools]) -> Network:
    """Sets `seen`, and gives each line that is seen what the model measured along it."""
    edges, pieces = known.edges, known.graph.densified(thresholds.SPACING_M)
    proposed = proposed.keep(proposed["confidence"] >= thresholds.LEAST_SEEN)
    piece, segment, _ = alongside(pieces, proposed, thresholds.ALONGSIDE_M)
    # At a corner or a junction, the two need not be parallel.
    rest = np.flatnonzero(~mask_of(piece, len(pieces.segments)))
    at, crossed = proposed.touching(pieces.middles[rest], within_m=thresholds.SAME_PATH_M)
    matched, match = np.append(piece, rest[at]), np.append(segment, crossed)
    is_matched = mask_of(matched, len(pieces.segments))

    def metres(wanted: np.ndarray, values: Floats | float = 1.0) -> Floats:
        weights = pieces.lengths_m[wanted] * values
        return np.bincount(pieces["edge"][wanted], weights, len(edges)).astype(float)

    in_view = is_visible(pieces.middles)
    # In imagery that has shifted, a known line may lie on the verge beside a path in plain view.
    fraction = proposed.locate(match, pieces.middles[matched])[0]
    start, end = proposed.xy[proposed.segments[match].T]
    in_view[matched[is_visible(start + (end - start) * fraction[:, None])]] = True
    view_m, lost_m = metres(in_view), metres(in_view & ~is_matched)
    is_lost = lost_m > view_m / 2
    is_told = (view_m >= thresholds.LEAST_VISIBLE * edges.length) & (tags.levels(edges) >= 0)
    # Nothing on the ground shows an unmarked crossing, so not seeing one says nothing.
    can_be_missed = (edges["kind"] != "crossing") | (tags.marked(edges) == 1)
    is_told &= ~is_lost | (can_be_missed & (lost_m >= thresholds.SHORTEST_LOST_M))
    along_m = np.where(is_told & ~is_lost & (metres(piece) > 0), metres(piece), np.nan)
    evidence = {
        name: metres(piece, proposed[name][segment]) / along_m
        for name in EVIDENCE
        if name in proposed.columns
    }
    seen = pandas.arrays.BooleanArray(~is_lost, ~is_told.to_numpy(bool))
    return known.with_columns(seen=seen, **evidence)
