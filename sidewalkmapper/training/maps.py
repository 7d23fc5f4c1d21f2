"""The first half of Pre for the fast policy: its encoder learns to see paths."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import nn

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.fast import FastPolicy, Roads
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.map_loss import heat_target, map_loss
from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.recipe import Recipe

WITH_ROADS_SHARE = 0.35
CROPS_PER_THREAD = 4


class Mapping(Objective):
    policy: FastPolicy

    def __init__(self, policy: FastPolicy, recipe: Recipe, crops: CropSampler) -> None:
        super().__init__(policy, recipe, crops)
        self.schedule = recipe.maps
        self.teacher = _teacher(recipe.maps.teacher, policy) if recipe.maps.teacher else None

    def trained(self) -> dict[str, tuple[nn.Parameter, float]]:
        # Depthwise filters stay as pretrained: on a CPU their gradient is a third of the work.
        return {
            name: (value, self.recipe.maps.backbone_share if ".backbone." in name else 1.0)
            for name, value in self.policy.named_parameters()
            if name.startswith("encoder.") and ".conv_dw." not in name
        }

    def backward(self, scenes: Sequence[Scene], rng: np.random.Generator) -> dict[str, float]:
        """On a CPU, a few crops to a thread: they fit its cache, which is half as fast again."""
        shown = [(scene, _as_users_bring(scene.roads, rng)) for scene in scenes]
        size = CROPS_PER_THREAD if self.policy.device.type == "cpu" else len(scenes)
        parts = [shown[at : at + size] for at in range(0, len(shown), size)]
        trained, count = [value for value, _ in self.trained().values()], torch.get_num_threads()

        def gradients(part: list[tuple[Scene, Graph | None]]) -> tuple[float, Any]:
            loss = self._loss(*zip(*part, strict=True)) * len(part) / len(scenes)
            return loss.item(), torch.autograd.grad(loss, trained)

        each = max(1, count // len(parts))
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(each,)) as pool:
            losses, found = zip(*pool.map(gradients, parts), strict=True)
        torch.set_num_threads(count)
        # Summed in order, so that a resumed run gives the same weights.
        for value, (first, *others) in zip(trained, zip(*found, strict=True), strict=True):
            value.grad = reduce(torch.Tensor.add_, others, torch.empty_like(value).copy_(first))
        return {"loss": sum(losses)}

    def _loss(self, scenes: Sequence[Scene], roads: Roads) -> torch.Tensor:
        rgb, valid = np.stack([s.rgb for s in scenes]), np.stack([s.valid for s in scenes])
        with torch.no_grad():
            taught = self.teacher.encode(rgb, valid, roads=roads) if self.teacher else None
        return map_loss(self.policy.encode(rgb, valid, roads=roads), scenes, taught)

    def validate(self, scenes: Sequence[Scene]) -> dict[str, float]:
        """The soft Dice of the heat map, pooled over the scenes."""
        shared = total = 0.0
        for scene in scenes:
            seen = self.policy.see(scene.rgb[None], scene.valid[None]).heat[0].cpu().numpy()
            true = heat_target(scene) * scene.valid[::2, ::2]
            shared += float((seen * true).sum())
            total += float((seen**2 + true**2).sum())
        return {"score": 2 * shared / max(total, 1e-9)}


def _teacher(model: str, pupil: FastPolicy) -> FastPolicy:
    teacher = load_checkpoint(model).policy.to(pupil.device)
    if not isinstance(teacher, FastPolicy) or teacher.config.pixel_m != pupil.config.pixel_m:
        raise SidewalkMapperError(
            f"{model} cannot be the teacher. Give a fast policy whose pixel_m is the same."
        )
    return teacher


def _as_users_bring(roads: Graph | None, rng: np.random.Generator) -> Graph | None:
    """Mostly none. Otherwise a little off, and now and then with a street missing."""
    if roads is None or rng.random() > WITH_ROADS_SHARE:
        return None
    chains = roads.chains()
    kept = (rng.random(len(chains)) > 0.07)[chains.of_segment]
    return roads.moved(roads.xy + rng.normal(0, rng.uniform(0, 2), 2)).keep(kept)
