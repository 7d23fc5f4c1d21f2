"""What the user already knows of the ground, cut to each window."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.roads import road_graph

if TYPE_CHECKING:
    from sidewalkmapper.geo.grid import Grid
    from sidewalkmapper.network.network import Network


@dataclass(frozen=True)
class Hints:
    """There is a path at each seed. At each dead end of an existing network, there may be one."""

    seeds: Floats = field(default_factory=lambda: np.empty((0, 2)))
    roads: Graph = field(default_factory=Graph.empty)
    dead_ends: Floats = field(default_factory=lambda: np.empty((0, 2)))

    @classmethod
    def of(cls, seeds: Floats | None, roads: Any, known: "Network | None") -> "Hints":
        nowhere = np.empty((0, 2))
        return cls(
            nowhere if seeds is None else seeds,
            Graph.empty() if roads is None else road_graph(roads),
            known.graph.xy[known.graph.degree == 1] if known else nowhere,
        )

    def within(self, grid: "Grid") -> "Hints":
        """In the grid's own metres."""
        seeds, dead_ends = (
            grid.to_local(xy[shapely.contains_xy(grid.box, *xy.T)])
            for xy in (self.seeds, self.dead_ends)
        )
        roads = self.roads.keep(np.sort(self._road_index.query(grid.box)))
        return Hints(seeds, roads.moved(grid.to_local(roads.xy)), dead_ends)

    @cached_property
    def _road_index(self) -> shapely.STRtree:
        return shapely.STRtree(self.roads.lines)

    def to_bytes(self) -> bytes:
        return b"|".join(xy.tobytes() for xy in (self.seeds, self.roads.ends, self.dead_ends))
