"""Makes lines that touch on the ground share a vertex."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.graph import Graph, best_of_each, lowest_in_group

ABSORB_SPACING_M = 1.0


def merge_pairs(graph: Graph, pairs: Ints) -> Graph:
    """Make each group of paired vertices into its lowest-numbered one."""
    return graph.merged(lowest_in_group(len(graph.xy), pairs))


def contacts(graph: Graph, vertices: Ints, within_m: float) -> tuple[Ints, Ints, Floats, Floats]:
    """Each vertex with each near segment that is not its own, the fraction there, and the gap."""
    at, segment = graph.touching(graph.xy[vertices], within_m=within_m)
    others = (graph.segments[segment] != vertices[at, None]).all(axis=1)
    vertex, segment = vertices[at[others]], segment[others]
    return vertex, segment, *graph.locate(segment, graph.xy[vertex])


def nearest_foreign(
    graph: Graph,
    tips: Ints,
    within_m: float,
    walk_m: float,
    may_meet: Callable[[Ints, Ints, Floats], Bools] | None = None,
) -> tuple[Ints, Ints, Floats]:
    """The tips near a segment that is over `walk_m` away on foot, the nearest, and where on it."""
    tip, segment, fraction, gap_m = contacts(graph, tips, within_m)
    allowed = np.flatnonzero(may_meet(tip, segment, fraction) if may_meet else tip >= 0)
    trail = lru_cache(1)(lambda at: graph.ways.reach(at, walk_m))
    pairs = zip(tip[allowed].tolist(), *graph.segments[segment[allowed]].T.tolist(), strict=True)
    wanted = allowed[np.array([trail(at).isdisjoint(ends) for at, *ends in pairs], bool)]
    nearest = wanted[best_of_each(tip[wanted], gap_m[wanted])]
    return tip[nearest], segment[nearest], fraction[nearest]


def crossings(graph: Graph) -> tuple[Ints, Floats]:
    """The two segments of each pair that cross with no vertex there, and the fraction of each."""
    # GEOS is exact and slow, so it is asked only about the pairs that arithmetic cannot rule out.
    pairs = np.concatenate(
        [_may_cross(graph, some) for some in graph.near_pairs(graph.xy, graph.segments)], axis=1
    )
    pairs = pairs[:, shapely.crosses(*shapely.linestrings(graph.xy[graph.segments[pairs]]))]
    return pairs, _meeting(graph, pairs).clip(0, 1)


def _may_cross(graph: Graph, pairs: Ints) -> Ints:
    pairs = pairs[:, pairs[0] < pairs[1]]
    one, other = graph.xy[graph.segments[pairs]] @ [1, 1j]
    pairs = pairs[:, (one[:, :, None] != other[:, None]).all(axis=(1, 2))]
    return pairs[:, (np.abs(_meeting(graph, pairs) - 0.5) < 0.501).all(axis=0)]


def _meeting(graph: Graph, pairs: Ints) -> Floats:
    """The fraction along each of two segments at which their lines meet."""
    (start, end), (other_start, other_end) = (graph.xy[graph.segments[pairs]] @ [1, 1j]).mT
    step, other, apart = end - start, other_end - other_start, (other_start - start).conj()
    with np.errstate(all="ignore"):
        return np.stack([(apart * other).imag, (apart * step).imag]) / (step.conj() * other).imag


def node_crossings(graph: Graph) -> Graph:
    """Put a shared vertex wherever two segments cross."""
    pairs, fractions = crossings(graph)
    if not pairs.size:
        return graph
    cuts = len(graph.xy) + np.arange(pairs.size).reshape(2, -1)
    return merge_pairs(graph.split(pairs.ravel(), fractions.ravel()), cuts.T).welded()


def join_loose_ends(graph: Graph, within_m: float = 0.1) -> Graph:
    """Join vertices that nearly meet, and vertices that lie on another line's middle."""
    graph = merge_pairs(graph, KDTree(graph.xy).query_pairs(within_m, output_type="ndarray"))
    vertex, segment, fraction, _ = contacts(graph, np.arange(len(graph.xy)), within_m)
    cuts = len(graph.xy) + np.arange(len(vertex))
    return merge_pairs(graph.split(segment, fraction), np.column_stack([vertex, cuts]))


def attach(base: Graph, extra: Graph, within_m: float) -> tuple[Graph, Graph]:
    """`base` with a vertex at each joint, and what of `extra` is not along it, ending at them."""
    is_close = np.zeros(len(extra.segments), bool)
    is_close[base.touching(extra.ends, within_m=within_m)[0]] = True
    close = extra.keep(is_close).densified(ABSORB_SPACING_M)
    extra = Graph.stack([extra.keep(~is_close), close]).welded()
    vertex, segment = base.touching(extra.xy, within_m=within_m)
    fraction, gap_m = base.locate(segment, extra.xy[vertex])
    nearest = best_of_each(vertex, gap_m)
    onto = np.full(len(extra.xy), -1)
    onto[vertex[nearest]] = segment[nearest]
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
            and base.ways.reach(tip, 3 * within_m).isdisjoint(other)
            and base.ways.neighbours(tip)[0] not in other
        )
    needed = nearest[np.isin(vertex[nearest], extra.segments[kept])]
    vertex, segment, fraction = vertex[needed], segment[needed], fraction[needed]
    inner = np.minimum(fraction, 1 - fraction) * base.lengths_m[segment] >= ABSORB_SPACING_M
    cut, xy = base.split(segment[inner], fraction[inner]), extra.xy.copy()
    xy[vertex] = base.xy[base.nearer_end(segment, fraction)]
    xy[vertex[inner]] = cut.xy[len(base.xy) :]
    return cut, extra.moved(xy).keep(kept)


def link(graph: Graph, tips: Ints, others: Ints) -> Graph:
    """Add a segment from each dead end to another vertex, with the values of the dead end's own."""
    own = graph.ways.link_at(tips)
    links = Graph(graph.xy, np.column_stack([tips, others]), graph.values_at(own))
    return Graph.stack([graph, links]).welded()


def close_gaps(graph: Graph, tips: Ints, within_m: float) -> Graph:
    """Link each dead end to a vertex of the nearest line that is not a short walk from it."""
    tip, segment, fraction = nearest_foreign(graph, tips, within_m, 3 * within_m)
    return link(graph, tip, graph.nearer_end(segment, fraction))
