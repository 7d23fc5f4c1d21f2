"""Lets a policy walk its best guess, with top-k backoff and restarts."""

from itertools import compress
from typing import Any

import numpy as np
import torch

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.tracing.rollout import STOP, Choice, Rollout
from sidewalkmapper.tracing.rollout_settings import RolloutSettings


def choose_moves(policy: Policy, chance: Floats, settings: RolloutSettings) -> list[Choice]:
    choices = [STOP] * len(chance)
    moving = np.flatnonzero(chance[:, -1] <= settings.stop_above)
    if len(moving):
        chance = chance[moving]
        offsets, mass = policy.actions.best_moves(chance, settings.top_k, settings.blend_bins)
        likely = mass >= thresholds.LEAST_MOVE_SHARE * mass.max(axis=1, keepdims=True)
        is_last = np.maximum(1 - chance[:, -1] - mass[:, 0], 0) < settings.ask_again_above
        rows = zip(moving, offsets.tolist(), likely.tolist(), is_last.tolist(), strict=True)
        for row, moves, keep, last in rows:
            choices[row] = Choice(list(compress(moves, keep)), last)
    return choices


@torch.inference_mode()
def walk(
    policy: Policy, view: Any, valid: Bools, seeds: list[Floats], settings: RolloutSettings
) -> Graph:
    """Walk one image once for each list of seeds, and keep the pass that was most decisive."""
    rollout = Rollout(policy, valid[None], [(0, order) for order in seeds], settings)
    margins, steps = np.zeros(len(seeds)), np.zeros(len(seeds))
    for walkers in rollout.batches():
        logits = policy.act(view, rollout.states(walkers))
        if len(seeds) > 1:
            layers = [walker.episode.layer for walker in walkers]
            np.add.at(margins, layers, -logits.topk(2).values.diff()[:, 0].cpu().numpy())
            np.add.at(steps, layers, 1)
        choices = choose_moves(policy, logits.softmax(dim=1).cpu().numpy(), settings)
        for walker, choice in zip(walkers, choices, strict=True):
            if not walker.is_stale:
                rollout.move(walker, choice)
    scores = margins if settings.margin == "sum" else margins / np.maximum(steps, 1)
    return rollout.episodes[int(scores.argmax())].canvas.graph()
