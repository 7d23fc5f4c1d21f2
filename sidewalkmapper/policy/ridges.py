"""Lines as rasters: what the encoder is told of the roads, and what it should see of the paths."""

import cv2
import numpy as np

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.graph import Graph

SUBPIXEL_BITS = 4
ROAD_FADE_M = 6.0


def distances_m(lines: Graph, shape: tuple[int, ...], cell_m: float) -> Floats:
    """From each cell to the nearest line, up to 99 cells."""
    blank = np.ones(shape, np.uint8)
    ends = np.rint((lines.ends / cell_m - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(blank, list(ends), False, (0,), shift=SUBPIXEL_BITS)
    return np.minimum(cv2.distanceTransform(blank, cv2.DIST_L2, 5), 99) * cell_m


def road_channel(roads: Graph | None, shape: tuple[int, ...], pixel_m: float) -> Floats:
    """Zero where roads are not known. Where they are, ground far from one is below zero."""
    if roads is None:
        return np.zeros(shape, np.float32)
    away_m = distances_m(roads, tuple(-(-side // 4) for side in shape), 4 * pixel_m)
    channel = 3 * np.exp(-away_m / ROAD_FADE_M) - 0.5
    return channel.repeat(4, axis=0).repeat(4, axis=1)[: shape[0], : shape[1]]
