"""What the fast policy's encoder is shown, and what it should see."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING, KINDS
from sidewalkmapper.policy.encoder import HEADINGS
from sidewalkmapper.policy.ridges import distances_m
from sidewalkmapper.policy.shown import as_shown

HEAT_SIGMA_M = 0.9
ROAD_SIGMA_M = 3.0
SPLAT_SIGMA_CELLS = 1.1
SPLAT_SPACING_M = 0.25
WITH_ROADS_SHARE = 0.35


class MapLesson(NamedTuple):
    """A batch of crops: what the encoder is shown, and then its targets."""

    shown: Tensor
    valid: Tensor
    heat: Tensor
    ridges: Tensor
    road: Tensor
    has_roads: Tensor

    @classmethod
    def of(cls, scenes: Sequence[Scene], rng: np.random.Generator) -> "MapLesson":
        rows = [
            (
                as_shown(scene.rgb, scene.valid, scene.pixel_m, _as_users_bring(scene.roads, rng)),
                scene.valid[::2, ::2].copy(),
                heat_target(scene).astype(np.float16),
                class_targets(scene).astype(np.float16),
                road_target(scene),
                np.full((1, 1), scene.roads is not None),
            )
            for scene in scenes
        ]
        return cls(*default_collate(rows))

    def on(self, device: torch.device) -> "MapLesson":
        return MapLesson(*(one.to(device, non_blocking=True) for one in self))


def _as_users_bring(roads: Graph | None, rng: np.random.Generator) -> Graph | None:
    """Mostly none. Otherwise a little off, and now and then with a street missing."""
    if roads is None or rng.random() > WITH_ROADS_SHARE:
        return None
    chains = roads.chains()
    kept = (rng.random(len(chains)) > 0.07)[chains.of_segment]
    return roads.moved(roads.xy + rng.normal(0, rng.uniform(0, 2), 2)).keep(kept)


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
