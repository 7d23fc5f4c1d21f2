"""Proposes places to start walking, from the image alone."""

import cv2
import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Floats


def propose_seeds(heat: Floats, cell_m: float, above: float) -> Floats:
    """The peaks of the heat map, in metres, hottest first."""
    highest = cv2.dilate(heat, np.ones((thresholds.SEED_PEAK_CELLS,) * 2, np.uint8))
    row, column = np.nonzero((heat >= highest) & (heat > above))
    order = np.argsort(-heat[row, column], kind="stable")
    return (np.column_stack([column, row])[order] + 0.5) * cell_m
