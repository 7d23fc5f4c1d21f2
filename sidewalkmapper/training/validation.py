"""Scores a policy on held-back scenes, the way it will be used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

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
        for scene in islice(_small_scenes(scenes), recipe.data.seeded_val_scenes):
            sums += tally(_walk_from_truth(policy, scene, recipe), scene.paths, quick=True)
    found = {name: value or 0.0 for name, value in scores(sums).items()}
    shown = {name: found[name] for name in ("iou", "precision", "f1", "routes")}
    return shown | {"score": float(np.mean([found[name] for name in judged]))}


def _small_scenes(scenes: Sequence[Scene]) -> Iterator[Scene]:
    size = round(SEEDED_SCENE_M / scenes[0].pixel_m)
    places = [
        (scene, top, left)
        for scene in scenes
        for top in range(0, scene.valid.shape[0], size)
        for left in range(0, scene.valid.shape[1], size)
    ]
    for index in np.random.default_rng(0).permutation(len(places)):
        scene, top, left = places[index]
        if (part := scene.part(top, left, size, size)).paths.length_m:
            yield part


def _walk_from_truth(policy: Policy, scene: Scene, recipe: Recipe) -> Graph:
    view = policy.see(scene.rgb[None], scene.valid[None])
    seed = scene.true_seed(np.random.default_rng(0))
    return walk(policy, view, scene.valid, [seed], recipe.rollout)
