"""Adds to a network that the user already has only what it lacks."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow
import shapely
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network import tidy
from sidewalkmapper.network.attributes import is_underground
from sidewalkmapper.network.graph import Graph, is_among
from sidewalkmapper.network.joining import attach, merge_pairs, node_crossings
from sidewalkmapper.network.table import NEW, Edges, Settled

SAME_PATH_M = 2.5
# A known line may be drawn this far to one side of the path in the imagery.
ALONGSIDE_M = 4.5
PARALLEL = 0.85
NEARBY_M = 20.0
SAME_JUNCTION_M = 1.5


class Existing:
    """`edges` are already cut at their own junctions."""

    def __init__(self, edges: Edges) -> None:
        self.edges, self.graph = edges, edges.graph_of_rows()
        # A tunnel neither meets nor doubles the paths above it.
        is_hidden = is_underground(edges)[self.graph.kind]
        self._index = shapely.STRtree(np.where(is_hidden, None, self.graph.lines))

    @property
    def dead_ends(self) -> Floats:
        return self.graph.xy[self.graph.degree == 1]

    def completed(self, traced: Iterable[Settled]) -> Iterator[Settled]:
        """The new edges, and at last the known ones, cut where a new one joins them."""
        joints: Floats = np.empty((0, 2))
        earlier = joints
        for edges, open_xy in traced:
            pins = np.concatenate([earlier, open_xy])
            graph, met = self._lacking(edges, pins)
            joints, earlier = np.concatenate([joints, met]), open_xy
            new = Edges.of(graph, np.concatenate([pins, met]))
            blanks = {
                name: pyarrow.nulls(len(new), values.type)
                for name, values in self.edges.fields.items()
            }
            yield Settled(_marked(new.with_fields(blanks), True), np.concatenate([open_xy, joints]))
        yield Settled(_marked(self._cut_at(joints), False))

    def _lacking(self, traced: Edges, pins: Floats) -> tuple[Graph, Floats]:
        """What is new among the traced edges, and where it meets the known ones."""
        graph = traced.graph()
        known = self.graph.keep(np.unique(self._index.query(graph.lines, "dwithin", NEARBY_M)[1]))
        if not known.length_m:
            return graph, np.empty((0, 2))
        known, graph = attach(known, graph, SAME_PATH_M)
        known = known.welded()
        graph = _with_close_joints_merged(graph.welded(), known)
        anchors = np.concatenate([pins, known.xy])
        graph = _without_doubles(graph, known, anchors)
        graph = tidy.drop_stubs(graph, lambda xy: is_among(xy, anchors), spared_xy=anchors)
        # An end that was moved onto one known line may have been drawn over another.
        both = node_crossings(
            Graph.stack([tidy.simplify(graph, anchors), known.of_kind(-1)]).welded()
        )
        known = both.keep(both.kind < 0)
        graph = _without_shortcuts(both.keep(both.kind >= 0), known)
        return graph, graph.xy[is_among(graph.xy, known.xy)]

    def _cut_at(self, joints: Floats) -> Edges:
        inner = joints[~is_among(joints, self.graph.xy)]
        segment = self._index.query_nearest(shapely.points(inner), all_matches=False)[1]
        fraction = shapely.line_locate_point(
            self.graph.lines[segment], shapely.points(inner), normalized=True
        )
        graph = self.graph.split(segment, fraction).moved(np.concatenate([self.graph.xy, inner]))
        pins = np.concatenate([joints, self.edges.end_xy])
        return self.edges.reshaped(Edges.of(graph.welded(), pins))


def _marked(edges: Edges, is_new: bool) -> Edges:
    return edges.with_fields({NEW: pyarrow.array(np.full(len(edges), is_new))})


def _with_close_joints_merged(graph: Graph, known: Graph) -> Graph:
    """A new line that crosses a known one meets it once, not once from each side."""
    joints = np.flatnonzero(is_among(graph.xy, known.xy))
    pairs = joints[KDTree(graph.xy[joints]).query_pairs(SAME_JUNCTION_M, output_type="ndarray")]
    return merge_pairs(graph, pairs[_are_one_junction(graph.xy[pairs], known)])


def _without_shortcuts(graph: Graph, known: Graph) -> Graph:
    """Take out the segments that only clip the corner of a known junction."""
    on_known = np.logical_and(*is_among(graph.xy, known.xy)[graph.segments].T)
    on_known[on_known] = _are_one_junction(graph.ends[on_known], known)
    return graph.keep(~on_known)


def _are_one_junction(pairs_xy: Floats, known: Graph) -> Bools:
    """Two close places on the known lines with no short way between them are a gap's sides."""
    pairs = KDTree(known.xy).query(pairs_xy)[1].tolist()
    return np.array([v in known.reach(u, 3 * SAME_JUNCTION_M) for u, v in pairs], bool)


def _without_doubles(graph: Graph, known: Graph, anchors: Floats) -> Graph:
    """Take out each chain that mostly runs beside a known line, and not on from its end."""
    graph = graph.densified(2.0)
    middles = shapely.points(graph.middles)
    ours, theirs = shapely.STRtree(known.lines).query(middles, "dwithin", ALONGSIDE_M)
    heading = known.headings[theirs]
    along_m = ((graph.middles[ours] - known.ends[theirs, 0]) * heading).sum(axis=1)
    is_beside: Bools = np.abs((graph.headings[ours] * heading).sum(axis=1)) > PARALLEL
    is_beside &= (along_m > -0.5) & (along_m < known.lengths_m[theirs] + 0.5)
    chain = graph.chains(pins=anchors).of_segment
    share = graph.mean_by(chain, np.isin(np.arange(len(chain)), ours[is_beside]))
    return graph.keep(share[chain] < 0.5)
