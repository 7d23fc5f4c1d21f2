"""Seeds and roads that the user brings, cut to each window."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.imagery.grid import Grid
from sidewalkmapper.network.graph import Graph


@dataclass(frozen=True)
class Known:
    seeds: Floats = field(default_factory=lambda: np.empty((0, 2)))
    roads: Graph = field(default_factory=Graph.empty)

    def within(self, grid: Grid) -> tuple[Floats, Graph | None]:
        """In the grid's own metres. Where there is no road at all, the roads may just not reach."""
        seeds = self.seeds[shapely.contains_xy(grid.box, *self.seeds.T)]
        roads = self.roads.keep(np.sort(self._road_index.query(grid.box)))
        return grid.to_local(seeds), roads.moved(
            grid.to_local(roads.xy)
        ) if roads.length_m else None

    @cached_property
    def _road_index(self) -> shapely.STRtree:
        return shapely.STRtree(self.roads.lines)

    def to_bytes(self) -> bytes:
        return self.seeds.tobytes() + self.roads.ends.tobytes() + self.roads.kind.tobytes()
