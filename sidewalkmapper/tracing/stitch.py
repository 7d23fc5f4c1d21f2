"""Joins the windows' networks, a row at a time, and hands over each edge once it is final."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph, is_among
from sidewalkmapper.network.joining import absorb, node_crossings
from sidewalkmapper.network.table import Edges, Settled

OVERLAP_M = 2.0
SAME_PATH_M = 2.0
# An edge this far from the next row is out of reach of its stitching.
SETTLED_M = 30.0
# Where a short branch ends at a seam, the next window had a better view and saw no more of it.
SEAM_SPUR_M = 20.0


def stitch(
    traced: Iterable[tuple[Window, Graph]], min_confidence: float = 0.0
) -> Iterator[Settled]:
    """`traced` comes row by row from the north."""
    pending = Graph.empty()
    pins: Floats = np.empty((0, 2))
    for _, in_row in groupby(traced, key=lambda pair: pair[0].row):
        row = list(in_row)
        # Windows of the same parity do not touch, so each half of a row goes in at once.
        for parity in (0, 1):
            half = [graph for window, graph in row if window.column % 2 == parity]
            pending = absorb(pending, Graph.stack(half), SAME_PATH_M)
        pending = _tidy_seams(pending, [window for window, _ in row], pins)
        settled_north_of = row[0][0].core.bounds[1] + SETTLED_M
        chain = pending.chains(by_kind=True, pins=pins).of_segment
        stays = np.isin(chain, chain[(pending.ends[..., 1] < settled_north_of).any(axis=1)])
        settled, pending = pending.keep(~stays), pending.keep(stays)
        # Where a settled edge meets a pending one there is a node, whatever becomes of the latter.
        pins = np.concatenate([pins, _shared(settled.xy, pending.xy)])
        edges, pins = _edges(settled, pins, min_confidence), _shared(pins, pending.xy)
        yield Settled(edges, pins)
    yield Settled(_edges(pending, pins, min_confidence))


def _tidy_seams(graph: Graph, row: list[Window], pins: Floats) -> Graph:
    seams = shapely.STRtree([window.core.boundary for window in row])
    next_row = row[0].core.bounds[1] + 2 * OVERLAP_M

    def leads_on(xy: Floats) -> Bools:
        """Towards the next row, or into an edge that is already settled."""
        return (xy[:, 1] < next_row) | is_among(xy, pins)

    def is_anchored(xy: Floats) -> Bools:
        on_seam = seams.query(shapely.points(xy), "dwithin", OVERLAP_M + 0.1)[0]
        return ~np.isin(np.arange(len(xy)), on_seam) | leads_on(xy)

    graph = tidy.drop_doubles(node_crossings(graph))
    spared_xy = graph.xy[leads_on(graph.xy)]
    return tidy.drop_stubs(graph, is_anchored, spared_xy=spared_xy, spur_m=SEAM_SPUR_M)


def _shared(xy: Floats, other: Floats) -> Floats:
    return xy[is_among(xy, other)]


def _edges(graph: Graph, pins: Floats, min_confidence: float) -> Edges:
    graph = tidy.simplify(graph, pins)
    graph = graph.keep(graph.confidence >= min_confidence)
    return Edges.of(graph, pins)
