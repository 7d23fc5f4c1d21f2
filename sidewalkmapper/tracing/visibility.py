"""Where the ground cannot be seen from above, so that finding no path there says nothing."""

import cv2
import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Pixels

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
