"""What the trainer knows of a stage of training."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsFloat

import numpy as np
from torch import nn

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.tracing.seeds import propose_seeds
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.recipe import Recipe, Schedule
from sidewalkmapper.training.validation import validate_walkers

# Bounds the activations kept for one backward pass: 16 of the paper's crops.
PROBES_PER_BATCH = 2**20
ENCODERS = ("encoder.", "partner.")

Figures = Mapping[str, SupportsFloat]


class Objective(ABC):
    schedule: Schedule

    def __init__(self, policy: Policy, recipe: Recipe, crops: CropSampler) -> None:
        self.policy, self.recipe, self.crops = policy, recipe, crops

    def lesson(self, count: int, rng: np.random.Generator) -> Any:
        """The part of a step that needs no network, which another process can do ahead."""
        return [self.crops.draw(self.schedule.scene_m, rng) for _ in range(count)]

    @abstractmethod
    def backward(self, lesson: Any, /, rng: np.random.Generator) -> Figures:
        """Add the gradient of the loss on a lesson, and return figures for the log."""

    def trained(self) -> dict[str, tuple[nn.Parameter, float]]:
        """The parameters that this stage changes, each with its share of the learning rate."""
        named = self.policy.named_parameters()
        return {name: (value, 1.0) for name, value in named if not name.startswith(ENCODERS)}

    def steps_in_epoch(self) -> int:
        return self.schedule.steps or math.ceil(self.steps_in_one_pass())

    def steps_in_one_pass(self) -> float:
        return self.crops.area_m2 / self.schedule.scene_m**2 / self.schedule.scenes

    def validate(self, scenes: Sequence[Scene]) -> dict[str, float]:
        """Scores on held-back scenes. The best checkpoint is the one with the highest `score`."""
        return validate_walkers(self.policy, scenes, self.recipe)

    def look(self, scenes: Sequence[Scene]) -> tuple[Any, Bools]:
        valid = np.stack([scene.valid for scene in scenes])
        return self.policy.see(np.stack([scene.rgb for scene in scenes]), valid), valid

    def own_seeds(self, view: Any, image: int, scene: Scene, rng: np.random.Generator) -> Floats:
        """Where the policy starts when it walks alone: as in use, or as in the paper."""
        if self.recipe.data.true_seeds or not isinstance(self.policy, FastPolicy):
            return scene.true_seed(rng)
        heat = view.heat[image].cpu().numpy()
        return propose_seeds(heat, 2 * scene.pixel_m, self.recipe.rollout.seed_heat)

    def in_batches(self, count: int) -> Iterator[slice]:
        size = max(1, PROBES_PER_BATCH * 2 // self.policy.probes_m.size)
        return (slice(start, start + size) for start in range(0, count, size))
