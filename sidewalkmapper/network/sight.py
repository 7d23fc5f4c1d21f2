"""Where the ground cannot be seen from above, so that finding no path there says nothing."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats, Pixels

CELL_PX = 8


def visible_cells(rgb: Pixels, valid: Bools) -> Bools:
    """False under leaves, which are green and rougher than a lawn, in deep shadow and on nodata."""
    grey, has_imagery = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), valid[::CELL_PX, ::CELL_PX]
    if not has_imagery.any():
        return has_imagery

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, has_imagery.shape[::-1], interpolation=cv2.INTER_AREA)

    bright = np.percentile(grey[::CELL_PX, ::CELL_PX][has_imagery], 95)
    red, green, blue = mean(rgb).astype(np.float32).transpose(2, 0, 1)
    # Medians, so that the edge of a lawn or of a path does not count as rough.
    half = grey[::2, ::2].copy()
    roughness = mean(cv2.medianBlur(cv2.absdiff(half, cv2.medianBlur(half, 5)), 3))
    light = mean(grey) / max(bright, 1)
    is_green = (2 * green - red - blue > thresholds.GREEN * green) & (green > 0.95 * red)
    is_hidden = is_green & (
        (roughness > thresholds.ROUGH * bright) | (light < thresholds.LEAF_SHADE)
    )
    is_hidden |= light < thresholds.DEEP_SHADOW
    return has_imagery & (cv2.medianBlur(is_hidden.view(np.uint8), 3) == 0)


def packed(cells: Bools) -> str:
    """The columns, a colon, and the rows as bits, from the north, deflated and in base 64."""
    bits = zlib.compress(np.packbits(cells, axis=1).tobytes())
    return f"{cells.shape[1]}:{base64.b64encode(bits).decode()}"


def is_visible(boxes: Any, cells: Sequence[str], xy: Floats) -> Bools:
    """Whether any of the boxes, each with its packed cells, shows the ground at each place."""
    visible, by_x = np.zeros(len(xy), bool), np.argsort(xy[:, 0])
    x, y = xy[by_x].T
    for (west, south, east, north), text in zip(shapely.bounds(boxes), cells, strict=True):
        first, last = np.searchsorted(x, [west, east])
        inside = first + np.flatnonzero((y[first:last] > south) & (y[first:last] < north))
        if len(inside):
            width, bits = text.split(":")
            rows = np.frombuffer(zlib.decompress(base64.b64decode(bits)), np.uint8)
            grid = np.unpackbits(rows.reshape(-1, -(-int(width) // 8)), axis=1)
            row = ((north - y[inside]) / (north - south) * len(grid)).astype(int)
            column = ((x[inside] - west) / (east - west) * int(width)).astype(int)
            visible[by_x[inside]] |= grid[row, column] > 0
    return visible
