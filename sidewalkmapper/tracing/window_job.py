"""The work of one window, which is the same in a thread and on a cluster."""

import io
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import shapely
import torch
from rasterio.features import shapes

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import VISIBLE
from sidewalkmapper.network.sight import packed
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.tracer import Tracer

HOLE_CELL_PX = 4
# Narrower than this, a hole is only the ragged edge of the imagery.
NARROWEST_HOLE_M = 2.0


class Traced(NamedTuple):
    """A window's proposals, which overlap its neighbours' a little, and what it could not see.

    `holes` is its part with no imagery, and `sight` its packed visible cells.
    """

    graph: Graph
    holes: Any
    sight: str

    def to_bytes(self) -> bytes:
        buffer, graph = io.BytesIO(), self.graph
        holes = np.frombuffer(self.holes.wkb, np.uint8)
        sight = np.frombuffer(self.sight.encode(), np.uint8)
        np.savez(buffer, graph.xy, graph.segments, holes, sight, **graph.columns)  # type: ignore[arg-type]
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Traced":
        arrays = dict(np.load(io.BytesIO(content)))
        xy, segments, holes, sight = (arrays.pop(f"arr_{at}") for at in range(4))
        graph = Graph(xy, segments, arrays)
        return cls(graph, shapely.from_wkb(holes.tobytes()), sight.tobytes().decode())


@dataclass(frozen=True)
class WindowJob:
    imagery: Imagery
    tracer: Tracer
    hints: Hints

    def __call__(self, window: Window) -> Traced:
        # One thread to a window: the sums, and so the map, are the same for any number of workers.
        torch.set_num_threads(1)
        grid, own = window.grid, window.own
        rgb, valid = self.imagery.read(grid)
        if not valid.any():
            return Traced(Graph.empty(), own, packed(np.zeros((1, 1), bool)))
        graph, evidence = self.tracer.propose(rgb, valid, self.hints.within(grid))
        reach = window.core.buffer(thresholds.OVERLAP_M, join_style="mitre")
        graph = graph.moved(grid.to_world(graph.xy)).clipped(window.area.intersection(reach))
        return Traced(graph, _holes(valid, grid, own), packed(evidence.maps[VISIBLE]))


def _holes(valid: Bools, grid: Grid, within: Any) -> Any:
    missing = ~valid[HOLE_CELL_PX // 2 :: HOLE_CELL_PX, HOLE_CELL_PX // 2 :: HOLE_CELL_PX]
    if not missing.any():
        return shapely.Polygon()
    to_world = replace(grid, pixel_m=grid.pixel_m * HOLE_CELL_PX).transform
    found = [
        shapely.geometry.shape(shape)
        for shape, _ in shapes(missing.view(np.uint8), missing, transform=to_world)
    ]
    holes = shapely.intersection(shapely.MultiPolygon(found).buffer(0), within)
    half_m = NARROWEST_HOLE_M / 2
    return (
        holes.buffer(-half_m, join_style="mitre")
        .buffer(half_m, join_style="mitre")
        .intersection(within)
    )
