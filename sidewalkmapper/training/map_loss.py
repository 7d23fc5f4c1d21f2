"""What the fast policy's encoder should see, and how far it is from that."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING, KINDS
from sidewalkmapper.policy.encoder import HEADINGS, Maps
from sidewalkmapper.policy.ridges import distances_m

HEAT_SIGMA_M = 0.9
ROAD_SIGMA_M = 3.0
SPLAT_SIGMA_CELLS = 1.1
SPLAT_SPACING_M = 0.25
TAUGHT_SHARE = 0.75


def heat_target(scene: Scene) -> Floats:
    """A Gaussian ridge along each centreline, with a cell every 2 pixels."""
    return _ridge(scene.paths, scene.valid.shape, scene.pixel_m, HEAT_SIGMA_M)


def road_target(scene: Scene) -> Floats:
    """The same for the streets, with a cell every 8 pixels."""
    shape = tuple(side // 8 * 2 for side in scene.valid.shape)
    return _ridge(scene.roads or Graph.empty(), shape, scene.pixel_m * 4, ROAD_SIGMA_M)


def _ridge(lines: Graph, shape: tuple[int, ...], cell_m: float, sigma_m: float) -> Floats:
    """Drawn on cells of `cell_m`, and given on cells twice as large."""
    away_m = distances_m(lines, shape, cell_m)
    away_m = cv2.resize(away_m, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.exp(-0.5 * np.minimum(away_m / sigma_m, 6) ** 2)


def class_targets(scene: Scene) -> Floats:
    """Ridges with a cell every 4 pixels: headings, kinds, marked, unmarked, and known widths.

    The last is the same ridge as the one before it, times the logarithm of the width.
    """
    cell_m, size = scene.pixel_m * 4, len(scene.valid) // 4
    paths = scene.paths.densified(SPLAT_SPACING_M)
    paths = paths.keep(((paths.middles >= 0) & (paths.middles < size * cell_m)).all(axis=1))
    turn = np.arctan2(*paths.headings.T[::-1])[:, None] / np.pi * HEADINGS - np.arange(HEADINGS)
    is_crossing, has_width = paths["kind"] == CROSSING, paths["width_m"] > 0
    values = np.column_stack([
        np.maximum(0, 1 - np.abs((turn + HEADINGS / 2) % HEADINGS - HEADINGS / 2)),
        paths["kind"][:, None] == np.arange(len(KINDS)),
        (paths["marked"][:, None] == [1, 0]) & is_crossing[:, None],
        has_width & ~is_crossing,
        np.log(np.where(has_width & ~is_crossing, paths["width_m"], 1)),
    ])  # fmt: skip
    weight = paths.lengths_m / cell_m * SPLAT_SIGMA_CELLS * np.sqrt(2 * np.pi)
    column, row = (paths.middles / cell_m).astype(int).T
    ridges = np.zeros((size, size, values.shape[1]), np.float32)
    np.add.at(ridges, (row, column), (values * weight[:, None]).astype(np.float32))
    return cv2.GaussianBlur(ridges, (7, 7), SPLAT_SIGMA_CELLS).transpose(2, 0, 1)


def map_loss(maps: Maps, scenes: Sequence[Scene], taught: Maps | None = None) -> Tensor:
    """Cross-entropy and Dice on the heat, and a loss for each other map.

    With `taught`, the maps of a larger model on the same crops are most of each target.
    """

    def batch(arrays: list[Floats]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(maps.heat.device, torch.float32)

    valid = batch([scene.valid[::2, ::2].astype(np.float32) for scene in scenes])
    coarse = valid[:, None, ::2, ::2]
    heat = batch([heat_target(scene) for scene in scenes])
    ridges = batch([class_targets(scene) for scene in scenes]) * coarse
    heading, kind, marked, width = ridges.split([HEADINGS, len(KINDS), 2, 2], dim=1)
    heading, kind = heading.clamp(max=1), kind.clamp(max=1)
    if taught:
        on_path = taught.heat.sigmoid()[:, None, ::2, ::2] * coarse
        heat = heat.lerp(taught.heat.sigmoid(), TAUGHT_SHARE)
        heading = heading.lerp(taught.heading.sigmoid(), TAUGHT_SHARE)
        kind = kind.lerp(taught.kind.softmax(dim=1) * on_path, TAUGHT_SHARE)
    seen, heat = maps.heat.sigmoid() * valid, heat * valid
    dice = 1 - (2 * (seen * heat).sum() + 20) / (seen.square().sum() + heat.square().sum() + 20)
    loss = (
        4 * cross_entropy(maps.heat, heat, valid)
        + dice
        + 8 * cross_entropy(maps.heading, heading, coarse)
        - 0.25 * (maps.kind.log_softmax(dim=1) * kind).sum() / (kind.sum() + 100)
    )
    if maps.measures is not None:
        loss += _measures_loss(maps.measures, marked, width)
    if maps.road is None:
        return loss
    is_known = batch([np.full((1, 1), scene.roads is not None, np.float32) for scene in scenes])
    road = batch([road_target(scene) for scene in scenes])
    return loss + cross_entropy(maps.road, road, is_known * valid[:, 3::4, 3::4])


def _measures_loss(measures: Tensor, marked: Tensor, width: Tensor) -> Tensor:
    """Only where the labels say. The error of a width is learnt too, to know when to give none."""
    logit, log_width, log_error = measures.unbind(dim=1)
    weight, (has_width, log_sum) = marked.sum(dim=1), width.unbind(dim=1)
    marks = cross_entropy(logit, marked[:, 0] / (weight + 1e-6), weight, reduction="sum")
    error = (log_width - log_sum / (has_width + 1e-6)).abs()
    widths = error + 0.1 * (error.detach() * (-log_error).exp() + log_error)
    return 0.1 * marks / (weight.sum() + 100) + 0.4 * (widths * has_width).sum() / (
        has_width.sum() + 300
    )
