"""Global and Local: GRPO on the buffered IoU, with or without stepwise shaping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.base import Policy, States
from sidewalkmapper.tracing.rollout import Choice, Rollout
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.recipe import GrpoSettings, Recipe
from sidewalkmapper.training.rewards import EPSILON, Scorer, Truth

# A walk from one true vertex. A few open nodes move at once, which fills the batch.
WALKERS, MOST_STEPS = 4, 150


def group_advantages(rewards: Floats, settings: GrpoSettings) -> Floats:
    """A_i, for the terminal rewards of one scene's rollouts."""
    standard = (rewards - rewards.mean()) / (max(rewards.std(), settings.std_floor) + EPSILON)
    return standard.clip(-settings.advantage_clip, settings.advantage_clip)


def shaped_advantages(advantage: float, step_rewards: Floats, settings: GrpoSettings) -> Floats:
    """Â_it, for the steps of one rollout."""
    # Standardising across rollouts collapses the policy.
    standard = (step_rewards - step_rewards.mean()) / (step_rewards.std() + EPSILON)
    return advantage + settings.shaping * standard.clip(
        -settings.shaping_clip, settings.shaping_clip
    )


def nearly_greedy(logits: Tensor, temperature: float, stop_above: float) -> Tensor:
    """Logits between the policy's own, at a temperature of 1, and the rule that tracing uses."""
    if temperature == 1:
        return logits
    moves, bar = logits[:, :-1], math.log(stop_above / (1 - stop_above + EPSILON) + EPSILON)
    stop = (logits[:, -1:] - moves.logsumexp(dim=1, keepdim=True) - bar) / temperature
    return torch.cat([(moves / temperature).log_softmax(dim=1), stop], dim=1)


def step_losses(
    logits: Tensor,
    reference_logits: Tensor,
    actions: Tensor,
    advantages: Tensor,
    beta: float,
    sampled: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """-Â log π(a | s) + β KL(π ‖ π_ref) for each step, and the KL alone.

    `sampled` is the logits that the actions were drawn from, if not the policy's own.
    """
    log_pi, log_reference = logits.log_softmax(dim=1), reference_logits.log_softmax(dim=1)
    kl = (log_pi.exp() * (log_pi - log_reference)).sum(dim=1)
    log_pi = log_pi if sampled is None else sampled.log_softmax(dim=1)
    return -advantages * log_pi.gather(1, actions[:, None])[:, 0] + beta * kl, kl


@dataclass
class Trajectory:
    """One rollout: the rows of its steps in the batch, and their rewards. Stop's is NaN."""

    scorer: Scorer
    rows: list[int] = field(default_factory=list)
    step_rewards: list[float] = field(default_factory=list)
    reward: float = 0.0


class Grpo(Objective):
    def __init__(
        self, policy: Policy, reference: Policy, recipe: Recipe, crops: CropSampler, local: bool
    ) -> None:
        super().__init__(policy, recipe, crops)
        self.reference = reference
        self.schedule = self.settings = recipe.grpo.changed({} if local else {"shaping": 0})
        self.rules = recipe.rollout
        if self.settings.from_truth:
            steps = min(self.rules.max_steps or MOST_STEPS, MOST_STEPS)
            self.rules = self.rules.changed({"join_m": 0, "walkers": WALKERS, "max_steps": steps})

    def backward(self, scenes: Sequence[Scene], rng: np.random.Generator) -> dict[str, float]:
        settings, tensor = self.settings, self.policy.tensor
        view, valid = self.look(scenes)
        trajectories, batches, actions = self._sample(scenes, view, valid, rng)
        if not batches:
            return {}
        rewards = np.array([one.reward for one in trajectories]).reshape(-1, settings.group)
        terminal = np.concatenate([group_advantages(group, settings) for group in rewards])
        advantages, weights = np.zeros((2, len(actions)))
        for one, advantage in zip(trajectories, terminal, strict=True):
            if one.rows:
                # At the paper's 0, no step is ever worse than Stop, and walkers learn to run on.
                stop = one.scorer.break_even() if settings.stop_breaks_even else 0.0
                steps = np.nan_to_num(one.step_rewards, nan=stop)
                advantages[one.rows] = shaped_advantages(advantage, steps, settings)
                weights[one.rows] = 1 / len(one.rows) / len(trajectories)
        states, total_kl = States.join(batches), 0.0
        for rows in self.in_batches(len(actions)):
            with torch.no_grad():
                reference_logits = self.reference.act(view, states.take(rows))
            logits = self.policy.act(view, states.take(rows))
            taken, weight = tensor(np.array(actions[rows])), tensor(weights[rows])
            losses, kl = step_losses(
                logits,
                reference_logits,
                taken,
                tensor(advantages[rows]),
                settings.kl,
                self._as_sampled(logits),
            )
            (losses @ weight).backward()
            total_kl += (kl @ weight).item()
        return {"reward": float(rewards.mean()), "kl": total_kl}

    def _as_sampled(self, logits: Tensor) -> Tensor:
        return nearly_greedy(logits, self.settings.temperature, self.recipe.rollout.stop_above)

    @torch.no_grad()
    def _sample(
        self, scenes: Sequence[Scene], view: Any, valid: Bools, rng: np.random.Generator
    ) -> tuple[list[Trajectory], list[States], list[int]]:
        """All rollouts of all groups walk as one batch."""
        settings, space = self.settings, self.policy.actions
        starts, trajectories = [], []
        for image, scene in enumerate(scenes):
            truth = Truth(scene, settings.buffer_m)
            seeds = (
                scene.true_seed(rng)
                if settings.from_truth
                else self.own_seeds(view, image, scene, rng)
            )
            starts += [(image, seeds)] * settings.group
            trajectories += [Trajectory(Scorer(truth)) for _ in range(settings.group)]
        rollout = Rollout(self.policy, valid, starts, self.rules)
        batches: list[States] = []
        actions: list[int] = []
        for walkers in rollout.batches():
            states = rollout.states(walkers)
            logits = [
                self.policy.act(view, states.take(rows)) for rows in self.in_batches(len(walkers))
            ]
            cumulative = (
                self._as_sampled(torch.cat(logits)).softmax(dim=1).cumsum(dim=1).cpu().numpy()
            )
            sampled = (cumulative[:, :-1] < rng.random((len(walkers), 1))).sum(axis=1)
            acted = []
            for row, (walker, action) in enumerate(zip(walkers, sampled.tolist(), strict=True)):
                if walker.is_stale:
                    continue
                end = rollout.move(walker, Choice(space.offsets_m[action : action + 1].tolist()))
                trajectory = trajectories[walker.episode.layer]
                trajectory.step_rewards.append(
                    trajectory.scorer.step(walker.point, end) if end else math.nan
                )
                trajectory.rows.append(len(actions))
                actions.append(action)
                acted.append(row)
            batches.append(states.take(np.array(acted)))
        for one, episode in zip(trajectories, rollout.episodes, strict=True):
            one.reward = one.scorer.iou(settings.empty_m2)
            if settings.link_reward:
                linked = one.scorer.truth.linked_share(episode.canvas.graph())
                one.reward += settings.link_reward * linked
        return trajectories, batches, actions
