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
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.policy.looks import ORIENTATIONS
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.map_lesson import MapLesson, heat_target
from sidewalkmapper.training.map_loss import map_loss
from sidewalkmapper.training.objective import ENCODERS, Figures, Objective
from sidewalkmapper.training.recipe import Recipe

CROPS_PER_THREAD = 4


class Mapping(Objective):
    policy: FastPolicy

    def __init__(self, policy: FastPolicy, recipe: Recipe, crops: CropSampler) -> None:
        super().__init__(policy, recipe, crops)
        self.schedule = recipe.maps
        self.teacher = _teacher(recipe.maps.teacher, policy) if recipe.maps.teacher else None

    def trained(self) -> dict[str, tuple[nn.Parameter, float]]:
        # On a CPU the gradient of the depthwise filters is a third of the work, so they stay.
        return {
            name: (value, self.recipe.maps.backbone_share if ".backbone." in name else 1.0)
            for name, value in self.policy.named_parameters()
            if name.startswith(ENCODERS) and not (value.is_cpu and ".conv_dw." in name)
        }

    def lesson(self, count: int, rng: np.random.Generator) -> list[MapLesson]:
        """On a CPU, a few crops to a thread: they fit its cache, which is half as fast again."""
        scenes = super().lesson(count, rng)
        size = CROPS_PER_THREAD if self.policy.device.type == "cpu" else count
        return [MapLesson.of(scenes[at : at + size], rng) for at in range(0, count, size)]

    def backward(self, parts: list[MapLesson], rng: np.random.Generator) -> Figures:
        trained, count = [value for value, _ in self.trained().values()], torch.get_num_threads()
        crops = sum(len(part.shown) for part in parts)
        # The pupil cannot tell which way its teacher looked, so it learns the mean of all eight.
        look = [int(rng.integers(len(ORIENTATIONS)))]

        def gradients(part: MapLesson) -> tuple[torch.Tensor, Any]:
            part = part.on(self.policy.device)
            taught = self.teacher.chances(part.shown, look) if self.teacher else None
            losses = [map_loss(maps, part, taught) for maps in self.policy.encode(part.shown)]
            loss = torch.stack(losses).mean() * len(part.shown) / crops
            return loss.detach(), torch.autograd.grad(loss, trained)

        each = max(1, count // len(parts))
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(each,)) as pool:
            losses, found = zip(*(pool.map if parts[1:] else map)(gradients, parts), strict=True)
        torch.set_num_threads(count)
        # Summed in order, so that a resumed run gives the same weights.
        for value, (first, *others) in zip(trained, zip(*found, strict=True), strict=True):
            value.grad = reduce(torch.Tensor.add_, others, torch.empty_like(value).copy_(first))
        return {"loss": sum(losses)}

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
