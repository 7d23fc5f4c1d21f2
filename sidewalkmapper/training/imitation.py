"""Pre: imitate the teacher, on its own noisy walks and on the states that the policy reaches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, interpolate

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.policy.crop import CropPolicy
from sidewalkmapper.policy.fast import View
from sidewalkmapper.tracing.rollout import Choice, Rollout
from sidewalkmapper.tracing.walk import choose_moves
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.doubt import with_doubt
from sidewalkmapper.training.map_lesson import heat_target
from sidewalkmapper.training.objective import Figures, Objective
from sidewalkmapper.training.recipe import Recipe
from sidewalkmapper.training.teacher import Teacher

PATHS_WEIGHT = 10.0


class Target(NamedTuple):
    """The offsets that the teacher wants from a state, and whether it lies along a drawn line."""

    offsets_m: Floats
    is_passed: bool


class Imitation(Objective):
    def __init__(self, policy: Policy, recipe: Recipe, crops: CropSampler) -> None:
        super().__init__(policy, recipe, crops)
        self.schedule = self.settings = recipe.pre
        self.chord_m = policy.config.reach_m * recipe.pre.chord_share

    def steps_in_one_pass(self) -> float:
        return 2 * self.crops.path_m / self.chord_m / self.settings.states

    def backward(self, scenes: Sequence[Scene], rng: np.random.Generator) -> Figures:
        view, valid = self.look(scenes)
        if isinstance(view, View) and self.recipe.data.augment:
            view = with_doubt(view, self.recipe.data.doubt, rng)
        batches, targets = self._demonstrate(scenes, view, valid, rng)
        if not batches:
            return {}
        weights = np.array([self._weight(target) for target in targets])
        count = min(self.settings.states, len(targets))
        chosen = rng.choice(len(targets), count, replace=False, p=weights / weights.sum())
        states = States.join(batches).take(chosen)
        labels = self.policy.tensor(np.stack([self._label(targets[row]) for row in chosen]))
        total = 0.0
        # Only batch norms heed this: their statistics then follow the new crops.
        self.policy.train(self.settings.learns_norms)
        for rows in self.in_batches(count):
            loss = self._loss(scenes, view, states.take(rows), labels[rows]) * len(labels[rows])
            (loss / count).backward()
            total += loss.item() / count
        self.policy.eval()
        return {"loss": total}

    def _loss(self, scenes: Sequence[Scene], view: Any, states: States, labels: Tensor) -> Tensor:
        policy = self.policy
        if not (isinstance(policy, CropPolicy) and policy.config.sees_paths):
            return cross_entropy(policy.act(view, states), labels)
        # From its moves alone, it learns to carry its trail straight on and to ignore the picture.
        logits, seen = policy.act_and_look(view, states)
        heat = policy.tensor(np.stack([heat_target(scene) for scene in scenes]))
        true = policy.crops(interpolate(heat[:, None], scale_factor=2, mode="bilinear"), states)
        return cross_entropy(logits, labels) + PATHS_WEIGHT * sum(
            binary_cross_entropy_with_logits(one, interpolate(true, one.shape[2:], mode="area"))
            for one in seen
        )

    @torch.no_grad()
    def _demonstrate(
        self, scenes: Sequence[Scene], view: Any, valid: Bools, rng: np.random.Generator
    ) -> tuple[list[States], list[Target]]:
        """Walk each scene, and return every state with what the teacher wanted."""
        settings, policy = self.settings, self.policy
        teachers = [Teacher(scene, self.chord_m) for scene in scenes]
        alone = rng.random(len(scenes)) < settings.own_share
        starts = [
            (image, self.own_seeds(view, image, scene, rng) if alone[image] else teacher.seeds(rng))
            for image, (scene, teacher) in enumerate(zip(scenes, teachers, strict=True))
        ]
        # The teacher knows a loop is closed only if steps join, even where the policy's do not.
        join_m = self.recipe.rollout.join_m or 1.0
        rules = self.recipe.rollout.changed({"join_m": join_m, "ask_again_above": 0})
        rollout = Rollout(policy, valid, starts, rules)
        batches, targets = [], []
        for walkers in rollout.batches():
            states = rollout.states(
                walkers, rng.uniform(-1, 1, (len(walkers), 2)) * settings.noise_m
            )
            wanted = [
                rng.permutation(np.reshape(teachers[image].targets(walker), (-1, 2)))
                for image, walker in zip(states.image, walkers, strict=True)
            ]
            moves = [
                self._stumble(ends - walker.point, rng)
                for ends, walker in zip(wanted, walkers, strict=True)
            ]
            if len(own := np.flatnonzero(alone[states.image])):
                chance = policy.act(view, states.take(own)).softmax(dim=1).cpu().numpy()
                for row, choice in zip(own, choose_moves(policy, chance, rules), strict=True):
                    moves[row] = choice
            for walker, choice, ends, xy in zip(walkers, moves, wanted, states.xy, strict=True):
                targets.append(Target(ends - xy, walker.degree > 1))
                if not walker.is_stale:
                    rollout.move(walker, choice)
            batches.append(states)
        return batches, targets

    def _stumble(self, offsets_m: Floats, rng: np.random.Generator) -> Choice:
        """The teacher's steps drift, and now and then go anywhere, so its trail is no guide."""
        if rng.random() < self.settings.blunder_share:
            return Choice(rng.normal(0, self.chord_m / 2, (1, 2)).tolist())
        return Choice((offsets_m + rng.normal(0, self.settings.drift_m, offsets_m.shape)).tolist())

    def _weight(self, target: Target) -> float:
        """Along a drawn line, nearly every state is Stop, and the few branches matter most."""
        stress = self.settings.branch_stress if target.is_passed else 1.0
        return stress if len(target.offsets_m) else 1 / stress

    def _label(self, target: Target) -> Floats:
        actions, offsets_m = self.policy.actions, target.offsets_m
        label = np.zeros(actions.stop + 1)
        if not len(offsets_m):
            label[actions.stop] = 1
        elif self.settings.soft_targets:
            label[: actions.stop] = actions.spread(offsets_m).mean(axis=0)
        else:
            label[actions.encode(offsets_m[:1])] = 1
        return label
