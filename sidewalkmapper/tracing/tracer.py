"""Traces one window of pixels, alone."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import KINDS, LOG_WIDTH, MARKED, VISIBLE, WIDTH_ERROR
from sidewalkmapper.network.prune import prune
from sidewalkmapper.network.roads import off_motorways
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.policy.fast import FastPolicy, View
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.propose import Evidence, propose
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.seeds import propose_seeds
from sidewalkmapper.tracing.visibility import visible_cells
from sidewalkmapper.tracing.walk import walk

NO_HINTS = Hints()


@dataclass(frozen=True)
class Tracer:
    """`scout` gives seeds, kinds and confidence. A fast policy is its own scout."""

    policy: Policy
    scout: FastPolicy
    settings: RolloutSettings

    @property
    def pixel_m(self) -> float:
        return self.scout.config.pixel_m

    def propose(self, rgb: Pixels, valid: Bools, hints: Hints = NO_HINTS) -> tuple[Graph, Evidence]:
        """The lines, like the hints, are in the window's own metres."""
        # Where there is no road at all, the roads may just not reach.
        roads = [hints.roads if len(hints.roads.segments) else None]
        view = self.scout.see(rgb[None], valid[None], self.settings.looks, roads)
        evidence = self._evidence(view, rgb, valid)
        proposed = propose_seeds(evidence.heat, 2 * self.pixel_m, self.settings.seed_heat)
        orders = [proposed] + [
            np.random.default_rng(restart).permutation(proposed)
            for restart in range(1, self.settings.restarts)
        ]
        if self.policy is not self.scout:
            size = [int(side * self.pixel_m / self.policy.config.pixel_m) for side in valid.shape]
            rgb, mask = (cv2.resize(one, size[::-1]) for one in (rgb, valid.view(np.uint8)))
            valid = mask > 0
            view = self.policy.see(rgb[None], valid[None])
        seeds = [np.concatenate([hints.seeds, order, hints.dead_ends]) for order in orders]
        lines = propose(walk(self.policy, view, valid, seeds, self.settings), evidence)
        return off_motorways(lines, hints.roads), evidence

    def trace(self, rgb: Pixels, valid: Bools) -> Graph:
        """The finished lines of a scene that has no neighbours."""
        proposed, evidence = self.propose(rgb, valid)
        return prune(proposed, evidence.is_at_edge)[0]

    def _evidence(self, view: View, rgb: Pixels, valid: Bools) -> Evidence:
        maps = dict(zip(KINDS, view.kind[0].permute(2, 0, 1).cpu().numpy(), strict=True))
        maps[VISIBLE] = visible_cells(rgb, valid)
        if view.measures is not None:
            logit, log_width, log_error = view.measures[0].cpu()
            maps[MARKED], maps[LOG_WIDTH] = logit.sigmoid().numpy(), log_width.numpy()
            maps[WIDTH_ERROR] = log_error.exp().numpy()
        return Evidence(view.heat[0].cpu().numpy(), maps, valid, self.pixel_m)


def load_tracer(model: str | Path, settings: RolloutSettings, device: str = "auto") -> Tracer:
    """The paper's policy never sees a whole window, so the shipped model scouts for it."""
    place = choose_device(device)
    policy = load_checkpoint(model).policy.to(place)
    scout = policy if isinstance(policy, FastPolicy) else load_checkpoint().policy.to(place)
    assert isinstance(scout, FastPolicy)
    return Tracer(policy, scout, settings)
