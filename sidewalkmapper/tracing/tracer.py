"""Traces one window of pixels, alone."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import attach
from sidewalkmapper.network.kinds import VISIBLE
from sidewalkmapper.network.prune import prune
from sidewalkmapper.network.roads import off_motorways, weighed_by_roads
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.policy.fast import FastPolicy, View
from sidewalkmapper.policy.looks import ORIENTATIONS, pool_looks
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
        views = self._views(rgb, valid, hints.roads)
        evidence = Evidence.of(
            views[0], 0, valid, self.pixel_m, **{VISIBLE: visible_cells(rgb, valid)}
        )
        own_view = None
        if self.policy is not self.scout:
            size = [int(side * self.pixel_m / self.policy.config.pixel_m) for side in valid.shape]
            rgb, mask = (cv2.resize(one, size[::-1]) for one in (rgb, valid.view(np.uint8)))
            valid = mask > 0
            own_view = self.policy.see(rgb[None], valid[None])
        passes = []
        for view in views:
            proposed = propose_seeds(
                view.heat[0].cpu().numpy(), 2 * self.pixel_m, self.settings.seed_heat
            )
            seeds = np.concatenate([hints.seeds, proposed, hints.dead_ends])
            passes.append(
                walk(
                    self.policy,
                    view if own_view is None else own_view,
                    valid,
                    [seeds],
                    self.settings,
                )
            )
        lines = propose(reduce(_with_new_links, passes), evidence)
        return weighed_by_roads(off_motorways(lines, hints.roads), hints.roads), evidence

    def _views(self, rgb: Pixels, valid: Bools, roads: Graph) -> list[View]:
        """One for each pass. Each restart sees the image another way round, and the first all."""
        # Where there is no road at all, the roads may just not reach.
        known, looks = roads if len(roads.segments) else None, self.settings.looks
        turns = range(min(len(ORIENTATIONS), looks * self.settings.restarts))
        views = [
            self.scout.see(rgb[None], valid[None], turns[at : at + looks], known)
            for at in turns[::looks]
        ]
        return [pool_looks(views), *views] if views[1:] else views

    def trace(self, rgb: Pixels, valid: Bools) -> Graph:
        """The finished lines of a scene that has no neighbours."""
        proposed, evidence = self.propose(rgb, valid)
        return prune(proposed, evidence.is_at_edge)[0]


def _with_new_links(drawn: Graph, other: Graph) -> Graph:
    return Graph.stack(attach(drawn, other, thresholds.OVERLAP_M)).welded()


def load_tracer(model: str | Path, settings: RolloutSettings, device: str = "auto") -> Tracer:
    """The paper's policy never sees a whole window, so the shipped model scouts for it."""
    place = choose_device(device)
    policy = load_checkpoint(model).policy.to(place)
    scout = policy if isinstance(policy, FastPolicy) else load_checkpoint().policy.to(place)
    assert isinstance(scout, FastPolicy)
    return Tracer(policy, scout, settings)
