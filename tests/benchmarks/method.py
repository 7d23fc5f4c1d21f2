"""Trains and scores Pre, Global and Local for both policies, and prints the table in the docs.

python -m tests.benchmarks.method OUT [--only fast|plain|paper]

Each run has a folder in OUT, and a finished one is not trained again.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import torch

from sidewalkmapper import evaluate, train
from sidewalkmapper.policy.checkpoint import build_policy, load_checkpoint, save_checkpoint
from sidewalkmapper.tracing.walk import walk
from sidewalkmapper.training import objective
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.data import real_scenes
from sidewalkmapper.training.grpo import Grpo
from sidewalkmapper.training.recipe import PRESETS
from sidewalkmapper.training.rewards import Scorer, Truth

SITES = Path(os.environ.get("SIDEWALKMAPPER_DATA", "")) / "sites"
GRPO_SEEDS = (0, 1, 2)
# As many updates of imitation as take the time of one GRPO stage.
LONGER_PRE = "maps.epochs = 0\npre = {epochs = 2, steps = 330, learning_rate = 1e-3}"
# The paper's kind of Pre: the teacher's own walks, with nothing learnt from the policy's mistakes.
PLAIN_PRE = """
maps.epochs = 0
data.doubt = 0
pre = {epochs = 1, steps = 750, own_share = 0, soft_targets = false}
"""
PAPER_BUDGET = """
data.seeded_val_scenes = 12
pre = {epochs = 2, steps = 500}
grpo = {epochs = 1, steps = 6, scenes = 4}
"""


def trained(folder, settings="", **options):
    if not (folder / "finished").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.toml").write_text(settings)
        train(SITES, folder, config=folder / "config.toml", resume=True, **options)
        (folder / "finished").touch()
    return folder


def fresh_head(out):
    trained_policy = load_checkpoint(out / "fast-pre/best.safetensors").policy
    torch.manual_seed(0)
    policy = build_policy(trained_policy.config)
    policy.encoder = trained_policy.encoder
    save_checkpoint(out / "fresh-head.safetensors", policy)
    return out / "fresh-head.safetensors"


def scored(folder, protocol, split):
    report = folder / f"{protocol}-{split}.json"
    if not report.exists():
        evaluate(
            SITES,
            model=folder / "best.safetensors",
            protocol=protocol,
            split=split,
            json_file=report,
        )
    return json.loads(report.read_text())["overall"]


def row(name, folders, protocols=("proposed", "paper")):
    cells = ["", ""] * (2 - len(protocols))
    for protocol in protocols:
        for split in ("val", "test"):
            runs = np.array(
                [
                    [scored(folder, protocol, split)[score] for score in ("iou", "travsim")]
                    for folder in folders
                ]
            )
            spread = [
                f" ±{value:.3f}" if len(runs) > 1 else ""
                for value in runs.std(axis=0, ddof=len(runs) > 1)
            ]
            cells.append(
                " / ".join(
                    f"{mean:.3f}{plus}"
                    for mean, plus in zip(runs.mean(axis=0), spread, strict=True)
                )
            )
    minutes = np.mean(
        [
            json.loads((folder / "log.jsonl").read_text().splitlines()[-1])["minutes"]
            for folder in folders
        ]
    )
    print(f"| {name} | {minutes:.1f} | {' | '.join(cells)} |", flush=True)


def sampled_and_greedy(model):
    """IoU of the raw walks on validation crops: sampled, as GRPO scores them, and as `infer` walks."""
    recipe = PRESETS["default"].changed(
        {"data": {"augment": False}, "grpo": {"link_reward": 0, "empty_m2": 0, "group": 2}}
    )
    policy, rng = load_checkpoint(model).policy, np.random.default_rng(0)
    crops = CropSampler(real_scenes(SITES, policy.config.pixel_m)[1], 0, False)
    scenes = [scene for scene in (crops.draw(64, rng) for _ in range(150)) if scene.paths.length_m]
    grpo, sampled, greedy = Grpo(policy, policy, recipe, crops, local=False), [], []
    for scene in scenes:
        view, valid = grpo.look([scene], rng)
        sampled += [one.reward for one in grpo._sample([scene], view, valid, rng)[0]]
        scorer = Scorer(Truth(scene, 1.0))
        for ends in walk(
            policy, view, valid[0], [grpo.own_seeds(view, 0, scene, rng)], recipe.rollout
        ).ends.tolist():
            scorer.step(*ends)
        greedy.append(scorer.iou())
    return f"sampled {np.mean(sampled):.3f}, greedy {np.mean(greedy):.3f}"


def scenes_a_minute(model, preset, count):
    """GRPO on the same 100 m scenes. The paper's policy goes one state at a time, as in its code."""
    recipe = PRESETS[preset].changed({"grpo": {"group": 4}})
    policy = load_checkpoint(model).policy
    crops, rng = (
        CropSampler(real_scenes(SITES, policy.config.pixel_m)[0], 0, False),
        np.random.default_rng(0),
    )
    scenes = [crops.draw(100, rng) for _ in range(count)]
    grpo = Grpo(policy, load_checkpoint(model).policy, recipe, crops, local=True)
    objective.PROBES_PER_BATCH = 1 if preset == "paper" else objective.PROBES_PER_BATCH
    began = time.perf_counter()
    grpo.backward(scenes, rng)
    return count * 60 / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", choices=["fast", "plain", "paper"])
    out, only = vars(parser.parse_args()).values()
    print(
        "| Model | Minutes | Proposed, val | Proposed, test | Paper's, val | Paper's, test |\n|---|---|---|---|---|---|"
    )
    if only in (None, "fast"):
        pre = trained(out / "fast-pre", preset="fast", stage="pre")
        start = {"start_from": pre / "best.safetensors"}
        row("Fast, Pre", [pre])
        for stage in ("local", "global"):
            runs = [
                trained(out / f"fast-{stage}-{seed}", stage=stage, seed=seed, **start)
                for seed in GRPO_SEEDS
            ]
            row(f"Fast, {stage.title()}", runs)
        row(
            "Fast, Pre for longer",
            [trained(out / "fast-longer", LONGER_PRE, stage="pre", seed=1, **start)],
        )
    if only in (None, "plain"):
        plain = trained(out / "plain-pre", PLAIN_PRE, stage="pre", start_from=fresh_head(out))
        row("Fast, teacher-only Pre", [plain])
        start = {"start_from": plain / "best.safetensors", "stage": "local"}
        row(
            "The same, then Local",
            [trained(out / f"plain-local-{seed}", seed=seed, **start) for seed in GRPO_SEEDS],
        )
    if only in (None, "paper"):
        pre = trained(out / "paper-pre", PAPER_BUDGET, preset="paper", stage="pre")
        row("ResNet-18, Pre", [pre], ["paper"])
        for stage in ("local", "global"):
            run = trained(
                out / f"paper-{stage}",
                PAPER_BUDGET,
                preset="paper",
                stage=stage,
                start_from=pre / "best.safetensors",
            )
            row(f"ResNet-18, {stage.title()}", [run], ["paper"])
    if not only:
        for name in ("fast-pre", "fast-global-0", "fast-local-0"):
            print(f"\nRaw IoU of {name}: {sampled_and_greedy(out / name / 'best.safetensors')}.")
        fast = scenes_a_minute(out / "fast-pre/best.safetensors", "default", 8)
        paper = scenes_a_minute(out / "paper-pre/best.safetensors", "paper", 8)
        print(
            f"\nGRPO scenes a minute: fast {fast:.0f}, the paper's at batch 1 {paper:.1f}: {fast / paper:.0f} times."
        )


if __name__ == "__main__":
    main()
