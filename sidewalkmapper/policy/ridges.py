"""Lines as rasters: what the encoder is told of the roads, and what it should see of the paths."""

import cv2
import numpy as np

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.graph import Graph

SUBPIXEL_BITS = 4


def distances_m(lines: Graph, shape: tuple[int, ...], cell_m: float) -> Floats:
    """From each cell to the nearest line, up to 99 cells."""
    blank = np.ones(shape, np.uint8)
    ends = np.rint((lines.ends / cell_m - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(blank, list(ends), False, (0,), shift=SUBPIXEL_BITS)
    return np.minimum(cv2.distanceTransform(blank, cv2.DIST_L2, 5), 99) * cell_m
