"""The paper's policy: a crop of image and canvas goes through a whole backbone at every step."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.devices import fast_precision
from sidewalkmapper.policy.encoder import add_channel, normalise, timm_model

LINE_HALF_WIDTH_M = 0.5
DOT_RADIUS_M = 1.0
HIDDEN = 512


class CropPolicy(Policy):
    dot: Tensor
    patch_m: Tensor

    def __init__(self, config: PolicyConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.backbone = timm_model(config.backbone, pretrained=pretrained, num_classes=0)
        # Transformers take only the size that they were trained at.
        about: Any = self.backbone.pretrained_cfg
        size_px = about["input_size"][-1] if about.get("fixed_input_size") else config.crop_px
        add_channel(self.backbone)
        self.head = nn.Sequential(
            nn.Linear(cast(int, self.backbone.head_hidden_size), HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, self.actions.stop + 1),
        )
        axis_m = ((np.arange(size_px) + 0.5) / size_px - 0.5) * config.crop_m
        self.probes_m = np.stack(np.meshgrid(axis_m, axis_m), axis=2)
        self.register_buffer("patch_m", self.tensor(self.probes_m), persistent=False)
        self.register_buffer("dot", self.patch_m.norm(dim=2) < DOT_RADIUS_M, persistent=False)

    def see(self, rgb: Pixels, valid: Bools) -> Tensor:
        return normalise(self.tensor(rgb), self.tensor(valid))

    def act(self, view: Tensor, states: States) -> Tensor:
        size_m = self.tensor(np.array(view.shape[:1:-1]) * self.config.pixel_m)
        grids = (self.tensor(states.xy)[:, None, None] + self.patch_m) / size_m * 2 - 1
        crops = [
            functional.grid_sample(view[image, None], grid[None], align_corners=False)
            for image, grid in zip(states.image.tolist(), grids, strict=True)
        ]
        canvas = (self.tensor(states.traced_m) < LINE_HALF_WIDTH_M) | self.dot
        state = torch.cat([torch.cat(crops), canvas[:, None]], dim=1)
        with fast_precision(self.device):
            features = self.backbone(state.contiguous(memory_format=torch.channels_last))
        return self.head(features.float())
