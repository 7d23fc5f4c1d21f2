"""Every score of one network against the truth, kept as sums so that sites can be pooled."""

from collections import Counter
from typing import Any

from sidewalkmapper.datasets.scene import labels
from sidewalkmapper.evaluation.overlap import buffered_areas, near
from sidewalkmapper.evaluation.routes import routed_trips
from sidewalkmapper.evaluation.travsim import score_cells
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING

BUFFERS_M = {"iou": 1.0, "iou_2m": 2.0, "iou_4m": 4.0}
Scores = dict[str, float | None]
Tally = Counter[str]


def tally(predicted: Graph, truth: Graph, cells: Any = (), *, quick: bool = False) -> Tally:
    """Both networks are in metres and clipped to the labelled area. Tallies add up with `+`."""
    sums: Any = Counter()

    def count(name: str, part: Any, whole: Any) -> None:
        sums[name] += float(part)
        sums[f"{name}/"] += float(whole)

    for name, buffer_m in list(BUFFERS_M.items())[: 1 if quick else None]:
        count(name, *buffered_areas(predicted, truth, buffer_m))
    pieces, matched, true_kind = near(labels(predicted), truth)
    crossing = pieces["kind"] == CROSSING
    count("precision", pieces.lengths_m @ matched, pieces.length_m)
    count("kinds", pieces.lengths_m @ (true_kind == pieces["kind"]), pieces.lengths_m @ matched)
    count(
        "crossing_precision", pieces.lengths_m @ (matched & crossing), pieces.lengths_m @ crossing
    )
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
    names += ["routes", "kinds", "crossing_precision"]
    found = {name: sums[name] / sums[f"{name}/"] if sums[f"{name}/"] else None for name in names}
    precision, recall = found["precision"] or 0.0, found["recall"] or 0.0
    has_lines = sums["precision/"] or sums["recall/"]
    f1 = 2 * precision * recall / (precision + recall or 1) if has_lines else None
    return found | {"f1": f1, "km": sums["precision/"] / 1000, "true_km": sums["recall/"] / 1000}
