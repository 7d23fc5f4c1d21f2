"""Runs the stages of a recipe on plain arrays, with checkpoints from which it resumes exactly."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from torch import Tensor

from sidewalkmapper.datasets.scene import Scene, fingerprint
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.checkpoint import Checkpoint, save_checkpoint
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.grpo import Grpo
from sidewalkmapper.training.imitation import Imitation
from sidewalkmapper.training.journal import Entry, write_journal
from sidewalkmapper.training.lessons import lessons
from sidewalkmapper.training.maps import Mapping
from sidewalkmapper.training.objective import Objective
from sidewalkmapper.training.optimiser import Optimiser
from sidewalkmapper.training.recipe import Recipe
from sidewalkmapper.training.team import Team

LAST, BEST = "last.safetensors", "best.safetensors"
SAVE_EVERY_S = 120
STAGE_SEEDS = {"maps": 0, "pre": 1, "global": 2, "local": 2}

ShowProgress = Callable[[str, int, int], None]
"""Is told the stage, its steps that are done, and how many it has."""


@dataclass
class Progress:
    """Where a run stands. With the weights and the optimiser's state, all that resume needs."""

    stage: int = 0
    step: int = 0
    minutes: float = 0.0
    figures: dict[str, list[float]] = field(default_factory=dict)
    history: list[Entry] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        policy: Policy,
        recipe: Recipe,
        train: Sequence[Scene],
        val: Sequence[Scene],
        out: Path,
        team: Team,
    ) -> None:
        self.policy, self.recipe, self.val = policy.to(team.device), recipe, val
        self.out, self.team = out, team
        self.crops = CropSampler(train, recipe.data.synthetic_share, recipe.data.augment)
        self.identity = {
            "recipe": recipe.model_dump(mode="json"),
            "data": fingerprint([*train, *val]),
        }
        self.stages: list[str] = []
        for stage in recipe.stages:
            sees_first = stage == "pre" and isinstance(policy, FastPolicy)
            self.stages += ["maps", stage] if sees_first else [stage]
        self.progress = Progress()
        # In a stage, `reference` is the weights that it holds on to, and `best` its best so far.
        self.reference, self.best = copy.deepcopy(self.policy), copy.deepcopy(self.policy)
        self._optimiser_state: dict[str, Tensor] = {}

    def resume(self, last: Checkpoint) -> None:
        for part, value in self.identity.items():
            if last.notes.get(part) != value:
                noun = "settings" if part == "recipe" else part
                raise SidewalkMapperError(
                    f"The run in {self.out} began with other {noun}. "
                    "Resume it with the same command, or train into another folder."
                )
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in last.extras.items():
            group, _, name = key.partition(".")
            groups[group][name] = tensor
        self.policy.load_state_dict(last.policy.state_dict())
        self.reference.load_state_dict(groups["reference"])
        self.best.load_state_dict(groups["best"])
        self.progress, self._optimiser_state = (
            Progress(**last.notes["progress"]),
            groups["optimiser"],
        )

    def run(self, deadline: float, report: Callable[[Entry], None], show: ShowProgress) -> bool:
        """Train until done, or until `time.monotonic()` passes the deadline. True if done."""
        while self.progress.stage < len(self.stages):
            if not self._run_stage(self.stages[self.progress.stage], deadline, report, show):
                return False
            self.policy.load_state_dict(self.best.state_dict())
            self.reference.load_state_dict(self.best.state_dict())
            self.progress.stage, self.progress.step = self.progress.stage + 1, 0
            self._optimiser_state = {}
        return True

    def steps_left(self) -> dict[str, int]:
        """By stage, in order."""
        left, done = {}, self.progress.step
        for stage in self.stages[self.progress.stage :]:
            objective = self._objective(stage)
            left[stage], done = objective.steps_in_epoch() * objective.schedule.epochs - done, 0
        return {stage: steps for stage, steps in left.items() if steps}

    def _run_stage(
        self, stage: str, deadline: float, report: Callable[[Entry], None], show: ShowProgress
    ) -> bool:
        objective, progress, team = self._objective(stage), self.progress, self.team
        schedule, trained = objective.schedule, objective.trained()
        for name, parameter in self.policy.named_parameters():
            parameter.requires_grad_(name in trained)
        optimiser = Optimiser(trained, schedule)
        optimiser.restore(self._optimiser_state)
        steps = objective.steps_in_epoch()
        left = range(progress.step, steps * schedule.epochs)
        saved_at = began = time.monotonic()
        for lesson, rng in lessons(objective, left, [self.recipe.seed, STAGE_SEEDS[stage]], team):
            figures = objective.backward(lesson, rng)
            team.average_gradients(optimiser.parameters)
            optimiser.step((progress.step + 0.5) / left.stop)
            for name, value in figures.items():
                progress.figures.setdefault(name, []).append(float(value))
            progress.step += 1
            progress.minutes += (time.monotonic() - began) / 60
            if team.leads:
                show(stage, progress.step, left.stop)
            ends_epoch = progress.step % steps == 0
            if ends_epoch:
                self._end_epoch(stage, progress.step // steps, objective, report)
            out_of_time = math.isfinite(deadline) and team.from_leader(time.monotonic() > deadline)
            if team.leads and (ends_epoch or out_of_time or began > saved_at + SAVE_EVERY_S):
                self._save_last(optimiser)
                saved_at = time.monotonic()
            if out_of_time:
                return False
            began = time.monotonic()
        return True

    def _objective(self, stage: str) -> Objective:
        if stage == "maps" and isinstance(self.policy, FastPolicy):
            return Mapping(self.policy, self.recipe, self.crops)
        if stage == "pre":
            return Imitation(self.policy, self.recipe, self.crops)
        return Grpo(self.policy, self.reference, self.recipe, self.crops, local=stage == "local")

    def _end_epoch(
        self, stage: str, epoch: int, objective: Objective, report: Callable[[Entry], None]
    ) -> None:
        progress, team = self.progress, self.team
        if stage == "maps":
            self._average_encoders(epoch)
        scores = team.from_leader(objective.validate(self.val) if team.leads else {})
        entry: Entry = {"stage": stage, "epoch": epoch, "minutes": round(progress.minutes, 2)}
        entry |= {name: round(float(np.mean(seen)), 5) for name, seen in progress.figures.items()}
        entry |= {f"val_{name}": round(value, 5) for name, value in scores.items()}
        rivals = {
            old["stage"] for old in progress.history if old["val_score"] >= entry["val_score"]
        }
        progress.history.append(entry)
        progress.figures = {}
        if stage not in rivals:
            self.best.load_state_dict(self.policy.state_dict())
        if not team.leads:
            return
        notes = self.identity | {"validation": entry}
        if stage not in rivals:
            save_checkpoint(self.out / f"{stage}.safetensors", self.policy, notes)
        # The encoder's score is on another scale than the walkers'.
        if stage != "maps" and rivals <= {"maps"}:
            save_checkpoint(self.out / BEST, self.policy, notes)
        write_journal(self.out, progress.history)
        report(entry)

    def _average_encoders(self, epoch: int) -> None:
        """Late weights overfit. Halfway back to earlier ones, they do better on unseen ground."""
        maps = self.recipe.maps
        has_midpoint = 0 < maps.average_with_epoch < maps.epochs and not maps.average_with_start
        if has_midpoint and epoch == maps.average_with_epoch:
            self.reference.load_state_dict(self.policy.state_dict())
        elif epoch == maps.epochs and (has_midpoint or maps.average_with_start):
            for late, early in zip(
                self.policy.parameters(), self.reference.parameters(), strict=True
            ):
                late.data.lerp_(early, 0.5)

    def _save_last(self, optimiser: Optimiser) -> None:
        groups = {
            "optimiser": optimiser.state(),
            "reference": self.reference.state_dict(),
            "best": self.best.state_dict(),
        }
        extras = {
            f"{group}.{name}": v for group, held in groups.items() for name, v in held.items()
        }
        notes = self.identity | {"progress": asdict(self.progress)}
        save_checkpoint(self.out / LAST, self.policy, notes, extras)
