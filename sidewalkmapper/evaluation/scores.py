"""Every score of one network against the truth, kept as sums so that sites can be pooled."""

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from sidewalkmapper.datasets.scene import labels
from sidewalkmapper.evaluation.inventory import crossing_counts, review_counts, width_counts
from sidewalkmapper.evaluation.overlap import buffered_areas, near
from sidewalkmapper.evaluation.routes import routed_trips
from sidewalkmapper.evaluation.travsim import score_cells
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING

BUFFERS_M = {"iou": 1.0, "iou_2m": 2.0, "iou_4m": 4.0}
INVENTORY = (
    "crossings_right", "crossings_found", "crossings_straight", "marked_right", "marked_found",
    "width_given", "width_error_m", "constant_error_m", "review_found", "review_right",
)  # fmt: skip
Scores = dict[str, float | None]
Tally = Counter[str]


def tally(
    predicted: Graph, truth: Graph, cells: Any = (), places: Any = None, *, quick: bool = False
) -> Tally:
    """Both networks, and the places to review, are in metres and within the labelled area.

    Tallies add up with `+`.
    """
    sums: Any = Counter()
    predicted, truth = labels(predicted), labels(truth)

    def count(name: str, part: Any, whole: Any) -> None:
        sums[name] += float(part)
        sums[f"{name}/"] += float(whole)

    for name, buffer_m in list(BUFFERS_M.items())[: 1 if quick else None]:
        count(name, *buffered_areas(predicted, truth, buffer_m))
    pieces, matched, segment = near(predicted, truth)
    true_kind, true_width_m = np.full((2, len(matched)), np.nan)
    true_kind[matched], true_width_m[matched] = truth["kind"][segment], truth["width_m"][segment]
    crossing = pieces["kind"] == CROSSING
    count("precision", pieces.lengths_m @ matched, pieces.length_m)
    count("kinds", pieces.lengths_m @ (true_kind == pieces["kind"]), pieces.lengths_m @ matched)
    count(
        "crossing_precision", pieces.lengths_m @ (matched & crossing), pieces.lengths_m @ crossing
    )
    for one in chain(
        width_counts(pieces, true_width_m),
        crossing_counts(predicted, truth),
        () if places is None else review_counts(predicted, truth, places),
    ):
        count(*one)
    pieces, matched, _ = near(truth, predicted)
    count("recall", pieces.lengths_m @ matched, pieces.length_m)
    count("routes", *routed_trips(predicted, truth))
    for both, only_predicted, only_true, centrality in (
        score_cells(predicted, truth, cells) if len(cells) else ()
    ):
        if pairs := both + only_predicted + only_true:
            count("travsim", both / pairs, 1)
            for name, linked in (("tp", both), ("fp", only_predicted), ("fn", only_true)):
                count(name, linked, 1)
        if centrality is not None:
            count("avg_degree", centrality, 1)
    return sums


def scores(sums: Tally) -> Scores:
    """A score is None where it has nothing to measure, such as recall with no true path."""
    names = [*BUFFERS_M, "travsim", "tp", "fp", "fn", "avg_degree", "precision", "recall"]
    names += ["routes", "kinds", "crossing_precision", *INVENTORY]
    found = {name: sums[name] / sums[f"{name}/"] if sums[f"{name}/"] else None for name in names}
    precision, recall = found["precision"] or 0.0, found["recall"] or 0.0
    has_lines = sums["precision/"] or sums["recall/"]
    f1 = 2 * precision * recall / (precision + recall or 1) if has_lines else None
    return found | {"f1": f1, "km": sums["precision/"] / 1000, "true_km": sums["recall/"] / 1000}
