"""Scores of what an inventory holds: crossings one by one, widths, and the places to review."""

from collections.abc import Iterator

import numpy as np

from sidewalkmapper.arrays import Bools, Floats, mask_of
from sidewalkmapper.network.graph import Graph, project_on
from sidewalkmapper.network.kinds import CROSSING

Count = tuple[str, float, float]
"""A score's name, and the part and the whole whose ratio it is."""

SHORTEST_CROSSING_M = 4.0
SAME_CROSSING_M, SAME_CROSSING_SHARE = 2.5, 0.6
STRAIGHT_M = 1.0
WRONG_BY_M, SHORTEST_WRONG_M = 3.0, 10.0
FLAGGED_M = 10.0


class Crossings:
    """Each edge of that kind that is long enough, in short pieces."""

    def __init__(self, graph: Graph) -> None:
        chain = graph.chains(by="kind").of_segment
        is_long = np.bincount(chain, graph.lengths_m)[chain] >= SHORTEST_CROSSING_M
        wanted = is_long & (graph["kind"] == CROSSING)
        pieces = graph.keep(wanted).having(edge=np.unique(chain[wanted], return_inverse=True)[1])
        self.pieces = pieces.densified(0.5)
        self.marked = self.pieces.mean_by(self.pieces["edge"], self.pieces["marked"])

    def matches(self, other: "Crossings", among: Bools | None = None) -> Bools:
        theirs = other.pieces if among is None else other.pieces.keep(among[other.pieces["edge"]])
        is_near = _is_near(self.pieces.middles, theirs, SAME_CROSSING_M)
        return self.pieces.mean_by(self.pieces["edge"], is_near) >= SAME_CROSSING_SHARE

    def is_straight(self) -> Bools:
        chains, xy = self.pieces.chains(by="edge"), self.pieces.xy
        start, end = xy[chains.ends[chains.of_segment].T]
        is_bent = project_on(self.pieces.middles, start, end)[1] > STRAIGHT_M
        return self.pieces.mean_by(self.pieces["edge"], is_bent) == 0


def crossing_counts(predicted: Graph, truth: Graph) -> Iterator[Count]:
    """Where the labels do not say whether a crossing is marked, ours is neither right nor wrong."""
    ours, true = Crossings(predicted), Crossings(truth)
    yield "crossings_right", ours.matches(true).sum(), len(ours.marked)
    yield "crossings_found", true.matches(ours).sum(), len(true.marked)
    yield "crossings_straight", ours.is_straight().sum(), len(ours.marked)
    if np.isnan(true.marked).all():
        return
    we_say, they_say = ours.marked >= 0.5, true.marked >= 0.5
    is_right = ours.matches(true, they_say)
    is_judged = we_say & (is_right | ~ours.matches(true, np.isnan(true.marked)))
    yield "marked_right", (is_judged & is_right).sum(), is_judged.sum()
    yield "marked_found", (they_say & true.matches(ours, we_say)).sum(), they_say.sum()


def width_counts(pieces: Graph, true_m: Floats) -> Iterator[Count]:
    """`true_m` is the width of the true line at each piece. The constant is the site's best."""
    length_m = pieces.lengths_m * (pieces["kind"] != CROSSING)
    yield "width_given", length_m @ (pieces["width_m"] > 0), length_m.sum()
    both = (pieces["width_m"] > 0) & (true_m > 0) & (length_m > 0)
    if both.any():
        length_m, true_m = length_m[both], true_m[both]
        best_m = np.quantile(true_m, 0.5, weights=length_m, method="inverted_cdf")
        yield "width_error_m", length_m @ np.abs(pieces["width_m"][both] - true_m), length_m.sum()
        yield "constant_error_m", length_m @ np.abs(best_m - true_m), length_m.sum()


def review_counts(predicted: Graph, truth: Graph, places: Floats) -> Iterator[Count]:
    wrong = wrong_stretches(predicted, truth)
    place, piece = wrong.touching(places, within_m=FLAGGED_M)
    stretch = wrong.component[wrong.segments[:, 0]]
    yield "review_found", len(np.unique(stretch[piece])), len(np.unique(stretch))
    yield "review_right", len(np.unique(place)), len(places)


def wrong_stretches(predicted: Graph, truth: Graph) -> Graph:
    """Each connected piece of it is a stretch that was invented or missed."""
    parts = []
    for one, other in ((predicted, truth), (truth, predicted)):
        pieces = Graph(one.xy, one.segments, {}).densified(1.0)
        parts.append(pieces.keep(~_is_near(pieces.middles, other, WRONG_BY_M)))
    wrong = Graph.stack(parts)
    stretch = wrong.component[wrong.segments[:, 0]]
    return wrong.keep(np.bincount(stretch, wrong.lengths_m)[stretch] > SHORTEST_WRONG_M)


def _is_near(xy: Floats, lines: Graph, within_m: float) -> Bools:
    return mask_of(lines.touching(xy, within_m=within_m)[0], len(xy))
