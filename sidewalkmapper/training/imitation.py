"""Pre: imitate the teacher, on its own noisy walks and on the states that the policy reaches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.tracing.rollout import Rollout
from sidewalkmapper.tracing.walk import choose_moves
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.recipe import Recipe
from sidewalkmapper.training.teacher import CHORD_SHARE_OF_REACH, Teacher


class Imitation(Objective):
    def __init__(self, policy: Policy, recipe: Recipe, crops: CropSampler) -> None:
        super().__init__(policy, recipe, crops)
        self.schedule = self.settings = recipe.pre

    def steps_in_one_pass(self) -> float:
        chords = self.crops.path_m / (self.policy.config.reach_m * CHORD_SHARE_OF_REACH)
        return 2 * chords / self.settings.states

    def backward(self, scenes: Sequence[Scene], rng: np.random.Generator) -> dict[str, float]:
        view, valid = self.look(scenes, rng)
        batches, targets = self._demonstrate(scenes, view, valid, rng)
        if not batches:
            return {}
        chosen = rng.permutation(len(targets))[: self.settings.states]
        states = States.join(batches).take(chosen)
        labels = self.policy.tensor(np.stack([self._label(targets[row]) for row in chosen]))
        total = 0.0
        for rows in self.in_batches(len(chosen)):
            logits = self.policy.act(view, states.take(rows))
            loss = cross_entropy(logits, labels[rows], reduction="sum") / len(chosen)
            loss.backward()
            total += loss.item()
        return {"loss": total}

    @torch.no_grad()
    def _demonstrate(
        self, scenes: Sequence[Scene], view: Any, valid: Bools, rng: np.random.Generator
    ) -> tuple[list[States], list[Floats]]:
        """Walk each scene, and return every state with the offsets that the teacher wanted."""
        settings, policy = self.settings, self.policy
        teachers = [Teacher(scene, policy.config.reach_m) for scene in scenes]
        alone = rng.random(len(scenes)) < settings.own_share
        starts = [
            (image, self.own_seeds(view, image, scene, rng) if alone[image] else teacher.seeds(rng))
            for image, (scene, teacher) in enumerate(zip(scenes, teachers, strict=True))
        ]
        # The teacher knows a loop is closed only if steps join, even where the policy's do not.
        rules = self.recipe.rollout.changed({"join_m": self.recipe.rollout.join_m or 1.0})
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
                (ends - walker.point + rng.normal(0, settings.drift_m, ends.shape)).tolist()
                for ends, walker in zip(wanted, walkers, strict=True)
            ]
            if len(own := np.flatnonzero(alone[states.image])):
                chance = policy.act(view, states.take(own)).softmax(dim=1).cpu().numpy()
                for row, offsets in zip(own, choose_moves(policy, chance, rules), strict=True):
                    moves[row] = offsets
            for walker, offsets in zip(walkers, moves, strict=True):
                if not walker.is_stale:
                    rollout.move(walker, offsets)
            batches.append(states)
            targets += [ends - xy for ends, xy in zip(wanted, states.xy, strict=True)]
        return batches, targets

    def _label(self, offsets_m: Floats) -> Floats:
        actions = self.policy.actions
        label = np.zeros(actions.stop + 1)
        if not len(offsets_m):
            label[actions.stop] = 1
        elif self.settings.soft_targets:
            label[: actions.stop] = actions.spread(offsets_m).mean(axis=0)
        else:
            label[actions.encode(offsets_m[:1])] = 1
        return label
