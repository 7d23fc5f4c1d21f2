"""Takes out what a map reader would call a blemish: doubled lines, stubs, specks and zigzags."""

import heapq
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network.graph import Graph, is_among
from sidewalkmapper.network.joining import merge_pairs, node_crossings

IsAnchored = Callable[[Floats], Bools]

THIN_LOOP_M = 2.0
SHORT_LINK_M = 1.5
SPUR_M = 5.0
ISLAND_M = 15.0
SIMPLIFY_M = 0.2


class ChainTable:
    """A graph's chains, with the figures by which they are judged."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.chains = graph, graph.chains()
        self.of_segment, self.ends = self.chains.of_segment, self.chains.ends
        self.length_m = np.bincount(self.of_segment, graph.lengths_m)
        self.confidence = graph.mean_by(self.of_segment, graph.confidence)

    def without(self, dropped: Bools) -> Graph:
        return self.graph.keep(~dropped[self.of_segment])


def drop_doubles(graph: Graph) -> Graph:
    """Open each sliver of a loop by taking out its least confident long side."""
    while True:
        table = ChainTable(graph)
        lines = graph.chain_lines(table.chains)
        faces = shapely.get_parts(shapely.polygonize(lines))
        slivers = faces[2 * shapely.area(faces) < THIN_LOOP_M * shapely.length(faces)]
        face, chain = shapely.STRtree(lines).query(shapely.boundary(slivers), "covers")
        dropped = np.zeros(len(lines), bool)
        for sides in np.split(chain, np.flatnonzero(np.diff(face)) + 1) if len(face) else ():
            if not dropped[sides].any():
                long = sides[table.length_m[sides] >= 0.6 * table.length_m[sides].max()]
                dropped[long[table.confidence[long].argmin()]] = True
        if not dropped.any():
            return graph
        graph = table.without(dropped)


def merge_close_junctions(graph: Graph) -> Graph:
    """Two forks a stride apart are one crossroads."""
    table = ChainTable(graph)
    short = (table.length_m < SHORT_LINK_M) & (graph.degree[table.ends] > 2).all(axis=1)
    xy = graph.xy.copy()
    merging = short[table.of_segment]
    middles = graph.xy[table.ends].mean(axis=1)
    xy[graph.segments[merging]] = middles[table.of_segment[merging], None]
    return merge_pairs(graph.moved(xy), graph.segments[merging])


def drop_stubs(
    graph: Graph,
    is_anchored: IsAnchored,
    least_confidence: float = 0.0,
    spared_xy: Floats | None = None,
    spur_m: float = SPUR_M,
) -> Graph:
    """Take out short or doubtful dead ends, and specks.

    An anchored end leads out of sight. A piece through a spared place is part of a larger one.
    """
    spared = np.empty((0, 2)) if spared_xy is None else spared_xy
    while True:
        table = ChainTable(graph)
        is_tip = graph.degree == 1
        is_loose = is_tip.copy()
        is_loose[is_tip] = ~is_anchored(graph.xy[is_tip])
        piece = graph.component[table.ends[:, 0]]
        is_open = np.isin(piece, graph.component[is_tip & ~is_loose])
        piece_m = np.bincount(piece, table.length_m)[piece]
        dropped = piece_m < np.where(is_open, SPUR_M, ISLAND_M)
        dropped &= ~np.isin(piece, graph.component[is_among(graph.xy, spared)])
        dropped |= is_tip[table.ends].any(axis=1) & (table.confidence < least_confidence)
        stubs = np.flatnonzero(is_loose[table.ends].any(axis=1) & (table.length_m < spur_m))
        # Of a forked tip only the shorter prong goes. The other is then the end of a long line.
        stubs = stubs[np.argsort(table.length_m[stubs], kind="stable")]
        roots = np.where(is_tip[table.ends[stubs, 0]], table.ends[stubs, 1], table.ends[stubs, 0])
        dropped[stubs[np.unique(roots, return_index=True)[1]]] = True
        if not dropped.any():
            return graph
        graph = table.without(dropped)


def trim_tips(graph: Graph, below: float) -> Graph:
    """Shorten each dead end back to where it is as confident as `below`."""
    kept, degree = np.ones(len(graph.segments), bool), graph.degree
    while (
        frayed := kept & (degree[graph.segments] == 1).any(axis=1) & (graph.confidence < below)
    ).any():
        kept &= ~frayed
        degree = degree - np.bincount(graph.segments[frayed].ravel(), minlength=len(degree))
    return graph.keep(kept)


def drop_weak_links(graph: Graph, below: float, detour: float) -> Graph:
    """Take out each chain less confident than `below`, unless it spares a long way round."""
    table = ChainTable(graph)
    roads: dict[int, list[tuple[int, int, float]]] = {}
    for index, ((u, v), metres) in enumerate(
        zip(table.ends.tolist(), table.length_m.tolist(), strict=True)
    ):
        roads.setdefault(u, []).append((v, index, metres))
        roads.setdefault(v, []).append((u, index, metres))
    dropped = np.zeros(len(table.chains), bool)
    weak = np.flatnonzero(table.confidence < below)
    for index in weak[np.argsort(table.confidence[weak], kind="stable")]:
        dropped[index] = True
        (start, goal), limit_m = table.ends[index].tolist(), detour * (table.length_m[index] + 5)
        queue, seen = [(0.0, start)], set()
        while queue and goal not in seen:
            walked_m, vertex = heapq.heappop(queue)
            if vertex not in seen:
                seen.add(vertex)
                for other, chain, metres in roads[vertex]:
                    if not dropped[chain] and walked_m + metres < limit_m:
                        heapq.heappush(queue, (walked_m + metres, other))
        dropped[index] = goal in seen
    return table.without(dropped)


def simplify(graph: Graph, pins: Floats | None = None) -> Graph:
    """Keep only the vertices that give each edge its shape, and one confidence for each edge."""
    chains = graph.chains(by_kind=True, pins=pins)
    confidence = graph.mean_by(chains.of_segment, graph.confidence)
    lines = shapely.simplify(graph.chain_lines(chains), SIMPLIFY_M)
    kinds = graph.kind[chains.first_segments]
    return node_crossings(Graph.from_lines(lines, kinds, confidence))


def label_kinds(graph: Graph, chance: Floats, switch_cost_m: float = 3.0) -> Graph:
    """Give each segment its likeliest kind, where a change along a line has a cost (Viterbi)."""
    costs = -np.log(chance + 0.02) * graph.lengths_m[:, None]
    kind, chains = chance.argmax(axis=1), graph.chains()
    is_odd = kind != kind[chains.first_segments][chains.of_segment]
    for chain in np.unique(chains.of_segment[is_odd]):
        segments = chains.segments_of(chain)
        kind[segments] = _cheapest_labels(costs[segments].tolist(), switch_cost_m)
    return replace(graph, kind=kind)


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
