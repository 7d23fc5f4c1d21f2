"""The paper's policy: a crop of image and canvas goes through a whole backbone at every step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.devices import fast_precision
from sidewalkmapper.policy.encoder import add_channel, timm_model
from sidewalkmapper.policy.shown import as_shown, normalise

LINE_HALF_WIDTH_M = 0.5
DOT_RADIUS_M = 1.0
HIDDEN = 512
PATH_LEVELS, PATH_CELLS = [2], 16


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
        features = self.backbone.head_hidden_size
        self.head = nn.Sequential(
            nn.Linear(features, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, self.actions.stop + 1),
        )
        if config.sees_paths:
            early = self.backbone.feature_info[PATH_LEVELS[0]]["num_chs"]
            self.paths = nn.ModuleList(
                [nn.Conv2d(early, 16, 1), nn.Linear(features, PATH_CELLS**2)]
            )
            for layer in self.paths:
                nn.init.constant_(layer.get_parameter("bias"), -2.5)
        axis_m = ((np.arange(size_px) + 0.5) / size_px - 0.5) * config.crop_m
        self.probes_m = np.stack(np.meshgrid(axis_m, axis_m), axis=2)
        self.register_buffer("patch_m", self.tensor(self.probes_m), persistent=False)
        self.register_buffer("dot", self.patch_m.norm(dim=2) < DOT_RADIUS_M, persistent=False)

    def see(self, rgb: Pixels, valid: Bools) -> Tensor:
        shown = [as_shown(*one, self.config.pixel_m) for one in zip(rgb, valid, strict=True)]
        return normalise(self.tensor(np.stack(shown)))[:, :3]

    def act(self, view: Tensor, states: States) -> Tensor:
        with fast_precision(self.device):
            features = self.backbone(self._shown(view, states))
        return self.head(features.float())

    def act_and_look(self, view: Tensor, states: States) -> tuple[Tensor, list[Tensor]]:
        """Also where the paths lie in the crop, as logits, from two depths of the backbone."""
        with fast_precision(self.device):
            last, levels = self.backbone.forward_intermediates(
                self._shown(view, states), indices=PATH_LEVELS
            )
            features = self.backbone.forward_head(last).float()
        early, late = self.paths
        return self.head(features), [
            functional.pixel_shuffle(early(levels[0].float()), 4),
            late(features).view(-1, 1, PATH_CELLS, PATH_CELLS),
        ]

    def crops(self, images: Tensor, states: States) -> Tensor:
        """The square round each walker, from images of any number of bands."""
        size_m = self.tensor(np.array(images.shape[:1:-1]) * self.config.pixel_m)
        grids = (self.tensor(states.xy)[:, None, None] + self.patch_m) / size_m * 2 - 1
        crops = images.new_empty(len(grids), images.shape[1], *self.dot.shape)
        for image in np.unique(states.image):
            rows = self.tensor(np.flatnonzero(states.image == image))
            same = images[image].expand(len(rows), -1, -1, -1)
            crops[rows] = functional.grid_sample(same, grids[rows], align_corners=False)
        return crops

    def _shown(self, view: Tensor, states: States) -> Tensor:
        canvas = (self.tensor(states.traced_m) < LINE_HALF_WIDTH_M) | self.dot
        state = torch.cat([self.crops(view, states), canvas[:, None]], dim=1)
        return state.contiguous(memory_format=torch.channels_last)
