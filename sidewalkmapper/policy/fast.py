"""The fast policy: encode a window once, then decide each step from a small polar sample of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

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
from sidewalkmapper.policy.encoder import HEADINGS, Encoder, Logits
from sidewalkmapper.policy.looks import Chances, look_at, pool_looks
from sidewalkmapper.policy.shown import as_shown, normalise

RINGS_M = (0.6, 1.3, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 19)
CANVAS_SIGMAS_M = (0.8, 2.0)
POINT_CHANNELS = 7
WIDTH = 40
STRIDE_PX = 32

Maps = TypeVar("Maps", Logits, Chances)


class View(NamedTuple):
    """`heat` and `kind` are chances. `cells` holds the headings, then crossing, then valid.

    It has a border of zeros, which is all that a walker sees off the map.
    """

    heat: Tensor
    kind: Tensor
    cells: Tensor
    measures: Tensor | None = None


class Turn(nn.Module):
    """Each direction sees its two sides, the way back, and the ring as a whole."""

    def __init__(self, gap: int) -> None:
        super().__init__()
        self.gap = gap
        self.near = nn.Linear(3 * WIDTH, WIDTH)
        self.ring = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, rays: Tensor) -> Tensor:
        """`rays` is by direction, walker and feature."""
        count, gap = len(rays), self.gap
        twice = torch.cat([rays, rays])
        sides = twice[gap : gap + count] + twice[count - gap : -gap]
        own, beside, behind = self.near.weight.T.split(WIDTH)
        mixed = (rays.flatten(0, 1) @ own).addmm_(sides.flatten(0, 1), beside)
        mixed.addmm_(twice[count // 2 : -count // 2].flatten(0, 1), behind)
        return rays + mixed.view(rays.shape).add_(self.ring(pooled(rays)) + self.near.bias).relu_()


def pooled(rays: Tensor) -> Tensor:
    return torch.cat([rays.mean(dim=0), rays.amax(dim=0)], dim=1)


class FastPolicy(Policy):
    """The head is shared by all directions, so it turns and mirrors with the image."""

    rays_m: Tensor
    facing: Tensor

    def __init__(self, config: PolicyConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.encoder = Encoder(config, pretrained)
        self.partner = None
        if config.partner:
            small = {"backbone": config.partner, "decoder": PolicyConfig().decoder}
            self.partner = Encoder(config.changed(small), pretrained)
        self.head = nn.Sequential(
            nn.Linear(len(RINGS_M) * POINT_CHANNELS, WIDTH), nn.ReLU(), Turn(1), Turn(3)
        )
        self.move = nn.Linear(WIDTH, config.distances)
        self.stop = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.probes_m = self.actions.headings[:, None] * np.array(RINGS_M)[:, None]
        self.register_buffer(
            "rays_m", self.tensor(self.probes_m).permute(2, 0, 1), persistent=False
        )
        self.register_buffer("facing", self.tensor(_facing(config.directions)), persistent=False)

    def encoders(self) -> list[Encoder]:
        return [self.encoder, self.partner] if self.partner else [self.encoder]

    def encode(self, shown: Tensor) -> list[Logits]:
        """Each encoder's own logits, for training."""
        image = self._input(shown)
        with fast_precision(self.device):
            return [_cut_to(shown, one(image)) for one in self.encoders()]

    @torch.no_grad()
    def chances(self, shown: Tensor, looks: Sequence[int]) -> Chances:
        """Pooled over orientations. The partner is always one orientation ahead."""
        image = self._input(shown)
        with fast_precision(self.device):
            seen = [look_at(self.encoder, image, look) for look in looks]
            seen += [look_at(self.partner, image, look + 1) for look in looks if self.partner]
        return _cut_to(shown, pool_looks(seen))

    def _input(self, shown: Tensor) -> Tensor:
        image = normalise(shown)[:, : 4 if self.config.takes_roads else 3]
        height, width = image.shape[2:]
        if height % STRIDE_PX or width % STRIDE_PX:
            return functional.pad(image, (0, -width % STRIDE_PX, 0, -height % STRIDE_PX))
        return image

    @torch.no_grad()
    def see(
        self, rgb: Pixels, valid: Bools, looks: Sequence[int] = (0,), roads: Graph | None = None
    ) -> View:
        """`roads` are street centrelines in the images' own metres, if they are known."""
        pixel_m = self.config.pixel_m
        shown = [as_shown(one, mask, pixel_m, roads) for one, mask in zip(rgb, valid, strict=True)]
        maps = self.chances(self.tensor(np.stack(shown)), looks)
        fine = self.tensor(valid[:, ::2, ::2])
        coarse = fine[:, ::2, ::2, None]
        kind, heading = maps.kind.permute(0, 2, 3, 1), maps.heading.permute(0, 2, 3, 1)
        cells = torch.cat([heading, kind[..., CROSSING, None], coarse], dim=3) * coarse
        return View(
            maps.heat * fine, kind, functional.pad(cells, (0, 0, 1, 1, 1, 1)), maps.measures
        )

    def act(self, view: View, states: States) -> Tensor:
        image, xy = self.tensor(states.image)[:, None], self.tensor(states.xy)
        # Each of these is by direction, walker and ring.
        x, y = (xy.T[:, None, :, None] + self.rays_m[:, :, None]).div_(2 * self.config.pixel_m)
        cells = _nearest(view.cells, image, x / 2, y / 2)
        heat = _bilinear(view.heat, image, x, y).mul_(cells[..., -1]).mul_(2)
        traced = self.tensor(states.traced_m).transpose(0, 1).contiguous().square()
        near = [torch.exp(traced * (-0.5 / sigma**2)) for sigma in CANVAS_SIGMAS_M]
        rays = self.head[1:](self._first_layer(cells, heat, near))
        moves = self.move(rays).transpose(0, 1).flatten(1)
        return torch.cat([moves, self.stop(pooled(rays))], dim=1)

    def _first_layer(self, cells: Tensor, heat: Tensor, near: list[Tensor]) -> Tensor:
        """Its weights are turned to face each ray, which is less work than turning the cells."""
        weight, bias = self.head[0].parameters()
        on_heat, on_headings, on_others, on_near = weight.T.view(-1, len(RINGS_M), WIDTH).split(
            [1, 2, 2, 2]
        )
        on_headings = torch.einsum("dhk,krw->drhw", self.facing, on_headings)
        on_others = on_others.transpose(0, 1).expand(len(cells), -1, -1, -1)
        rays = cells.flatten(2) @ torch.cat([on_headings, on_others], dim=2).flatten(1, 2)
        for points, weights in zip((heat, *near), (*on_heat, *on_near), strict=True):
            rays.view(-1, WIDTH).addmm_(points.flatten(0, 1), weights)
        return rays.add_(bias)


def _cut_to(shown: Tensor, maps: Maps) -> Maps:
    """Without the cells of the padding."""
    height, width = shown.shape[1:3]
    rows, columns = shown[:, ::4, ::4].shape[1:3]
    sizes = {"heat": ((height + 1) // 2, (width + 1) // 2), "road": (rows // 2, columns // 2)}
    cut: dict[str, Any] = {}
    for name, cells in maps._asdict().items():
        down, across = sizes.get(name, (rows, columns))
        cut[name] = cells if cells is None else cells[..., :down, :across]
    return maps._replace(**cut)


def _facing(directions: int) -> np.ndarray:
    """For each ray, weights that read the heading maps along it and across it."""
    angle = np.arange(directions)[:, None, None] * 2 / directions + np.array([0, 0.5])
    apart = (angle * HEADINGS - np.arange(HEADINGS)[:, None] + HEADINGS / 2) % HEADINGS
    return 2 * np.maximum(0, 1 - np.abs(apart - HEADINGS / 2) / 1.5)


def _nearest(maps: Tensor, image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The cell under each point, of maps that have a border of one cell."""
    _, height, width, channels = maps.shape
    column, row = (x + 1).clamp_(0, width - 1).int(), (y + 1).clamp_(0, height - 1).int()
    index = row.add_(image.int() * height).mul_(width).add_(column)
    return maps.view(-1, channels).index_select(0, index.flatten()).view(*index.shape, channels)


def _bilinear(maps: Tensor, image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    count, height, width = maps.shape
    y = y.clamp(0.5, height - 0.5) + image * height
    grid = torch.stack([x * (2 / width) - 1, y * (2 / (count * height)) - 1], dim=-1)
    tall = maps.view(1, 1, count * height, width)
    return functional.grid_sample(tall, grid.flatten(1, 2)[None], align_corners=False).view(x.shape)
