"""Decides, on the whole stitched network, which proposed lines stay and of what kind they are."""

import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import node_crossings
from sidewalkmapper.network.kinds import CROSSING, KINDS, MARKED
from sidewalkmapper.network.tidy import ChainTable, IsAnchored
from sidewalkmapper.network.ways import Ways


def prune(
    graph: Graph, is_at_rim: IsAnchored, vouched: Floats | None = None
) -> tuple[Graph, Graph]:
    """`graph` has a `confidence` and the chance of each kind. Gives what stays, and what goes.

    A line through a `vouched` place, where the user says a path is, is never too doubtful.
    """
    confidence = graph["confidence"]
    if vouched is not None and len(vouched):
        chain = graph.chains().of_segment
        near = graph.touching(vouched, within_m=thresholds.SPACING_M)[1]
        confidence = np.where(np.isin(chain, chain[near]), 1, confidence)
    links, link = _links(graph, confidence)
    stays = np.zeros(len(links.segments), bool)
    stays[_without_doubtful(links, is_at_rim)["link"]] = True
    stays = stays[link]
    del links, link, confidence
    undrawn = graph.without(*KINDS).keep(~stays)
    graph = graph.keep(stays)
    graph = tidy.merge_close_junctions(graph)
    graph = label_kinds(graph)
    within_m = np.full(len(graph.segments), thresholds.SIMPLIFY_M, np.float32)
    within_m[graph["kind"] == CROSSING] = thresholds.STRAIGHT_CROSSING_M
    graph = tidy.simplify(graph, "kind", within_m)
    return node_crossings(graph), undrawn


def _links(graph: Graph, confidence: Floats) -> tuple[Graph, Ints]:
    """A segment for each stretch that stays or goes whole, and the stretch of each segment."""
    lines = Graph(graph.xy, graph.segments, {"is_faint": confidence < thresholds.LEAST_TIP})
    chains = lines.chains(by="is_faint")
    link = chains.of_segment
    is_crossing = graph["crossing"] > 0.5
    is_unmarked = is_crossing & (graph.columns.get(MARKED, 1) < thresholds.MARKED)
    columns: dict[str, np.ndarray] = {
        "length_m": np.bincount(link, lines.lengths_m),
        "confidence": lines.mean_by(link, confidence).astype(np.float32),
        "crossing": lines.mean_by(link, is_crossing).astype(np.float32),
        "unmarked": lines.mean_by(link, is_unmarked).astype(np.float32),
        "link": np.arange(len(chains), dtype=np.int32),
    }
    return Graph(graph.xy, chains.ends, columns).keep(slice(None)), link


def at_least(graph: Graph, confidence: float) -> Graph:
    """Without the edges that are less confident."""
    if not confidence:
        return graph
    edge = graph.chains(by="kind").of_segment
    return graph.keep(graph.mean_by(edge, graph["confidence"])[edge] >= confidence)


def _without_doubtful(graph: Graph, is_at_rim: IsAnchored) -> Graph:
    # What is left joins up into longer lines, which are then judged again.
    for _ in range(2):
        table = ChainTable(graph)
        is_doubtful = (
            thresholds.SURE - table.confidence
        ) * table.length_m > thresholds.MOST_DOUBT_M
        graph = table.without(is_doubtful | _is_false_crossing(table, is_at_rim))
        del table
        graph = drop_weak_links(graph, thresholds.LEAST_SPARE_LINK, thresholds.DETOUR)
        graph = tidy.drop_stubs(_trim_tips(graph), is_at_rim, thresholds.LEAST_DEAD_END)
    piece = graph.component[graph.segments[:, 0]]
    scale = np.bincount(piece, graph.lengths_m) / thresholds.ISLAND_SCALE_M
    is_sure = graph.mean_by(piece, graph["confidence"]) >= thresholds.LEAST_ISLAND * np.exp(-scale)
    return graph.keep(is_sure[piece])


def _is_false_crossing(table: ChainTable, is_at_rim: IsAnchored) -> Bools:
    """A crossing must be surer if no paint shows it, and if it leads to no path."""
    graph = table.graph
    crossing, unmarked = (
        graph.mean_by(table.of_segment, graph[name]) > thresholds.CROSSING_SHARE
        for name in ("crossing", "unmarked")
    )
    least = np.select(
        [tidy.loose_tips(graph, is_at_rim)[table.ends].any(axis=1), unmarked],
        [thresholds.LEAST_LOOSE_CROSSING, thresholds.LEAST_UNMARKED_CROSSING],
        thresholds.LEAST_CROSSING,
    )
    return crossing & (table.confidence < least)


def _trim_tips(graph: Graph) -> Graph:
    """Shorten each dead end back to where it is confident."""
    faint = np.flatnonzero(graph["confidence"] < thresholds.LEAST_TIP)
    kept, degree = np.ones(len(graph.segments), bool), graph.degree.copy()
    while len(frayed := faint[kept[faint] & (degree[graph.segments[faint]] == 1).any(axis=1)]):
        kept[frayed] = False
        np.subtract.at(degree, graph.segments[frayed], 1)
    return graph.keep(kept)


def drop_weak_links(graph: Graph, below: float, detour: float) -> Graph:
    """Take out each chain less confident than `below`, unless it spares a long way round."""
    table = ChainTable(graph)
    ways = Ways(table.ends, table.length_m.copy(), len(graph.xy))
    weak = np.flatnonzero((table.confidence < below) & (graph.degree[table.ends] > 1).all(axis=1))
    for chain in weak[np.argsort(table.confidence[weak], kind="stable")]:
        (start, goal), length_m = table.ends[chain].tolist(), table.length_m[chain]
        ways.metres[chain] = np.inf
        if goal not in ways.reach(start, detour * (length_m + thresholds.SPUR_M)):
            ways.metres[chain] = length_m
    return table.without(np.isinf(ways.metres))


def label_kinds(graph: Graph) -> Graph:
    """Give each segment its likeliest kind, where a change along a line has a cost (Viterbi)."""
    chance = np.column_stack([graph[name] for name in KINDS])
    kind, chains = chance.argmax(axis=1).astype(np.int8), graph.chains()
    is_odd = kind != kind[chains.first_segments][chains.of_segment]
    for chain in np.unique(chains.of_segment[is_odd]):
        segments = chains.segments_of(chain)
        costs = -np.log(chance[segments].astype(float) + 0.02) * graph.lengths_m[segments, None]
        kind[segments] = _cheapest_labels(costs.tolist(), thresholds.KIND_SWITCH_M)
    return graph.having(kind=kind).without(*KINDS)


def _cheapest_labels(costs: list[list[float]], switch_cost: float) -> list[int]:
    totals, came_from = [0.0] * len(costs[0]), []
    for step_costs in costs:
        best = totals.index(min(totals))
        ceiling = totals[best] + switch_cost
        came_from.append([kind if total <= ceiling else best for kind, total in enumerate(totals)])
        totals = [
            min(total, ceiling) + cost for total, cost in zip(totals, step_costs, strict=True)
        ]
    labels = [totals.index(min(totals))]
    for choices in reversed(came_from[1:]):
        labels.append(choices[labels[-1]])
    return labels[::-1]
