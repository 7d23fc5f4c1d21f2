"""What the fast policy's encoder should see, and how far it is from that."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import KINDS, Graph
from sidewalkmapper.policy.encoder import HEADINGS, Maps

HEAT_SIGMA_M = 0.9
ROAD_SIGMA_M = 3.0
SPLAT_SIGMA_CELLS = 1.1
SPLAT_SPACING_M = 0.25
SUBPIXEL_BITS = 4


def heat_target(scene: Scene) -> Floats:
    """A Gaussian ridge along each centreline, with a cell every 2 pixels."""
    return _ridge(scene.paths, scene.valid.shape, scene.pixel_m, HEAT_SIGMA_M)


def road_target(scene: Scene) -> Floats:
    """The same for the streets, with a cell every 8 pixels."""
    shape = tuple(side // 8 * 2 for side in scene.valid.shape)
    return _ridge(scene.roads or Graph.empty(), shape, scene.pixel_m * 4, ROAD_SIGMA_M)


def _ridge(lines: Graph, shape: tuple[int, ...], cell_m: float, sigma_m: float) -> Floats:
    """Drawn on cells of `cell_m`, and given on cells twice as large."""
    blank = np.ones(shape, np.uint8)
    ends = np.rint((lines.ends / cell_m - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(blank, list(ends), False, (0,), shift=SUBPIXEL_BITS)
    away_m = np.minimum(cv2.distanceTransform(blank, cv2.DIST_L2, 5), 99) * cell_m
    away_m = cv2.resize(away_m, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.exp(-0.5 * np.minimum(away_m / sigma_m, 6) ** 2)


def class_targets(scene: Scene) -> Floats:
    """A ridge for each heading, then for each kind, with a cell every 4 pixels."""
    cell_m, size = scene.pixel_m * 4, len(scene.valid) // 4
    paths = scene.paths.densified(SPLAT_SPACING_M)
    cells = np.floor(paths.middles / cell_m).astype(int)
    inside = ((cells >= 0) & (cells < size)).all(axis=1)
    dx, dy = (paths.ends[inside, 1] - paths.ends[inside, 0]).T
    heading = np.arctan2(dy, dx) / np.pi * HEADINGS
    below, beyond = np.floor(heading).astype(int), heading % 1
    weight = paths.lengths_m[inside] / cell_m * SPLAT_SIGMA_CELLS * np.sqrt(2 * np.pi)
    column, row = cells[inside].T
    ridges = np.zeros((size, size, HEADINGS + len(KINDS)), np.float32)
    np.add.at(ridges, (row, column, below % HEADINGS), weight * (1 - beyond))
    np.add.at(ridges, (row, column, (below + 1) % HEADINGS), weight * beyond)
    np.add.at(ridges, (row, column, HEADINGS + paths.kind[inside]), weight)
    return np.minimum(cv2.GaussianBlur(ridges, (7, 7), SPLAT_SIGMA_CELLS), 1).transpose(2, 0, 1)


def map_loss(maps: Maps, scenes: Sequence[Scene]) -> Tensor:
    """Cross-entropy and Dice on the heat, and cross-entropy on headings, kinds and roads."""

    def batch(arrays: list[Floats]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(maps.heat.device, torch.float32)

    valid = batch([scene.valid[::2, ::2].astype(np.float32) for scene in scenes])
    heat = batch([heat_target(scene) for scene in scenes]) * valid
    heading, kind = batch([class_targets(s) for s in scenes]).split([HEADINGS, len(KINDS)], dim=1)
    coarse = valid[:, None, ::2, ::2]
    seen = maps.heat.sigmoid() * valid
    dice = 1 - (2 * (seen * heat).sum() + 20) / (seen.square().sum() + heat.square().sum() + 20)
    kind = kind * coarse
    loss = (
        4 * cross_entropy(maps.heat, heat, valid)
        + dice
        + 8 * cross_entropy(maps.heading, heading, coarse)
        - 0.25 * (maps.kind.log_softmax(dim=1) * kind).sum() / (kind.sum() + 100)
    )
    if maps.road is None:
        return loss
    is_known = batch([np.full((1, 1), scene.roads is not None, np.float32) for scene in scenes])
    road = batch([road_target(scene) for scene in scenes])
    return loss + cross_entropy(maps.road, road, is_known * valid[:, 3::4, 3::4])
