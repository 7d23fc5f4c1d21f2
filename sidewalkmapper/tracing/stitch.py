"""Joins the windows' proposals into one graph."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph, is_among, place_keys
from sidewalkmapper.network.joining import attach, node_crossings

# A line this far from the next row is out of reach of its stitching.
SETTLED_M = 30.0
ROWS_TOGETHER = 12


def stitch(traced: Iterable[tuple[Window, Graph]]) -> Graph:
    """`traced` comes row by row from the north, and is stitched while later rows are traced."""
    settled, pending = [], Graph.empty()
    is_pinned: list[Bools] = []
    pins: Floats = np.empty((0, 2))
    for _, in_row in groupby(traced, key=lambda pair: pair[0].row):
        row = list(in_row)
        # Windows of the same parity do not touch, so each half of a row goes in at once.
        for parity in (0, 1):
            half = Graph.stack([graph for window, graph in row if window.column % 2 == parity])
            pending = Graph.stack(attach(pending, half, thresholds.OVERLAP_M)).welded()
        pending = tidy.drop_doubles(node_crossings(pending), pins)
        stays = (pending.ends[..., 1] < row[0][0].core.bounds[1] + SETTLED_M).any(axis=1)
        done, pending = pending.keep(~stays), pending.keep(stays)
        settled.append(done)
        # The system takes back large arrays once they are freed, and not many small ones.
        if len(is_pinned) % ROWS_TOGETHER == ROWS_TOGETHER - 1:
            settled[-ROWS_TOGETHER:] = [Graph.stack(settled[-ROWS_TOGETHER:])]
        is_pinned.append(is_among(done.xy, np.concatenate([pins, pending.xy])))
        pins = pending.xy[is_among(pending.xy, np.concatenate([pins, done.xy]))]
    # Only the vertices that parts share are welded: to sort them all takes a gigabyte more.
    shared = np.flatnonzero(np.concatenate([*is_pinned, is_among(pending.xy, pins)]))
    graph, into = (
        Graph.stack([*settled, pending]),
        np.arange(sum(len(g.xy) for g in [*settled, pending]), dtype=np.int32),
    )
    _, first, group = np.unique(place_keys(graph.xy[shared]), True, True)
    into[shared] = shared[first[group]]
    return replace(graph, segments=into[graph.segments])
