"""Pools the tallies of sites and seeds into the figures that are reported."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sidewalkmapper.evaluation.scores import Scores, Tally, scores

Tallies = dict[str, dict[str, list[Tally]]]
"""By site, then by scene, one for each seed."""

COMPARED = ("iou", "travsim", "f1", "routes")


def summarise(tallies: Tallies) -> dict[str, Any]:
    """`overall` pools lengths, areas, cells and trips, so a large site counts for more."""
    everything = [seeds for scenes in tallies.values() for seeds in scenes.values()]
    sites = {name: over_seeds(list(scenes.values())) for name, scenes in tallies.items()}
    return {"overall": over_seeds(everything), "sites": sites}


def over_seeds(scenes: Sequence[list[Tally]]) -> dict[str, Any]:
    """The mean of each score over the seeds, and under `spread` its standard deviation."""
    runs: list[Scores] = [scores(sum(run, Counter())) for run in zip(*scenes, strict=True)]
    mean: dict[str, Any] = {}
    spread: dict[str, Any] = {}
    for name in scores(Counter()):
        values = [value for run in runs if (value := run[name]) is not None]
        mean[name] = float(np.mean(values)) if values else None
        spread[name] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return mean | {"spread": spread}


def compare(first: Tallies, second: Tallies) -> dict[str, Any]:
    """The second's scores less the first's for each scene, and how often each is ahead."""
    changes = {}
    for site, scenes in first.items():
        for scene, seeds in scenes.items():
            before, after = over_seeds([seeds]), over_seeds([second[site][scene]])
            changes[scene] = {
                name: None if None in (before[name], after[name]) else after[name] - before[name]
                for name in COMPARED
            }
    ahead = {
        side: {
            name: sum(sign * (one[name] or 0) > 0 for one in changes.values()) for name in COMPARED
        }
        for side, sign in (("first_ahead", -1), ("second_ahead", 1))
    }
    return {"scenes": changes, **ahead}
