"""A labelled place on the ground, whichever layout it was stored in."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
from rasterio.features import geometry_mask

from sidewalkmapper.datasets.scene import Scene, labels
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import join_loose_ends

LARGEST_SCENE_M = 1024


@dataclass(frozen=True)
class Site:
    """`paths`, `area` and `cells` are in `crs`, which is in metres. The labels hold in `area`."""

    name: str
    imagery: Imagery
    crs: str
    paths: Graph
    area: Any
    cells: Any
    roads: Graph = field(default_factory=Graph.empty)
    notes: tuple[str, ...] = ()

    def scenes(self, pixel_m: float) -> list[Scene]:
        """The site as arrays to train on, in pieces of bounded size."""
        west, south, east, north = self.area.bounds
        across, down = (math.ceil(side / LARGEST_SCENE_M) for side in (east - west, north - south))
        xs, ys = (
            np.linspace(west, east, across + 1).tolist(),
            np.linspace(south, north, down + 1).tolist(),
        )
        joined = replace(self, paths=join_loose_ends(self.paths))
        grids = [
            Grid.over(self.crs, (xs[i], ys[j], xs[i + 1], ys[j + 1]), pixel_m, snap_px=4)
            for j in range(down)
            for i in range(across)
        ]
        scenes = [joined.scene_on(grid) for grid in grids if self.area.intersects(grid.box)]
        return [scene for scene in scenes if scene.valid[::8, ::8].any()]

    def check_labels_are_on_imagery(self, outline: Any) -> None:
        labelled = shapely.multilinestrings(self.paths.lines) if self.paths.length_m else self.area
        if not (outline.intersects(labelled) and self.area.intersects(labelled)):
            raise SidewalkMapperError(
                f"The labels of {self.name} lie off its imagery or outside its area. "
                "Check that the files belong together, and that each has the right CRS."
            )

    def scene_on(self, grid: Grid) -> Scene:
        rgb, valid = self.imagery.read(grid)
        labelled = geometry_mask([self.area], grid.shape, grid.transform, invert=True)
        paths = self.paths.clipped(self.area.intersection(grid.box))
        paths = labels(paths.moved(grid.to_local(paths.xy)))
        roads = self.roads.moved(grid.to_local(self.roads.xy)) if self.roads.length_m else None
        return Scene(self.name, rgb, valid & labelled, grid.pixel_m, paths, roads=roads)
