"""Makes lines that touch on the ground share a vertex."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Ints
from sidewalkmapper.network.graph import Graph, lowest_in_group

ABSORB_SPACING_M = 1.0


def merge_pairs(graph: Graph, pairs: Ints) -> Graph:
    """Make each group of paired vertices into its lowest-numbered one."""
    return graph.merged(lowest_in_group(len(graph.xy), pairs))


def join_loose_ends(graph: Graph, within_m: float = 0.1) -> Graph:
    """Join vertices that nearly meet, and vertices that lie on another line's middle."""
    if not len(graph.segments):
        return graph
    graph = merge_pairs(graph, KDTree(graph.xy).query_pairs(within_m, output_type="ndarray"))
    points = shapely.points(graph.xy)
    vertex, segment = shapely.STRtree(graph.lines).query(points, "dwithin", within_m)
    foreign = (graph.segments[segment] != vertex[:, None]).all(axis=1)
    vertex, segment = vertex[foreign], segment[foreign]
    fraction = shapely.line_locate_point(graph.lines[segment], points[vertex], normalized=True)
    cuts = len(graph.xy) + np.arange(len(vertex))
    return merge_pairs(graph.split(segment, fraction), np.column_stack([vertex, cuts]))


def node_crossings(graph: Graph) -> Graph:
    """Put a shared vertex wherever two segments cross."""
    one, other = shapely.STRtree(graph.lines).query(graph.lines, "crosses")
    one, other = one[one < other], other[one < other]
    if not len(one):
        return graph
    segment = np.concatenate([one, other])
    points = np.tile(shapely.intersection(graph.lines[one], graph.lines[other]), 2)
    fraction = shapely.line_locate_point(graph.lines[segment], points, normalized=True)
    cuts = len(graph.xy) + np.arange(len(segment))
    return merge_pairs(graph.split(segment, fraction), cuts.reshape(2, -1).T).welded()


def absorb(base: Graph, extra: Graph, within_m: float) -> Graph:
    """Add `extra` to `base`. What runs along `base` is dropped, and the rest joined to it."""
    return Graph.stack(attach(base, extra, within_m)).welded()


def attach(base: Graph, extra: Graph, within_m: float) -> tuple[Graph, Graph]:
    """`base` with a vertex at each joint, and what is left of `extra`, which ends at them."""
    tree = shapely.STRtree(base.lines)
    is_close = np.zeros(len(extra.segments), bool)
    is_close[tree.query(extra.lines, "dwithin", within_m)[0]] = True
    close = extra.keep(is_close).densified(ABSORB_SPACING_M)
    extra = Graph.stack([extra.keep(~is_close), close]).welded()
    points = shapely.points(extra.xy)
    vertex, segment = tree.query_nearest(points, within_m, all_matches=False)
    onto = np.full(len(extra.xy), -1)
    onto[vertex] = segment
    kept = onto[extra.segments].min(axis=1) < 0
    # A dead end of `base` may stop just short of a line that `extra` links it to.
    tips = base.xy[base.degree == 1]
    is_at_tip = np.isfinite(KDTree(tips).query(extra.middles, distance_upper_bound=2 * within_m)[0])
    for index in np.flatnonzero(~kept & is_at_tip & (np.ptp(onto[extra.segments], axis=1) > 0)):
        one, other = sorted(
            base.segments[onto[extra.segments[index]]].tolist(),
            key=lambda ends: base.degree[ends].min(),
        )
        tip = one[base.degree[one].argmin()]
        kept[index] = (
            base.degree[tip] == 1
            and base.reach(tip, 3 * within_m).isdisjoint(other)
            and base.neighbours(tip)[0] not in other
        )
    is_needed = np.isin(vertex, extra.segments[kept])
    vertex, segment = vertex[is_needed], segment[is_needed]
    along_m, length_m = (
        shapely.line_locate_point(base.lines[segment], points[vertex]),
        base.lengths_m[segment],
    )
    is_at_vertex = np.minimum(along_m, length_m - along_m) < ABSORB_SPACING_M
    fraction = np.where(is_at_vertex, np.round(along_m / length_m), along_m / length_m)
    cut = base.split(segment[~is_at_vertex], fraction[~is_at_vertex])
    xy = extra.xy.copy()
    xy[vertex[~is_at_vertex]] = cut.xy[len(base.xy) :]
    xy[vertex[is_at_vertex]] = base.ends[segment[is_at_vertex], fraction[is_at_vertex].astype(int)]
    return cut, extra.moved(xy).keep(kept)


def close_gaps(graph: Graph, tips: Ints, within_m: float) -> Graph:
    """Link each dead end to a vertex of the nearest line that is not a short walk from it."""
    tip, segment = graph.nearest_foreign(tips, within_m, 3 * within_m)
    points = shapely.points(graph.xy[tip])
    along = shapely.line_locate_point(graph.lines[segment], points, normalized=True)
    ends = graph.ends[segment, np.rint(along).astype(int)]
    segment_at = np.zeros(len(graph.xy), np.int64)
    segment_at[graph.segments] = np.arange(len(graph.segments))[:, None]
    source = segment_at[tip]
    links = shapely.linestrings(np.stack([graph.xy[tip], ends], axis=1))
    return Graph.stack(
        [graph, Graph.from_lines(links, graph.kind[source], graph.confidence[source])]
    ).welded()
