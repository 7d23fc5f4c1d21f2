"""Trains and scores Pre, Global and Local for both policies, and prints the tables in the docs.

python -m tests.benchmarks.method OUT [fast] [directions] [paper]

Each run has a folder in OUT, and a finished one is not trained or scored again.
"""

import json
import math
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch

from sidewalkmapper import evaluate, train
from sidewalkmapper.cli.tuning import keep_freed_memory
from sidewalkmapper.policy.checkpoint import build_policy, load_checkpoint
from sidewalkmapper.training.data import gather_scenes
from sidewalkmapper.training.recipe import PRESETS
from sidewalkmapper.training.team import Team
from sidewalkmapper.training.trainer import Trainer
from tests.benchmarks.ground import DATA, site_folder
from tests.benchmarks.quality import UNSEEN, row, table

SEEDS = (0, 1, 2)
RECIPE = PRESETS["fast"].changed({"maps": {"epochs": 0, "teacher": ""}})
# As many updates of imitation as take the time of one GRPO stage.
LONGER = {"stages": ["pre"], "pre": {"steps": 1300, "learning_rate": 1e-3}}
PROPOSED, SEEDED = ("f1", "routes", "iou"), ("iou", "iou_2m", "iou_4m", "travsim")
TITLES = "Minutes", "F1", "Routes", "IoU", "Paper's IoU", "At 2 m", "At 4 m", "TravSim"


@cache
def scenes():
    """A head has one epoch, so validation chooses nothing, and one scene will do."""
    taught, held_back = gather_scenes(DATA / "sites", RECIPE)
    return taught, held_back[:1]


def head(folder, changes, start=None):
    """On the shipped small encoder."""
    if not (folder / "best.safetensors").exists():
        recipe = RECIPE.changed(changes)
        torch.manual_seed(recipe.seed)
        policy = (
            load_checkpoint(start / "best.safetensors").policy
            if start
            else build_policy(recipe.policy)
        )
        policy.encoder = load_checkpoint("fast").policy.encoder
        folder.mkdir(parents=True, exist_ok=True)
        trainer = Trainer(policy, recipe, *scenes(), folder, Team(torch.device("cpu")))
        trainer.run(math.inf, lambda entry: None, lambda *progress: None)
    return folder


def scored(folder, protocol, names, wanted):
    """The mean over sites."""
    reports = [folder / f"{protocol}-{name}.json" for name in names]
    for name, report in zip(names, reports, strict=True):
        if not report.exists():
            site = site_folder(name)
            evaluate(site, model=folder / "best.safetensors", protocol=protocol, json_file=report)
    found = [json.loads(report.read_text())["overall"] for report in reports]
    return [np.mean([one[score] or 0 for one in found]) for score in wanted]


def minutes(*folders):
    logs = [(folder / "log.jsonl").read_text().splitlines() for folder in folders]
    return f"{np.mean([json.loads(log[-1])['minutes'] for log in logs]):.1f}"


def fast_row(title, *folders):
    runs = np.array(
        [
            scored(one, "proposed", UNSEEN, PROPOSED) + scored(one, "paper", UNSEEN, SEEDED)
            for one in folders
        ]
    )
    cells = [
        f"{one.mean():.3f}" + (f" ±{one.std(ddof=1):.3f}" if len(one) > 1 else "") for one in runs.T
    ]
    row(title, minutes(*folders), *cells)


def fast(out):
    table("Fast policy", *TITLES)
    pre = head(out / "pre", {"stages": ["pre"]})
    fast_row("Pre", pre)
    for title, changes, seeds in (
        ("Local", {"stages": ["local"]}, SEEDS),
        ("Pre for longer", LONGER, SEEDS),
        ("Global", {"stages": ["global"]}, SEEDS[:1]),
    ):
        fast_row(
            title,
            *(head(out / f"{title}-{seed}", changes | {"seed": seed + 1}, pre) for seed in seeds),
        )


def directions(out):
    table("Directions", *TITLES)
    for count in (18, 72):
        fast_row(
            f"Pre, {count} directions",
            head(out / f"pre-{count}", {"stages": ["pre"], "policy": {"directions": count}}),
        )


def paper(out):
    table("`paper-cpu`, on usgs-suburbs", "Minutes", *TITLES[-4:])
    start = None
    for stage in ("pre", "local"):
        folder = out / f"paper-{stage}"
        if not any(folder.glob("paper-*.json")):
            train(
                DATA / "sites",
                folder,
                preset="paper-cpu",
                stage=stage,
                start_from=start,
                resume=True,
            )
        row(stage.title(), minutes(folder), *scored(folder, "paper", ["usgs-suburbs"], SEEDED))
        start = folder / "best.safetensors"


if __name__ == "__main__":
    keep_freed_memory()
    for section in (fast, directions, paper):
        if section.__name__ in sys.argv or not sys.argv[2:]:
            section(Path(sys.argv[1]))
