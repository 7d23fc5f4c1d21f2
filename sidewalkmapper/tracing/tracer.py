"""Traces one window of pixels, alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.tracing.finish import Evidence, finish
from sidewalkmapper.tracing.known import Known
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.seeds import propose_seeds
from sidewalkmapper.tracing.walk import walk

NOTHING_KNOWN = Known()


@dataclass(frozen=True)
class Tracer:
    """`scout` gives seeds, kinds and confidence. A fast policy is its own scout."""

    policy: Policy
    scout: FastPolicy
    settings: RolloutSettings

    def trace(self, rgb: Pixels, valid: Bools, known: Known = NOTHING_KNOWN) -> Graph:
        """The network, like what is known, in the window's own metres."""
        pixel_m = self.policy.config.pixel_m
        view = self.scout.see(rgb[None], valid[None], self.settings.looks)
        evidence = Evidence(view.heat[0].cpu().numpy(), view.kind[0].cpu().numpy(), valid, pixel_m)
        proposed = propose_seeds(evidence.heat, 2 * pixel_m, self.settings.seed_heat)
        orders = [proposed] + [
            np.random.default_rng(restart).permutation(proposed)
            for restart in range(1, self.settings.restarts)
        ]
        if self.policy is not self.scout:
            view = self.policy.see(rgb[None], valid[None])
        seeds = [np.concatenate([known.seeds, order, known.dead_ends]) for order in orders]
        walked = walk(self.policy, view, valid, seeds, self.settings)
        # Where there is no road at all, the roads may just not reach.
        return finish(walked, evidence, known.seeds, known.roads if known.has_roads else None)


def load_tracer(model: str | Path, settings: RolloutSettings, device: str = "auto") -> Tracer:
    """The paper's policy never sees a whole window, so the shipped model scouts for it."""
    place = choose_device(device)
    policy = load_checkpoint(model).policy.to(place)
    scout = policy if isinstance(policy, FastPolicy) else load_checkpoint().policy.to(place)
    if not isinstance(scout, FastPolicy) or scout.config.pixel_m != policy.config.pixel_m:
        raise SidewalkMapperError(
            f"{model} has the paper's policy, which takes its seeds from the shipped model. "
            f"Train it with pixel_m = {scout.config.pixel_m}."
        )
    return Tracer(policy, scout, settings)
