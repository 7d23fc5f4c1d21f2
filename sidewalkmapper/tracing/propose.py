"""Turns walkers' steps into proposals: centred on the paths, with what was seen along them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph, across
from sidewalkmapper.network.joining import close_gaps, node_crossings
from sidewalkmapper.network.kinds import KINDS, LOG_WIDTH, MARKED, WIDTH_ERROR
from sidewalkmapper.policy.fast import View
from sidewalkmapper.tracing.side_links import with_side_links

ACROSS = np.linspace(-1, 1, 7)
EDGE_PROBES_M = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.5


@dataclass(frozen=True)
class Evidence:
    """What was seen in one window. Each of `maps` becomes a column, and has any size of cell."""

    heat: Floats
    maps: dict[str, np.ndarray]
    valid: Bools
    pixel_m: float

    @classmethod
    def of(
        cls, view: View, image: int, valid: Bools, pixel_m: float, **others: Bools
    ) -> "Evidence":
        maps = dict(zip(KINDS, view.kind[image].permute(2, 0, 1).cpu().numpy(), strict=True))
        if view.measures is not None:
            logit, log_width, log_error = view.measures[image].cpu()
            maps[MARKED], maps[LOG_WIDTH] = logit.sigmoid().numpy(), log_width.numpy()
            maps[WIDTH_ERROR] = log_error.exp().numpy()
        return cls(view.heat[image].cpu().numpy(), maps | others, valid, pixel_m)

    def heat_at(self, xy: Floats) -> Floats:
        cells = np.moveaxis(xy[..., ::-1], -1, 0) / (2 * self.pixel_m) - 0.5
        return map_coordinates(self.heat, cells, order=1, mode="nearest")

    def at(self, xy: Floats) -> dict[str, Floats]:
        share = (xy[:, ::-1] / self.pixel_m / self.valid.shape).clip(0, 1 - 1e-9)
        return {
            name: cells[tuple((share * cells.shape).astype(int).T)].astype(np.float16)
            for name, cells in self.maps.items()
        }

    def is_at_edge(self, xy: Floats) -> Bools:
        places = np.floor((xy[:, None] + EDGE_PROBES_M) / self.pixel_m).astype(int)
        inside = np.clip(places, 0, np.array(self.valid.shape[::-1]) - 1)
        seen = self.valid[inside[..., 1], inside[..., 0]] & (inside == places).all(axis=2)
        return ~seen.all(axis=1)


def propose(walked: Graph, evidence: Evidence) -> Graph:
    """Nothing is left out for being faint: that is decided once the windows are stitched."""
    if not len(walked.segments):
        return walked
    graph = _centred(walked.densified(thresholds.SPACING_M), evidence)
    tips = np.flatnonzero(graph.degree == 1)
    graph = close_gaps(graph, tips[~evidence.is_at_edge(graph.xy[tips])], thresholds.GAP_M)
    graph = node_crossings(with_side_links(graph, evidence.heat_at))
    graph = graph.having(confidence=evidence.heat_at(graph.middles), **evidence.at(graph.middles))
    graph = tidy.drop_doubles(graph)
    # Pruning cuts a line only at a vertex, so one stays wherever its kind or its strength changes.
    kind = np.argmax([graph[name] for name in KINDS], axis=0)
    stretch = 2 * kind + (graph["confidence"] < thresholds.LEAST_TIP)
    return tidy.simplify(graph.having(stretch=stretch), "stretch").without("stretch")


def _centred(graph: Graph, evidence: Evidence) -> Graph:
    """Slide each vertex sideways to the ridge of the heat. Where there is none, only smooth."""
    middle, across_m = np.flatnonzero(graph.degree == 2), ACROSS * thresholds.CENTRING_M
    xy, sides = graph.xy.copy(), graph.ways.both_sides(middle)
    for _ in range(thresholds.CENTRING_ROUNDS):
        normal = across(xy[sides])
        weight = evidence.heat_at(xy[middle, None] + normal[:, None] * across_m[:, None]) ** 2
        moved = xy.copy()
        moved[middle] += normal * (weight @ across_m / (weight.sum(axis=1) + 0.1))[:, None]
        moved[middle] = 0.5 * moved[middle] + 0.5 * moved[sides].mean(axis=1)
        xy = np.where(evidence.is_at_edge(moved)[:, None], xy, moved)
    return graph.moved(xy)
