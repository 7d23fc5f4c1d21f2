"""Turns walkers' steps into a map: centred on the paths, smooth, judged and labelled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import CROSSING, Graph
from sidewalkmapper.network.joining import node_crossings

SPACING_M = 2.0
ACROSS_M = np.linspace(-1.5, 1.5, 7)
CENTRING_ROUNDS = 3
EDGE_PROBES_M = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.5
LEAST_ANYWHERE = 0.12
LEAST_DEAD_END = 0.35
LEAST_SPARE_LINK = 0.35
LEAST_CROSSING = 0.3
DETOUR = 3.0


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


def finish(walked: Graph, evidence: Evidence, vouched: Floats) -> Graph:
    """A line through a `vouched` place, where the user says a path is, is never too doubtful."""
    if not len(walked.segments):
        return walked
    graph = node_crossings(_centred(walked.densified(SPACING_M), evidence))
    table, heat = tidy.ChainTable(graph), evidence.heat_at(graph.ends.mean(axis=1))
    near = KDTree(vouched).query(graph.ends.mean(axis=1), distance_upper_bound=SPACING_M)[0]
    is_vouched = np.isin(table.of_segment, table.of_segment[np.isfinite(near)])
    graph = tidy.drop_doubles(replace(graph, confidence=np.where(is_vouched, 1.0, heat)))
    crossing = evidence.kind_at(graph.ends.mean(axis=1))[:, CROSSING]
    table = tidy.ChainTable(graph)
    least = graph.mean_by(
        table.of_segment, np.where(crossing > 0.5, LEAST_CROSSING, LEAST_ANYWHERE)
    )
    graph = table.without(table.confidence < least)
    graph = tidy.drop_weak_links(graph, np.full(len(graph.segments), LEAST_SPARE_LINK), DETOUR)
    graph = tidy.drop_stubs(graph, evidence.is_at_edge, LEAST_DEAD_END)
    graph = tidy.merge_close_junctions(graph)
    middles = graph.ends.mean(axis=1)
    graph = replace(graph, confidence=evidence.heat_at(middles))
    return tidy.label_kinds(graph, evidence.kind_at(middles))


def _centred(graph: Graph, evidence: Evidence) -> Graph:
    """Slide each vertex sideways to the ridge of the heat. Where there is none, only smooth."""
    middle = np.flatnonzero(graph.degree == 2)
    sides = np.array(
        [[other for other, _ in graph.links[vertex]] for vertex in middle], int
    ).reshape(-1, 2)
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
