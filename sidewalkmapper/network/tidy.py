"""Takes out what a map reader would call a blemish: doubled lines, stubs, specks and zigzags."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import shapely

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network.graph import Graph, best_of_each, is_among, project_on
from sidewalkmapper.network.joining import merge_pairs

IsAnchored = Callable[[Floats], Bools]


CHAINS_AT_ONCE = 20_000


class ChainTable:
    """A graph's chains, with the figures by which they are judged."""

    def __init__(self, graph: Graph, pins: Floats | None = None) -> None:
        self.graph, self.chains = graph, graph.chains(pins=pins)
        self.of_segment, self.ends = self.chains.of_segment, self.chains.ends
        self.length_m = np.bincount(self.of_segment, graph.lengths_m).astype(float)
        self.confidence = graph.mean_by(self.of_segment, graph["confidence"])

    def without(self, dropped: Bools) -> Graph:
        return self.graph.keep(~dropped[self.of_segment])


def drop_doubles(graph: Graph, pins: Floats | None = None) -> Graph:
    """Open each sliver of a loop by taking out its least confident long side."""
    while True:
        table = ChainTable(graph, pins)
        lines = graph.chain_lines(table.chains)
        faces = shapely.get_parts(shapely.polygonize(lines))
        slivers = faces[2 * shapely.area(faces) < thresholds.THIN_LOOP_M * shapely.length(faces)]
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
    short = (table.length_m < thresholds.SHORT_LINK_M) & (graph.degree[table.ends] > 2).all(axis=1)
    merging = short[table.of_segment]
    middles = graph.xy[table.ends[table.of_segment[merging]]].mean(axis=1)
    del table
    xy = graph.xy.copy()
    xy[graph.segments[merging]] = middles[:, None]
    return merge_pairs(graph.moved(xy), graph.segments[merging])


def loose_tips(graph: Graph, is_anchored: IsAnchored) -> Bools:
    """The vertices at which a line ends in sight."""
    is_loose = graph.degree == 1
    is_loose[is_loose] = ~is_anchored(graph.xy[is_loose])
    return is_loose


def drop_stubs(
    graph: Graph,
    is_anchored: IsAnchored,
    least_confidence: float = 0.0,
    spared_xy: Floats | None = None,
) -> Graph:
    """Take out short or doubtful dead ends, and specks.

    An anchored end leads out of sight. A piece through a spared place is part of a larger one.
    """
    spared = np.empty((0, 2)) if spared_xy is None else spared_xy
    while True:
        table = ChainTable(graph)
        is_tip, is_loose = graph.degree == 1, loose_tips(graph, is_anchored)
        piece = graph.component[table.ends[:, 0]]
        dropped = np.bincount(piece, table.length_m)[piece] < thresholds.SPUR_M
        dropped &= ~np.isin(piece, graph.component[is_among(graph.xy, spared)])
        dropped |= is_tip[table.ends].any(axis=1) & (table.confidence < least_confidence)
        stubs = np.flatnonzero(
            is_loose[table.ends].any(axis=1) & (table.length_m < thresholds.SPUR_M)
        )
        # Of a forked tip only the shorter prong goes. The other is then the end of a long line.
        roots = np.where(is_tip[table.ends[stubs, 0]], table.ends[stubs, 1], table.ends[stubs, 0])
        dropped[stubs[best_of_each(roots, table.length_m[stubs])]] = True
        if not dropped.any():
            return graph
        graph = table.without(dropped)
        del table


def simplify(
    graph: Graph, by: str, within_m: Floats | None = None, pins: Floats | None = None
) -> Graph:
    """Keep the vertices that give each chain its shape (Douglas-Peucker), and pool the columns.

    `within_m` is by segment. Unlike shapely's, this knows which segments became which.
    """
    chains = graph.chains(by=by, pins=pins)
    is_tail = np.ones(len(chains.vertices), bool)
    is_tail[np.cumsum(chains.sizes + 1) - 1] = False
    allowed_m = np.full(len(is_tail), thresholds.SIMPLIFY_M, np.float32)
    if within_m is not None:
        allowed_m[is_tail] = within_m[chains.segments]
    is_kept = ~is_tail | ~np.roll(is_tail, 1)
    firsts = chains.starts + np.arange(len(chains))
    for start, end in pairwise([*firsts[::CHAINS_AT_ONCE], len(is_tail)]):
        _keep_bends(graph.xy[chains.vertices[start:end]], allowed_m[start:end], is_kept[start:end])
    group = np.empty(len(graph.segments), np.int32)
    group[chains.segments] = np.cumsum(is_kept[is_tail], dtype=np.int32) - 1
    vertices, begins = chains.vertices[is_kept], is_tail[is_kept][:-1]
    pairs = np.column_stack([vertices[:-1][begins], vertices[1:][begins]])
    simple = Graph(graph.xy, pairs, graph.pooled(group))
    del chains, firsts, allowed_m, group, vertices
    return simple.keep(simple.distinct_segments())


def _keep_bends(xy: Floats, allowed_m: Floats, is_kept: Bools) -> None:
    undecided = np.flatnonzero(~is_kept)
    while len(undecided):
        kept = np.flatnonzero(is_kept)
        span = np.searchsorted(kept, undecided)
        off_m = project_on(xy[undecided], xy[kept[span - 1]], xy[kept[span]])[1]
        starts = np.flatnonzero(np.diff(span, prepend=-1))
        worst_m = np.repeat(np.maximum.reduceat(off_m, starts), np.diff(starts, append=len(span)))
        is_bent = worst_m > allowed_m[undecided]
        is_kept[undecided[is_bent & (off_m == worst_m)]] = True
        undecided = undecided[is_bent & (off_m < worst_m)]
