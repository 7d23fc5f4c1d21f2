"""Turns walkers' steps into a map: centred on the paths, smooth, judged and labelled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import CROSSING, Graph
from sidewalkmapper.network.joining import close_gaps, node_crossings
from sidewalkmapper.tracing import road_prior

SPACING_M = 2.0
ACROSS_M = np.linspace(-1.5, 1.5, 7)
CENTRING_ROUNDS = 3
EDGE_PROBES_M = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.5
LEAST_ANYWHERE = 0.12
LEAST_DEAD_END = 0.35
LEAST_SPARE_LINK = 0.35
LEAST_CROSSING = 0.4
LEAST_TIP = 0.25
LEAST_ISLAND, ISLAND_SCALE_M = 0.6, 300.0
DETOUR = 3.0
GAP_M = 5.0


@dataclass(frozen=True)
class Evidence:
    """What the encoder saw in one window: heat every 2 pixels, and kinds every 4."""

    heat: Floats
    kind: Floats
    valid: Bools
    pixel_m: float

    def heat_at(self, xy: Floats) -> Floats:
        cells = np.moveaxis(xy[..., ::-1], -1, 0) / (2 * self.pixel_m) - 0.5
        return map_coordinates(self.heat, cells, order=1, mode="nearest")

    def kind_at(self, xy: Floats) -> Floats:
        column, row = (xy / (4 * self.pixel_m)).astype(int).T
        return self.kind[row, column]

    def is_at_edge(self, xy: Floats) -> Bools:
        places = np.floor((xy[:, None] + EDGE_PROBES_M) / self.pixel_m).astype(int)
        inside = np.clip(places, 0, np.array(self.valid.shape[::-1]) - 1)
        seen = self.valid[inside[..., 1], inside[..., 0]] & (inside == places).all(axis=2)
        return ~seen.all(axis=1)


def finish(walked: Graph, evidence: Evidence, vouched: Floats, roads: Graph | None = None) -> Graph:
    """A line through a `vouched` place, where the user says a path is, is never too doubtful."""
    if not len(walked.segments):
        return walked
    graph = _centred(walked.densified(SPACING_M), evidence)
    graph = node_crossings(close_gaps(graph, _loose_tips(graph, evidence), GAP_M))
    graph = tidy.drop_doubles(_judged(graph, evidence, vouched))
    graph = _without_doubtful(road_prior.off_motorways(graph, roads) if roads else graph, evidence)
    if roads:
        graph = road_prior.bridge_gaps(
            graph, _loose_tips(graph, evidence), roads, evidence.is_at_edge
        )
    graph = _judged(tidy.merge_close_junctions(graph), evidence, vouched[:0])
    chance = evidence.kind_at(graph.middles)
    if roads:
        chance = chance * road_prior.kind_odds(graph, roads)
        chance /= chance.sum(axis=1, keepdims=True)
    return tidy.label_kinds(graph, chance)


def _loose_tips(graph: Graph, evidence: Evidence) -> Ints:
    tips = np.flatnonzero(graph.degree == 1)
    return tips[~evidence.is_at_edge(graph.xy[tips])]


def _judged(graph: Graph, evidence: Evidence, vouched: Floats) -> Graph:
    confidence = evidence.heat_at(graph.middles)
    if len(vouched):
        chain = graph.chains().of_segment
        is_near = np.isfinite(
            KDTree(vouched).query(graph.middles, distance_upper_bound=SPACING_M)[0]
        )
        confidence[np.isin(chain, chain[is_near])] = 1.0
    return replace(graph, confidence=confidence)


def _without_doubtful(graph: Graph, evidence: Evidence) -> Graph:
    """The less a line connects, and the more harm it would do if false, the surer it must be."""
    table = tidy.ChainTable(graph)
    is_crossing = evidence.kind_at(graph.middles)[:, CROSSING] > 0.5
    crossing_share = graph.mean_by(table.of_segment, is_crossing)
    least = np.where(crossing_share > 0.4, LEAST_CROSSING, LEAST_ANYWHERE)
    graph = tidy.drop_weak_links(table.without(table.confidence < least), LEAST_SPARE_LINK, DETOUR)
    graph = tidy.drop_stubs(tidy.trim_tips(graph, LEAST_TIP), evidence.is_at_edge, LEAST_DEAD_END)
    piece = graph.component[graph.segments[:, 0]]
    least = LEAST_ISLAND * np.exp(-np.bincount(piece, graph.lengths_m) / ISLAND_SCALE_M)
    return graph.keep((graph.mean_by(piece, graph.confidence) >= least)[piece])


def _centred(graph: Graph, evidence: Evidence) -> Graph:
    """Slide each vertex sideways to the ridge of the heat. Where there is none, only smooth."""
    middle = np.flatnonzero(graph.degree == 2)
    rows = graph.both_ways
    sides = rows.indices[rows.indptr[middle, None] + [0, 1]]
    xy = graph.xy.copy()
    for _ in range(CENTRING_ROUNDS):
        along = xy[sides[:, 1]] - xy[sides[:, 0]]
        normal = along[:, ::-1] * [1, -1] / (np.hypot(*along.T)[:, None] + 1e-9)
        weight = evidence.heat_at(xy[middle, None] + normal[:, None] * ACROSS_M[:, None]) ** 2
        moved = xy.copy()
        moved[middle] += normal * (weight @ ACROSS_M / (weight.sum(axis=1) + 0.1))[:, None]
        moved[middle] = 0.5 * moved[middle] + 0.5 * moved[sides].mean(axis=1)
        xy = np.where(evidence.is_at_edge(moved)[:, None], xy, moved)
    return graph.moved(xy)
