"""What a network is shown: four bytes a pixel, which are its colour and its nearness to a road."""

import cv2
import numpy as np
import torch
from torch import Tensor

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.ridges import distances_m

# ImageNet's, for the colours. The fourth byte is at its mean where roads are not known.
MEAN, SPREAD = (123.7, 116.3, 103.5, 40.0), (58.4, 57.1, 57.4, 80.0)
ROAD_FADE_M, ROAD_CELL_PX = 6.0, 4


def as_shown(rgb: Pixels, valid: Bools, pixel_m: float, roads: Graph | None = None) -> Pixels:
    """Nodata has the mean colour."""
    shown = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    shown.view(np.uint32)[~valid] = np.rint(MEAN).astype(np.uint8).view(np.uint32)
    if roads is None:
        shown[..., 3] = MEAN[3]
    else:
        cells = tuple(-(-side // ROAD_CELL_PX) for side in valid.shape)
        nearness = 240 * np.exp(-distances_m(roads, cells, ROAD_CELL_PX * pixel_m) / ROAD_FADE_M)
        fine = cv2.resize(np.rint(nearness).astype(np.uint8), None, None, 4, 4, cv2.INTER_NEAREST)
        shown[..., 3] = fine[: valid.shape[0], : valid.shape[1]]
    return shown


def normalise(shown: Tensor) -> Tensor:
    """From bytes (batch, row, column, band) to a network's input."""
    # Whole rows at a time, since torch is slow along an axis of four.
    scale = torch.tensor([MEAN, SPREAD]).repeat(1, shown.shape[2])
    mean, spread = scale.to(shown.device, non_blocking=True)
    return shown.flatten(2).float().sub_(mean).div_(spread).view(shown.shape).permute(0, 3, 1, 2)
