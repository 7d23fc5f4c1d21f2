"""Edges as compact columns: one row an edge, from node to node."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import shapely

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network.graph import Graph, place_keys

Fields = dict[str, pyarrow.Array]
NEW = "new"


@dataclass(frozen=True)
class Edges:
    """`xy` holds the vertices of all edges one after another, `sizes` of them for each."""

    xy: Floats
    sizes: Ints
    kind: Ints
    confidence: Floats
    fields: Fields = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph, pins: Floats | None = None) -> "Edges":
        chains = graph.chains(by_kind=True, pins=pins)
        confidence = graph.mean_by(chains.of_segment, graph.confidence)
        return cls(
            graph.xy[chains.vertices],
            chains.sizes + 1,
            graph.kind[chains.first_segments],
            confidence,
        )

    @classmethod
    def from_lines(cls, lines: Any, kind: Ints, confidence: Floats, fields: Fields) -> "Edges":
        sizes = shapely.get_num_coordinates(lines)
        return cls(shapely.get_coordinates(lines), sizes, kind, confidence, fields)

    def __len__(self) -> int:
        return len(self.sizes)

    def with_fields(self, fields: Fields) -> "Edges":
        return replace(self, fields=self.fields | fields)

    def reshaped(self, pieces: "Edges") -> "Edges":
        """Pieces whose `kind` is a row of these edges, each with the values of that row."""
        rows = pieces.kind
        fields = {name: values.take(rows) for name, values in self.fields.items()}
        return Edges(pieces.xy, pieces.sizes, self.kind[rows], self.confidence[rows], fields)

    @property
    def is_new(self) -> Bools:
        """False only for edges that are marked as coming from an existing network."""
        marks = self.fields.get(NEW)
        if marks is None or marks.type != pyarrow.bool_():
            return np.ones(len(self), bool)
        return marks.fill_null(True).to_numpy(zero_copy_only=False)

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def end_xy(self) -> Floats:
        return self.xy[np.column_stack([self.offsets[:-1], self.offsets[1:] - 1]).ravel()]

    @cached_property
    def topology(self) -> Graph:
        """The nodes as vertices, in the order met, with one segment for each edge."""
        _, first, node = np.unique(place_keys(self.end_xy), return_index=True, return_inverse=True)
        return Graph.of(self.end_xy[np.sort(first)], first.argsort().argsort()[node])

    @cached_property
    def lengths_m(self) -> Floats:
        walked = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(self.xy, axis=0).T))])
        return walked[self.offsets[1:] - 1] - walked[self.offsets[:-1]]

    @cached_property
    def middles(self) -> Floats:
        halfway = shapely.line_interpolate_point(self.lines(), 0.5, normalized=True)
        return shapely.get_coordinates(halfway)

    def lines(self) -> Any:
        if not len(self):
            return np.empty(0, object)
        return shapely.linestrings(self.xy, indices=np.repeat(np.arange(len(self)), self.sizes))

    def graph(self) -> Graph:
        return Graph.from_lines(self.lines(), self.kind, self.confidence)

    def graph_of_rows(self) -> Graph:
        """A graph whose `kind` is the row that each segment comes from."""
        return Graph.from_lines(self.lines(), np.arange(len(self)), self.confidence)


class Settled(NamedTuple):
    """Edges that will not change, and the places where later ones may still meet them."""

    edges: Edges
    open_xy: Floats = np.empty((0, 2))


def joined(settled: Iterable[Settled]) -> Graph:
    return Graph.stack([edges.graph() for edges, _ in settled]).welded()
