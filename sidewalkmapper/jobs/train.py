"""`train`: from a dataset and a few choices to a trained model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.checkpoint import build_policy, load_checkpoint
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.training import recipe as recipes
from sidewalkmapper.training.data import gather_scenes
from sidewalkmapper.training.journal import Entry
from sidewalkmapper.training.recipe import Recipe
from sidewalkmapper.training.team import join_team
from sidewalkmapper.training.trainer import BEST, LAST, ShowProgress, Trainer
from sidewalkmapper.training.validation import validate_walkers


@dataclass(frozen=True)
class TrainResult:
    """`model` is the best checkpoint so far. It is None until the walkers have had an epoch.

    `before` is the validation scores of the model started from, and `after` those of `model`.
    """

    model: Path | None
    finished: bool
    history: list[Entry]
    before: dict[str, float]
    after: dict[str, float]
    steps_left: dict[str, int]


def train(
    data: str | Path | None = None,
    out: str | Path = "run",
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    stage: str | None = None,
    backbone: str | None = None,
    start_from: str | Path | None = None,
    resume: bool = False,
    max_minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    report: Callable[[Entry], None] = lambda entry: None,
    progress: ShowProgress = lambda stage, done, total: None,
) -> TrainResult:
    """Train on a dataset, or on synthetic scenes if there is none, and write the run to `out`."""
    deadline = time.monotonic() + (math.inf if max_minutes is None else max_minutes * 60)
    out = Path(out)
    start = load_checkpoint(start_from).policy if start_from else None
    recipe = recipes.preset(preset or _natural_preset(start, stage))
    if start:
        recipe = recipe.changed({"policy": start.config.model_dump()})
    elif backbone:
        recipe = recipe.changed({"policy": {"partner": ""}})
    if config:
        recipe = recipes.with_config(recipe, Path(config))
    recipe = recipe.changed(
        {"seed": seed, "stages": stage and [stage], "policy": {"backbone": backbone}}
    )
    _check_start(recipe, start)
    last = load_checkpoint(out / LAST) if resume and (out / LAST).exists() else None
    if not resume and any(out.glob("*.safetensors")):
        raise SidewalkMapperError(
            f"{out} holds a run. Continue it with --resume, or choose another --out."
        )
    torch.manual_seed(recipe.seed)
    policy = start or build_policy(recipe.policy, recipe.pretrained and last is None)
    scenes = gather_scenes(Path(data) if data else None, recipe)
    with join_team(choose_device(device)) as team:
        out.mkdir(parents=True, exist_ok=True)
        trainer = Trainer(policy, recipe, *scenes, out, team)
        before = validate_walkers(start, trainer.val, recipe) if start and team.leads else {}
        if last:
            trainer.resume(last)
        finished = trainer.run(deadline, report, progress)
    history = trainer.progress.history
    walked = [entry for entry in history if entry["stage"] != "maps"]
    best = max(walked, key=lambda entry: entry["val_score"], default={})
    after = {k.removeprefix("val_"): float(v) for k, v in best.items() if k.startswith("val_")}
    model = out / BEST if (out / BEST).exists() else None
    return TrainResult(model, finished, history, before, after, trainer.steps_left())


def _natural_preset(start: Policy | None, stage: str | None) -> str:
    if start and start.config.kind == "crop":
        return "paper-cpu" if start.config.sees_paths else "paper"
    return "adapt" if start and not stage else "default"


def _check_start(recipe: Recipe, start: Policy | None) -> None:
    if start is None and recipe.stages[0] != "pre":
        raise SidewalkMapperError(
            f"The {recipe.stages[0]} stage improves a model that has been through Pre. "
            "Give one with --from, such as --from default."
        )
    if start and start.config != recipe.policy:
        differing = [name for name, value in recipe.policy if value != getattr(start.config, name)]
        raise SidewalkMapperError(
            f"The --from model has another {' and '.join(differing)}. Leave that setting out, or "
            "train without --from."
        )
