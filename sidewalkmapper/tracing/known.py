"""What the user already knows of the ground, cut to each window."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.graph import Graph

if TYPE_CHECKING:
    from sidewalkmapper.geo.grid import Grid


@dataclass(frozen=True)
class Known:
    """There is a path at each seed. At each dead end of an existing network, there may be one."""

    seeds: Floats = field(default_factory=lambda: np.empty((0, 2)))
    roads: Graph = field(default_factory=Graph.empty)
    dead_ends: Floats = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def has_roads(self) -> bool:
        return bool(len(self.roads.segments))

    def within(self, grid: "Grid") -> "Known":
        """In the grid's own metres."""
        seeds, dead_ends = (
            grid.to_local(xy[shapely.contains_xy(grid.box, *xy.T)])
            for xy in (self.seeds, self.dead_ends)
        )
        roads = self.roads.keep(np.sort(self._road_index.query(grid.box)))
        return Known(seeds, roads.moved(grid.to_local(roads.xy)), dead_ends)

    @cached_property
    def _road_index(self) -> shapely.STRtree:
        return shapely.STRtree(self.roads.lines)

    def to_bytes(self) -> bytes:
        arrays = self.seeds, self.roads.ends, self.roads.kind, self.dead_ends
        return b"|".join(array.tobytes() for array in arrays)
