"""The work of one window, which is the same in a thread and on a cluster."""

import io
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import shapely
import torch
from rasterio.features import shapes

from sidewalkmapper.arrays import Bools
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.tracing.known import Known
from sidewalkmapper.tracing.stitch import OVERLAP_M
from sidewalkmapper.tracing.tracer import Tracer
from sidewalkmapper.tracing.visibility import visible_cells

HOLE_CELL_PX = 4
# Narrower than this, a hole is only the ragged edge of the imagery.
NARROWEST_HOLE_M = 2.0


class Traced(NamedTuple):
    """A window's network, which overlaps its neighbours' a little, and its part with no imagery.

    `visible` says where the ground can be seen. It is worked out only where there are roads.
    """

    graph: Graph
    holes: Any
    visible: Bools = np.zeros((1, 1), bool)

    def to_bytes(self) -> bytes:
        buffer, graph = io.BytesIO(), self.graph
        holes = np.frombuffer(self.holes.wkb, np.uint8)
        np.savez(
            buffer, graph.xy, graph.segments, graph.kind, graph.confidence, holes, self.visible
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Traced":
        *graph, holes, visible = np.load(io.BytesIO(content)).values()
        return cls(Graph.of(*graph), shapely.from_wkb(holes.tobytes()), visible)


@dataclass(frozen=True)
class WindowJob:
    imagery: Imagery
    tracer: Tracer
    known: Known

    def __call__(self, window: Window) -> Traced:
        # One thread to a window: the sums, and so the map, are the same for any number of workers.
        torch.set_num_threads(1)
        grid, own = window.grid, window.own
        rgb, valid = self.imagery.read(grid)
        if not valid.any():
            return Traced(Graph.empty(), own)
        local = self.known.within(grid)
        graph = tidy.simplify(self.tracer.trace(rgb, valid, local))
        reach = window.area.intersection(window.core.buffer(OVERLAP_M, join_style="mitre"))
        graph = graph.moved(grid.to_world(graph.xy)).clipped(reach)
        traced = Traced(graph, _holes(valid, grid, own))
        return traced._replace(visible=visible_cells(rgb, valid)) if local.has_roads else traced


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
