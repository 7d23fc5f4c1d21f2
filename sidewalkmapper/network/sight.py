"""The cells where the ground was in view, as the text that a file keeps."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Floats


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
