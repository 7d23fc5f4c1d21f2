"""TravSim: whether each cell can be crossed between the same pairs of its sides."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import shapely

from sidewalkmapper.network.graph import Graph

ON_SIDE_M = 1e-5


class CellScore(NamedTuple):
    """Linked pairs of sides, and the predicted network's mean degree centrality if it has one."""

    both: int
    only_predicted: int
    only_true: int
    centrality: float | None


def score_cells(predicted: Graph, truth: Graph, cells: Any) -> list[CellScore]:
    trees = [shapely.STRtree(graph.lines) for graph in (predicted, truth)]
    scores = []
    for cell in shapely.get_parts(cells):
        ours, true = (
            graph.keep(tree.query(cell)).clipped(cell)
            for graph, tree in zip((predicted, truth), trees, strict=True)
        )
        our_pairs, true_pairs = linked_sides(ours, cell), linked_sides(true, cell)
        centrality = ours.degree.mean() / (len(ours.xy) - 1) if len(ours.xy) else None
        counts = map(len, (our_pairs & true_pairs, our_pairs - true_pairs, true_pairs - our_pairs))
        scores.append(CellScore(*counts, centrality=centrality))  # type: ignore[misc]
    return scores


def linked_sides(graph: Graph, cell: Any) -> set[tuple[int, int]]:
    """`graph` is already clipped to the cell."""
    corners = shapely.get_coordinates(cell.exterior)
    sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
    touches = shapely.distance(shapely.points(graph.xy)[:, None], sides) < ON_SIDE_M
    on_border = touches.any(axis=1)
    if not on_border.any():
        return set()
    side, piece = touches.argmax(axis=1)[on_border], graph.component[on_border]
    return {
        pair for one in set(piece) for pair in combinations(sorted(side[piece == one].tolist()), 2)
    }
