"""The first half of Pre for the fast policy: its encoder learns to see paths."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.map_loss import heat_target, map_loss
from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.recipe import Recipe


class Mapping(Objective):
    policy: FastPolicy

    def __init__(self, policy: FastPolicy, recipe: Recipe, crops: CropSampler) -> None:
        super().__init__(policy, recipe, crops)
        self.schedule = recipe.maps

    def trained(self) -> dict[str, tuple[nn.Parameter, float]]:
        # Depthwise filters stay as pretrained: on a CPU their gradient is a third of the work.
        return {
            name: (value, self.recipe.maps.backbone_share if ".backbone." in name else 1.0)
            for name, value in self.policy.named_parameters()
            if name.startswith("encoder.") and ".conv_dw." not in name
        }

    def backward(self, scenes: Sequence[Scene], rng: np.random.Generator) -> dict[str, float]:
        rgb, valid = np.stack([s.rgb for s in scenes]), np.stack([s.valid for s in scenes])
        loss = map_loss(self.policy.encode(rgb, valid), scenes)
        loss.backward()
        return {"loss": loss.item()}

    def validate(self, scenes: Sequence[Scene]) -> dict[str, float]:
        """The soft Dice of the heat map, pooled over the scenes."""
        shared = total = 0.0
        for scene in scenes:
            seen = self.policy.see(scene.rgb[None], scene.valid[None]).heat[0].cpu().numpy()
            true = heat_target(scene) * scene.valid[::2, ::2]
            shared += float((seen * true).sum())
            total += float((seen**2 + true**2).sum())
        return {"score": 2 * shared / max(total, 1e-9)}
