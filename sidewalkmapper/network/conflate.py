"""Adds to a network that the user already has only what it lacks."""

import numpy as np
import pandas
import shapely
from scipy.spatial import KDTree

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tags, tidy
from sidewalkmapper.network.alongside import is_alongside
from sidewalkmapper.network.graph import Graph, is_among
from sidewalkmapper.network.joining import attach, merge_pairs, node_crossings
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.noding import ROUNDING_M, node_lines

NEARBY_M = 20.0


def conflate(traced: Graph, known: Network) -> Network:
    """The known edges, cut where a new one joins them, and then the new ones."""
    level = tags.levels(known.edges)[known.graph["edge"]]
    is_near = np.zeros(len(level), bool)
    is_near[known.graph.touching(traced.ends, within_m=NEARBY_M)[1]] = True
    # A bridge is seen from above, but meets nothing beneath it. A tunnel is not even seen.
    raised = known.graph.keep(is_near & (level > 0))
    if len(raised.segments):
        traced = traced.densified(thresholds.SPACING_M)
        traced = traced.keep(~is_alongside(traced, raised, thresholds.ALONGSIDE_M))
    ground = Graph.stack([known.graph.keep(is_near & (level == 0)), _portals(known, level != 0)])
    new = Network.of(_lacking(traced, ground, _rejected(known)), known.crs).edges.assign(new=True)
    new.index += len(known.edges)
    bridge = new.pop("bridge") if "bridge" in new else None
    both = known.with_edges(pandas.concat([known.edges.assign(new=False), new]))
    if bridge is not None:
        both = both.filled("bridge", bridge.reindex(both.edges.index))
    settled = ~both.edges["new"].to_numpy(bool)
    return both.with_edges(node_lines(both.edges, cross=True, settled=settled))


def _portals(known: Network, is_off_ground: Bools) -> Graph:
    """A speck at each loose end of a bridge or a tunnel, where a new path may meet it."""
    graph = known.graph
    segment, end = np.nonzero(is_off_ground[:, None] & (graph.degree[graph.segments] == 1))
    tips = graph.ends[segment, end]
    inward = graph.headings[segment] * (1 - 2 * end[:, None]) * ROUNDING_M / 4
    return Graph.from_lines(shapely.linestrings(np.stack([tips, tips + inward], axis=1)), edge=-1)


def _rejected(known: Network) -> Graph:
    rejected = known.layers.get("rejected")
    return Graph.from_lines([] if rejected is None else rejected.geometry)


def _lacking(traced: Graph, known: Graph, rejected: Graph) -> Graph:
    if not len(known.segments) + len(rejected.segments):
        return traced
    known, graph = attach(known, traced, thresholds.SAME_PATH_M)
    known = known.welded()
    graph = _with_close_joints_merged(graph.welded(), known)
    # Take out what was rejected, and each chain that mostly runs beside it or a known line.
    graph = graph.densified(thresholds.SPACING_M)
    chain = graph.chains(pins=known.xy).of_segment
    is_old = is_alongside(graph, known, thresholds.ALONGSIDE_M)
    is_old |= is_alongside(graph, rejected, thresholds.ALONGSIDE_M)
    is_old[rejected.touching(graph.middles, within_m=thresholds.REJECTED_M)[0]] = True
    is_rejected = is_alongside(graph, rejected, thresholds.REJECTED_M)
    graph = graph.keep((graph.mean_by(chain, is_old)[chain] < 0.5) & ~is_rejected)
    graph = tidy.drop_stubs(graph, lambda xy: is_among(xy, known.xy), spared_xy=known.xy)
    graph = tidy.simplify(graph, "kind", pins=known.xy)
    # An end that was moved onto one known line may have been drawn over another.
    others = Graph.of(known.xy, known.segments, **dict.fromkeys(graph.columns, False), is_new=False)
    both = node_crossings(Graph.stack([others, graph.having(is_new=True)]).welded())
    is_new = both["is_new"] > 0
    graph, known = both.keep(is_new).without("is_new"), both.keep(~is_new)
    # Take out the segments that only clip the corner of a known junction.
    on_known = np.logical_and(*is_among(graph.xy, known.xy)[graph.segments].T)
    on_known[on_known] = _are_one_junction(graph.ends[on_known], known)
    return graph.keep(~on_known)


def _with_close_joints_merged(graph: Graph, known: Graph) -> Graph:
    """A new line that crosses a known one meets it once, not once from each side."""
    joints = np.flatnonzero(is_among(graph.xy, known.xy))
    close = KDTree(graph.xy[joints]).query_pairs(thresholds.SHORT_LINK_M, output_type="ndarray")
    return merge_pairs(graph, joints[close][_are_one_junction(graph.xy[joints[close]], known)])


def _are_one_junction(pairs_xy: Floats, known: Graph) -> Bools:
    """Two close places on the known lines with no short way between them are a gap's sides."""
    pairs, within_m = KDTree(known.xy).query(pairs_xy)[1].tolist(), 3 * thresholds.SHORT_LINK_M
    return np.array([v in known.ways.reach(u, within_m) for u, v in pairs], bool)
