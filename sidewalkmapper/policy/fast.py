"""The fast policy: encode a window once, then decide each step from a small polar sample of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.devices import fast_precision
from sidewalkmapper.policy.encoder import HEADINGS, Encoder, Maps, normalise
from sidewalkmapper.policy.ridges import road_channel

RINGS_M = (0.6, 1.3, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 19)
CANVAS_SIGMAS_M = (0.8, 2.0)
POINT_CHANNELS = 7
WIDTH = 40
STRIDE_PX = 32

Roads = Sequence[Graph | None]
"""For each image, its street centrelines in its own metres, if they are known."""


class View(NamedTuple):
    """`heat` and `kind` are chances. `cells` holds the headings, then crossing, then valid."""

    heat: Tensor
    kind: Tensor
    cells: Tensor
    measures: Tensor | None


class Turn(nn.Module):
    """Each direction sees its two sides, the way back, and the ring as a whole."""

    def __init__(self, gap: int) -> None:
        super().__init__()
        self.gap = gap
        self.near = nn.Linear(3 * WIDTH, WIDTH)
        self.ring = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, rays: Tensor) -> Tensor:
        sides = rays.roll(self.gap, dims=1).add_(rays.roll(-self.gap, dims=1))
        around = torch.cat([rays, sides, rays.roll(rays.shape[1] // 2, dims=1)], dim=2)
        return rays + self.near(around).add_(self.ring(pooled(rays))[:, None]).relu_()


def pooled(rays: Tensor) -> Tensor:
    return torch.cat([rays.mean(dim=1), rays.amax(dim=1)], dim=1)


class FastPolicy(Policy):
    """The head is shared by all directions, so it turns and mirrors with the image."""

    rays_m: Tensor
    facing: Tensor

    def __init__(self, config: PolicyConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.encoder = Encoder(config, pretrained)
        self.head = nn.Sequential(
            nn.Linear(len(RINGS_M) * POINT_CHANNELS, WIDTH), nn.ReLU(), Turn(1), Turn(3)
        )
        self.move = nn.Linear(WIDTH, config.distances)
        self.stop = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.probes_m = self.actions.headings[:, None] * np.array(RINGS_M)[:, None]
        self.register_buffer("rays_m", self.tensor(self.probes_m), persistent=False)
        self.register_buffer("facing", self.tensor(_facing(config.directions)), persistent=False)

    def encode(self, rgb: Pixels, valid: Bools, looks: int = 1, roads: Roads = ()) -> Maps:
        """`looks` is how many of the image's 8 mirrorings and turns to average."""
        image = normalise(self.tensor(rgb), self.tensor(valid))
        height, width = image.shape[2:]
        if self.config.takes_roads:
            known = roads or [None] * len(rgb)
            channel = np.stack(
                [road_channel(r, (height, width), self.config.pixel_m) for r in known]
            )
            bands = [image.permute(0, 2, 3, 1), self.tensor(channel)[..., None]]
            image = torch.cat(bands, dim=3).permute(0, 3, 1, 2)
        if height % STRIDE_PX or width % STRIDE_PX:
            image = functional.pad(image, (0, -width % STRIDE_PX, 0, -height % STRIDE_PX))
        with fast_precision(self.device):
            heat, heading, kind, measures, road = self.encoder.averaged(image, looks)
        rows, columns = valid[:, ::4, ::4].shape[1:]
        return Maps(
            heat[:, : (height + 1) // 2, : (width + 1) // 2],
            heading[..., :rows, :columns],
            kind[..., :rows, :columns],
            None if measures is None else measures[..., :rows, :columns],
            None if road is None else road[:, : rows // 2, : columns // 2],
        )

    @torch.no_grad()
    def see(self, rgb: Pixels, valid: Bools, looks: int = 1, roads: Roads = ()) -> View:
        maps = self.encode(rgb, valid, looks, roads)
        fine = self.tensor(valid[:, ::2, ::2])
        coarse = fine[:, ::2, ::2, None]
        kind = maps.kind.softmax(dim=1).permute(0, 2, 3, 1)
        heading = maps.heading.sigmoid().permute(0, 2, 3, 1)
        cells = torch.cat([heading, kind[..., CROSSING, None], coarse], dim=3) * coarse
        return View(maps.heat.sigmoid() * fine, kind, cells, maps.measures)

    def act(self, view: View, states: States) -> Tensor:
        image = self.tensor(states.image)[:, None, None]
        points_px = (self.tensor(states.xy)[:, None, None] + self.rays_m) / self.config.pixel_m
        cells = _nearest(view.cells, image, points_px / 4)
        traced_m = self.tensor(states.traced_m)
        channels = [
            _bilinear(view.heat, image, points_px / 2) * cells[..., -1] * 2,
            *torch.einsum("ndrh,dhk->kndr", cells[..., :HEADINGS], self.facing),
            *cells[..., HEADINGS:].unbind(dim=3),
            *(torch.exp(traced_m.square() * (-0.5 / sigma**2)) for sigma in CANVAS_SIGMAS_M),
        ]
        rays = self.head(torch.cat(channels, dim=2))
        return torch.cat([self.move(rays).flatten(1), self.stop(pooled(rays))], dim=1)


def _facing(directions: int) -> np.ndarray:
    """For each ray, weights that read the heading maps along it and across it."""
    angle = np.arange(directions)[:, None, None] * 2 / directions + np.array([0, 0.5])
    apart = (angle * HEADINGS - np.arange(HEADINGS)[:, None] + HEADINGS / 2) % HEADINGS
    return 2 * np.maximum(0, 1 - np.abs(apart - HEADINGS / 2) / 1.5)


def _nearest(maps: Tensor, image: Tensor, points: Tensor) -> Tensor:
    """The cell under each point; zeros off the map."""
    _, height, width, channels = maps.shape
    column, row = points.floor().long().unbind(dim=-1)
    on_column, on_row = column.clamp(0, width - 1), row.clamp(0, height - 1)
    index = (image * height + on_row) * width + on_column
    found = maps.view(-1, channels).index_select(0, index.flatten()).view(*index.shape, channels)
    return found * ((on_column == column) & (on_row == row))[..., None]


def _bilinear(maps: Tensor, image: Tensor, points: Tensor) -> Tensor:
    count, height, width = maps.shape
    x, y = points.unbind(dim=-1)
    y = y.clamp(0.5, height - 0.5) + image * height
    grid = torch.stack([x * (2 / width) - 1, y * (2 / (count * height)) - 1], dim=-1)
    tall = maps.view(1, 1, count * height, width)
    return functional.grid_sample(tall, grid.flatten(1, 2)[None], align_corners=False).view(x.shape)
