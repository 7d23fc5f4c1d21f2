"""Turns a window of pixels into maps of where paths are, which way they run and of what kind."""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.network.kinds import KINDS
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.convnext import SIZES, ChannelNorm, ConvNeXt

HEADINGS = 6
# At this scale, hardswish(s * x) / s is within 0.08 of GELU.
GELU_SCALE = 1.7


class Logits(NamedTuple):
    """Maps with a cell every 4 pixels; `heat` has one every 2, and `road` one every 8.

    `measures` is the logit of a crossing being marked, the logarithm of a path's width in metres,
    and the logarithm of that one's likely error. Only training asks for `road`: learning where
    the streets run helps to find their sidewalks.
    """

    heat: Tensor
    heading: Tensor
    kind: Tensor
    measures: Tensor | None = None
    road: Tensor | None = None


def add_channel(backbone: Any) -> None:
    """The fourth channel starts at zero, so the pretrained features are unchanged at first."""
    first = next(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d))
    first.weight = nn.Parameter(functional.pad(first.weight.detach(), (0, 0, 0, 0, 0, 1)))
    first.in_channels = 4


@torch.no_grad()
def _replace_gelu(backbone: nn.Module) -> None:
    """On a CPU, GELU is a quarter of the encoder's time, and hardswish a third of that."""
    for layer in backbone.modules():
        if type(layer).__name__ == "Mlp":
            mlp: Any = layer
            mlp.act = nn.Hardswish(inplace=True)
            mlp.fc1.weight *= GELU_SCALE
            mlp.fc1.bias *= GELU_SCALE
            mlp.fc2.weight /= GELU_SCALE


def timm_model(name: str, **options: Any) -> Any:
    import timm

    if not timm.is_model(name):
        raise SidewalkMapperError(
            f"timm has no backbone {name!r}. Use a name such as resnet18.a1_in1k."
        )
    return timm.create_model(name, **options)


def _backbone(config: PolicyConfig, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """Its stages from stride 4 down, and the channels of each."""
    name, stages = config.backbone, config.stages
    if (size := name.partition(".")[0]) in SIZES:
        own = ConvNeXt(size, stages)
        if pretrained:
            theirs = timm_model(
                name, pretrained=True, features_only=True, out_indices=[*range(stages)]
            )
            own.load_state_dict(theirs.state_dict())
        return own, own.channels
    with torch.device("meta"):
        outline = timm_model(name, features_only=True)
    strides = outline.feature_info.reduction()
    first = strides.index(4) if 4 in strides else len(strides)
    if first + stages > len(strides) or outline.pretrained_cfg.get("fixed_input_size"):
        raise SidewalkMapperError(
            f"The fast policy needs a convolutional backbone, which {name} is not. "
            "Add --preset paper to train the paper's policy on it."
        )
    levels = tuple(range(first, first + stages))
    model = timm_model(name, pretrained=pretrained, features_only=True, out_indices=levels)
    return model, model.feature_info.channels()


class Encoder(nn.Module):
    """A backbone from stride 4 down, and a top-down decoder back to stride 4."""

    def __init__(self, config: PolicyConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone, channels = _backbone(config, pretrained)
        if config.activation == "hardswish":
            _replace_gelu(self.backbone)
        if config.takes_roads:
            add_channel(self.backbone)
        widths = config.decoder[: config.stages]
        self.lateral = nn.ModuleList(
            nn.Sequential(ChannelNorm(count), nn.Conv2d(count, width, 1))
            for count, width in zip(channels, widths, strict=True)
        )
        self.blend = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, width, 1) for width, wide in pairwise(widths))
        self.out = nn.Conv2d(widths[0], 4 + HEADINGS + len(KINDS), 3, padding=1)
        nn.init.constant_(self.out.get_parameter("bias"), -3.0)
        self.measure = nn.Conv2d(widths[0], 3, 3, padding=1) if config.measures else None
        self.road = nn.Conv2d(widths[1], 1, 1) if config.sees_roads else None
        if self.road:
            nn.init.constant_(self.road.get_parameter("bias"), -2.0)

    def forward(self, image: Tensor) -> Logits:
        levels = self.backbone(image)
        top = self.blend[-1](self.lateral[-1](levels[-1]).relu_()).relu_()
        for level in reversed(range(len(levels) - 1)):
            coarser = top
            above = functional.interpolate(self.narrow[level](coarser), scale_factor=2.0)
            top = self.blend[level](above.add_(self.lateral[level](levels[level])).relu_()).relu_()
        heat, heading, kind = self.out(top).float().split([4, HEADINGS, len(KINDS)], dim=1)
        measures = self.measure(top).float() if self.measure else None
        road = self.road(coarser).float()[:, 0] if self.road and torch.is_grad_enabled() else None
        return Logits(functional.pixel_shuffle(heat, 2)[:, 0], heading, kind, measures, road)
