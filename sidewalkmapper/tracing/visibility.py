"""Where the ground cannot be seen from above, so that finding no path there says nothing."""

import cv2
import numpy as np

from sidewalkmapper.arrays import Bools, Floats, Pixels
from sidewalkmapper.geo.grid import Grid

CELL_PX = 8
# Of the window's bright level, so that dark imagery is not all taken for shadow.
DEEP_SHADOW = 0.18
ROUGH = 0.022
GREEN = 0.12


def visible_cells(rgb: Pixels, valid: Bools) -> Bools:
    """False under leaves, which are green and rougher than a lawn, in deep shadow and on nodata."""

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.resize(
            values, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA
        )

    grey, has_imagery = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), valid[::CELL_PX, ::CELL_PX]
    if not has_imagery.any():
        return has_imagery
    bright = np.percentile(grey[::CELL_PX, ::CELL_PX][has_imagery], 95)
    red, green, blue = mean(rgb).astype(np.float32).transpose(2, 0, 1)
    # A median, so that the edge of a lawn does not count as rough.
    roughness = mean(cv2.medianBlur(cv2.absdiff(grey, cv2.medianBlur(grey, 9)), 5))
    is_green = 2 * green - red - blue > GREEN * green
    is_leafy = is_green & (green > 0.95 * red) & (roughness > ROUGH * bright)
    is_hidden = is_leafy | (mean(grey) < DEEP_SHADOW * bright)
    return has_imagery & (cv2.medianBlur(is_hidden.view(np.uint8), 3) == 0)


def is_visible(cells: Bools, grid: Grid, xy: Floats) -> Bools:
    places = (grid.to_local(xy) / (grid.pixel_m * CELL_PX)).astype(int)
    column, row = np.moveaxis(places.clip(0, np.array(cells.shape[::-1]) - 1), -1, 0)
    return cells[row, column]
