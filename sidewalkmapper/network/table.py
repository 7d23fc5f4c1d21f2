"""The finished network as compact columns: one row an edge, from node to node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network.graph import KINDS, Graph, place_keys


@dataclass(frozen=True)
class Edges:
    """`xy` holds the vertices of all edges one after another, `sizes` of them for each."""

    xy: Floats
    sizes: Ints
    kind: Ints
    confidence: Floats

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
    def join(cls, parts: Sequence["Edges"]) -> "Edges":
        parts = [*parts, cls.of(Graph.empty())]
        return cls(
            *(
                np.concatenate([getattr(part, name) for part in parts])
                for name in cls.__match_args__
            )
        )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def end_xy(self) -> Floats:
        return self.xy[np.column_stack([self.offsets[:-1], self.offsets[1:] - 1]).ravel()]

    @cached_property
    def topology(self) -> Graph:
        """The nodes as vertices, with one segment for each edge."""
        _, first, node = np.unique(place_keys(self.end_xy), return_index=True, return_inverse=True)
        return Graph.of(self.end_xy[first], node)

    @cached_property
    def lengths_m(self) -> Floats:
        walked = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(self.xy, axis=0).T))])
        return walked[self.offsets[1:] - 1] - walked[self.offsets[:-1]]

    @cached_property
    def component(self) -> Ints:
        """The connected piece of each edge, numbered from the longest."""
        piece = self.topology.component[self.topology.segments[:, 0]]
        return np.argsort(np.argsort(-np.bincount(piece, self.lengths_m), kind="stable"))[piece]

    def lines(self, rows: slice = slice(None)) -> Any:
        start, stop, _ = rows.indices(len(self))
        if start == stop:
            return np.empty(0, object)
        xy = self.xy[self.offsets[start] : self.offsets[stop]]
        return shapely.linestrings(xy, indices=np.repeat(np.arange(stop - start), self.sizes[rows]))

    def columns(self, rows: slice = slice(None)) -> dict[str, Any]:
        u, v = self.topology.segments[rows].T + 1
        return {
            "id": np.arange(*rows.indices(len(self))) + 1,
            "u": u,
            "v": v,
            "kind": np.array(KINDS)[self.kind[rows]],
            "length_m": self.lengths_m[rows].round(2),
            "confidence": self.confidence[rows].round(3),
            "component": self.component[rows] + 1,
        }

    def graph(self) -> Graph:
        return Graph.from_lines(self.lines(), self.kind, self.confidence)
