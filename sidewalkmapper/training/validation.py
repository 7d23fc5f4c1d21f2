"""Scores a policy on held-back scenes, the way it will be used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

import cv2
import numpy as np

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.evaluation.scores import Tally, scores, tally
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.tracing.tracer import Tracer
from sidewalkmapper.tracing.walk import walk
from sidewalkmapper.training.recipe import Recipe

SEEDED_SCENE_M = 100


def validate_walkers(policy: Policy, scenes: Sequence[Scene], recipe: Recipe) -> dict[str, float]:
    """With proposed seeds the score is the mean of IoU, F1 and routes; with true seeds, IoU."""
    sums: Tally = Counter()
    if isinstance(policy, FastPolicy) and not recipe.data.true_seeds:
        tracer, judged = Tracer(policy, policy, recipe.rollout), ["iou", "f1", "routes"]
        for scene in scenes:
            sums += tally(tracer.trace(scene.rgb, scene.valid), scene.paths, quick=True)
    else:
        judged = ["iou"]
        for scene in small_scenes(scenes, recipe.data.seeded_val_scenes):
            sums += tally(_walk_from_truth(policy, scene, recipe), scene.paths, quick=True)
    found = {name: value or 0.0 for name, value in scores(sums).items()}
    shown = {name: found[name] for name in ("iou", "precision", "f1", "routes")}
    return shown | {"score": float(np.mean([found[name] for name in judged]))}


def small_scenes(scenes: Sequence[Scene], count: int) -> Iterator[Scene]:
    """Squares round true vertices, each with only the piece of ground that its vertex is on.

    A walker cannot cross the gaps between the chips of a sheet.
    """
    rng, size = np.random.default_rng(0), round(SEEDED_SCENE_M / scenes[0].pixel_m / 4) * 4
    for scene in islice(cycle(scene for scene in scenes if scene.paths.length_m), count):
        for x, y in (scene.true_seed(rng) / scene.pixel_m).astype(int):
            top, left = max(0, y - size // 2), max(0, x - size // 2)
            part = scene.part(top, left, size, size)
            piece = cv2.connectedComponents(part.valid.view(np.uint8), connectivity=4)[1]
            valid, paths = piece == piece[y - top, x - left], part.paths.densified(2.0)
            column, row = (paths.middles / part.pixel_m).astype(int).T
            is_seen = valid[row.clip(max=len(valid) - 1), column.clip(max=valid.shape[1] - 1)]
            yield replace(part, valid=valid, paths=paths.keep(is_seen))


def _walk_from_truth(policy: Policy, scene: Scene, recipe: Recipe) -> Graph:
    view = policy.see(scene.rgb[None], scene.valid[None])
    seed = scene.true_seed(np.random.default_rng(0))
    return walk(policy, view, scene.valid, [seed], recipe.rollout)
