"""Cuts an area into windows, on a grid that is fixed to the ground."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.geo.grid import Grid

WINDOW_M = 480.0
MARGIN_M = 20.0
# The encoder's stride, so that overlapping windows encode a pixel alike.
SNAP_PX = 32
PREFETCHED_WINDOWS = 6


@dataclass(frozen=True)
class Window:
    """`core` is the window's own square. `grid` is its part of the area, with a margin."""

    row: int
    column: int
    core: Any
    area: Any
    grid: Grid

    @property
    def own(self) -> Any:
        """The part of the area that belongs to this window and no other."""
        return self.area.intersection(self.core)


def plan_windows(area: Any, crs: str, pixel_m: float, shift_m: float = 0.0) -> list[Window]:
    """Row by row from the north. `shift_m` moves the grid, to measure what its place changes."""
    west, south, east, north = ((side - shift_m) / WINDOW_M for side in area.bounds)
    lefts = np.arange(math.floor(west), math.ceil(east))
    shapely.prepare(area)
    windows = []
    for row in range(math.ceil(north) - 1, math.floor(south) - 1, -1):
        x, y = lefts * WINDOW_M + shift_m, row * WINDOW_M + shift_m
        cores = shapely.box(x, y, x + WINDOW_M, y + WINDOW_M)
        touched = shapely.intersects(area, cores)
        for column, core in zip(lefts[touched].tolist(), cores[touched], strict=True):
            nearby = area.intersection(core.buffer(MARGIN_M, join_style="mitre"))
            if (own := nearby.intersection(core)).area > 0.01:
                reach = own.envelope.buffer(MARGIN_M, join_style="mitre").bounds
                windows.append(
                    Window(row, column, core, nearby, Grid.over(crs, reach, pixel_m, SNAP_PX))
                )
    return windows
