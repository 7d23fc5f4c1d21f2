"""Traces one window of pixels, alone."""

from dataclasses import dataclass

import numpy as np

from sidewalkmapper.arrays import Bools, Floats, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.tracing.finish import Evidence, finish
from sidewalkmapper.tracing.seeds import propose_seeds
from sidewalkmapper.tracing.settings import RolloutSettings
from sidewalkmapper.tracing.walk import walk


@dataclass(frozen=True)
class Tracer:
    """`scout` gives seeds, kinds and confidence. A fast policy is its own scout."""

    policy: Policy
    scout: FastPolicy
    settings: RolloutSettings

    def trace(self, rgb: Pixels, valid: Bools, given_seeds: Floats | None = None) -> Graph:
        """The network in the window's own metres."""
        pixel_m = self.policy.config.pixel_m
        view = self.scout.see(rgb[None], valid[None])
        evidence = Evidence(view.heat[0].cpu().numpy(), view.kind[0].cpu().numpy(), valid, pixel_m)
        proposed = propose_seeds(evidence.heat, 2 * pixel_m, self.settings.seed_heat)
        given = np.empty((0, 2)) if given_seeds is None else given_seeds
        orders = [proposed] + [
            np.random.default_rng(restart).permutation(proposed)
            for restart in range(1, self.settings.restarts)
        ]
        if self.policy is not self.scout:
            view = self.policy.see(rgb[None], valid[None])
        seeds = [np.concatenate([given, order]) for order in orders]
        return finish(walk(self.policy, view, valid, seeds, self.settings), evidence, given)
