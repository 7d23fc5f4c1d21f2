"""ConvNeXt (Liu et al., 2022), with timm's names for its weights.

Importing timm takes as long as importing torch. This also works through a large image in pieces
that fit a processor's cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# The blocks in each stage, and the first stage's channels, which then double.
SIZES = {
    "convnext_atto": ((2, 2, 6, 2), 40),
    "convnext_femto": ((2, 2, 6, 2), 48),
    "convnext_pico": ((2, 2, 6, 2), 64),
    "convnext_nano": ((2, 2, 8, 2), 80),
    "convnext_tiny": ((3, 3, 9, 3), 96),
}
EPSILON = 1e-6
CACHED_VALUES = 2**17


def _pieces(cells: Tensor) -> tuple[Tensor, ...]:
    """Runs of cells that fit the cache. The channels come last."""
    return cells.flatten(0, -2).split(CACHED_VALUES // cells.shape[-1])


def _is_tracing_on_cpu(values: Tensor) -> bool:
    return values.is_cpu and not torch.is_grad_enabled()


class ChannelNorm(nn.LayerNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, EPSILON)

    def forward(self, image: Tensor) -> Tensor:
        cells = image.permute(0, 2, 3, 1)
        if not _is_tracing_on_cpu(image):
            return super().forward(cells).permute(0, 3, 1, 2)
        normed = cells.new_empty(cells.shape)
        for own, piece in zip(_pieces(normed), _pieces(cells), strict=True):
            # With few channels, a layer norm is three times as slow in bfloat16.
            own.copy_(super().forward(piece.float()))
        return normed.permute(0, 3, 1, 2)


class Mlp(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(channels, 4 * channels), nn.Linear(4 * channels, channels)
        self.act: nn.Module = nn.GELU()
        self.register_load_state_dict_pre_hook(_flatten_filters)

    def forward(self, cells: Tensor) -> Tensor:
        return self.fc2(self.act(self.fc1(cells)))

    def fused(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        """The same with no gradient, by oneDNN's kernels that add the bias and activate at once."""
        if not (torch.backends.mkldnn.is_available() and isinstance(self.act, nn.Hardswish)):
            return self
        linear = torch.ops.mkldnn._linear_pointwise
        first, second = ([one.to(dtype) for one in fc.parameters()] for fc in (self.fc1, self.fc2))
        return lambda cells: linear(
            linear(cells.to(dtype), *first, "hardswish", [], ""), *second, "none", [], ""
        )


def _flatten_filters(mlp: Mlp, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """timm stores the small sizes' layers as 1 by 1 filters."""
    for name in weights.keys() & {f"{prefix}fc1.weight", f"{prefix}fc2.weight"}:
        weights[name] = weights[name].flatten(1)


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.full((channels,), 1e-6))
        self.conv_dw = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.norm, self.mlp = nn.LayerNorm(channels, EPSILON), Mlp(channels)

    def forward(self, image: Tensor) -> Tensor:
        before, mixed = (one.permute(0, 2, 3, 1) for one in (image, self.conv_dw(image)))
        cells, mixed = before.flatten(0, 2), mixed.flatten(0, 2)
        if _is_tracing_on_cpu(image):
            mlp, gamma = self.mlp.fused(mixed.dtype), self.gamma.to(cells.dtype)
            for own, near in zip(_pieces(cells), _pieces(mixed), strict=True):
                own.addcmul_(mlp(self.norm(near.float())), gamma)
        else:
            cells = cells + self.mlp(self.norm(mixed)) * self.gamma
        return cells.view(before.shape).permute(0, 3, 1, 2)


class Stage(nn.Module):
    def __init__(self, channels: int, blocks: int, is_first: bool) -> None:
        super().__init__()
        self.downsample = nn.Sequential()
        if not is_first:
            self.downsample += nn.Sequential(
                ChannelNorm(channels // 2), nn.Conv2d(channels // 2, channels, 2, 2)
            )
        self.blocks = nn.Sequential(*(Block(channels) for _ in range(blocks)))

    def forward(self, image: Tensor) -> Tensor:
        return self.blocks(self.downsample(image))


class ConvNeXt(nn.Module):
    """Gives the features of its first stages, from stride 4 down."""

    def __init__(self, size: str, stages: int) -> None:
        super().__init__()
        depths, width = SIZES[size]
        self.channels = [width * 2**stage for stage in range(stages)]
        self.stem_0, self.stem_1 = nn.Conv2d(3, width, 4, 4), ChannelNorm(width)
        for stage, channels in enumerate(self.channels):
            self.add_module(f"stages_{stage}", Stage(channels, depths[stage], stage == 0))

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem_1(self.stem_0(image))]
        for stage in range(len(self.channels)):
            levels.append(self.get_submodule(f"stages_{stage}")(levels[-1]))
        return levels[1:]
