"""A network of any size: its parts wait on disk, and only what joins them stays in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.cache import cache_folder, cache_part
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.network.graph import KINDS, groups, is_among, place_keys
from sidewalkmapper.network.table import Edges, Settled


class Nodes(NamedTuple):
    id: Ints
    xy: Floats
    degree: Ints
    piece: Ints

    def keep(self, wanted: Bools) -> "Nodes":
        return Nodes(self.id[wanted], self.xy[wanted], self.degree[wanted], self.piece[wanted])


NO_NODES = Nodes(np.empty(0, int), np.empty((0, 2)), np.empty(0, int), np.empty(0, int))


@dataclass(frozen=True)
class Part:
    """Edges with their ids, node ids and components, and the nodes that no later part meets."""

    edges: Edges
    id: Ints
    ends: Ints
    component: Ints
    nodes: Nodes
    open_xy: Floats


class Network:
    """Ids count from 1, and components are numbered from the longest."""

    def __init__(self, settled: Iterable[Settled]) -> None:
        # In the cache, because the system's temporary folder may be held in memory.
        self._file = tempfile.TemporaryFile(dir=cache_part("work"))  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._offsets: list[int] = []
        self._open = NO_NODES
        self._links: list[Ints] = []
        self._piece_m: list[float] = []
        self.edge_count = self.node_count = 0
        self.kind_m, self.existing_m = np.zeros(len(KINDS)), 0.0
        for edges, open_xy in settled:
            self._add(edges, open_xy)
        assert not len(self._open.id), "the last part leaves no node open"
        component = groups(len(self._piece_m), np.concatenate(self._links))
        metres = np.bincount(component, self._piece_m)
        order = np.argsort(-metres, kind="stable")
        self.component_m, self._component = metres[order], order.argsort()[component] + 1

    @classmethod
    def of(cls, edges: Edges) -> "Network":
        return cls([Settled(edges)])

    def parts(self) -> Iterator[Part]:
        for offset in self._offsets:
            self._file.seek(offset)
            part: Part = pickle.load(self._file)
            yield replace(part, component=self._component[part.component])

    def _add(self, edges: Edges, open_xy: Floats) -> None:
        graph, waiting = edges.topology, self._open
        _, here, there = np.intersect1d(
            place_keys(graph.xy), place_keys(waiting.xy), assume_unique=True, return_indices=True
        )
        is_new = ~np.isin(np.arange(len(graph.xy)), here)
        piece = graph.component + len(self._piece_m)
        met = Nodes(self.node_count + np.cumsum(is_new), graph.xy, graph.degree.copy(), piece)
        met.id[here] = waiting.id[there]
        met.degree[here] += waiting.degree[there]
        unmet = waiting.keep(~np.isin(np.arange(len(waiting.id)), there))
        nodes = Nodes._make(map(np.concatenate, zip(unmet, met, strict=True)))
        stays = is_among(nodes.xy, open_xy)
        part = Part(
            replace(edges),
            self.edge_count + 1 + np.arange(len(edges)),
            met.id[graph.segments],
            piece[graph.segments[:, 0]],
            nodes.keep(~stays),
            nodes.xy[stays],
        )
        self._offsets.append(self._file.tell())
        try:
            pickle.dump(part, self._file)
            self._file.flush()
        except OSError as error:
            raise SidewalkMapperError(
                f"Cannot write in {cache_folder()}: {error.strerror}. Check the disk's free "
                "space, and run again."
            ) from None
        self._open = nodes.keep(stays)
        self._links.append(np.column_stack([piece[here], waiting.piece[there]]))
        self._piece_m += np.bincount(part.component - len(self._piece_m), edges.lengths_m).tolist()
        self.edge_count += len(edges)
        self.node_count += int(is_new.sum())
        self.kind_m += np.bincount(edges.kind, edges.lengths_m, len(KINDS))
        self.existing_m += float(edges.lengths_m @ ~edges.is_new)


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing fails again on the write that has already been reported.
    with suppress(OSError):
        file.close()
