"""`sidewalkmapper train`"""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli.display import print_table, stages_bar
from sidewalkmapper.cli.options import Device
from sidewalkmapper.cli.tuning import keep_freed_memory

SCORES = {"f1": "F1", "precision": "Precision", "routes": "Routes", "iou": "IoU"}


def command(
    data: Annotated[
        Path | None, Option(help="A dataset. Without one, scenes are synthetic.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for checkpoints, log and curves.")] = Path("run"),
    preset: Annotated[
        str | None, Option(help="default, fast, paper or paper-cpu; with --from alone, adapt.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file that changes the preset.")] = None,
    stage: Annotated[
        Literal["pre", "global", "local"] | None, Option(help="Run one stage alone.")
    ] = None,
    backbone: Annotated[str | None, Option(help="A timm model name.")] = None,
    start_from: Annotated[
        str | None, Option("--from", help="Start from a checkpoint, or 'default'.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    max_minutes: Annotated[
        float | None, Option(min=0, help="Save and stop after this long.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds every random choice.")] = None,
    device: Device = "auto",
) -> None:
    """Train a model by imitation, then by GRPO."""
    arguments = dict(locals())
    keep_freed_memory()

    def say(text: str) -> None:
        if os.environ.get("RANK", "0") == "0":
            echo(text)

    def report(entry: dict[str, Any]) -> None:
        figures = (
            f"{name} {value:.3f}" for name, value in entry.items() if isinstance(value, float)
        )
        say(f"{entry['stage']} epoch {entry['epoch']}: {', '.join(figures)}")

    if data is None:
        say("No --data was given, so this trains on synthetic scenes only.")
    with stages_bar() as progress:
        result = sidewalkmapper.train(**arguments, report=report, progress=progress)
    if not result.finished:
        left = ", then ".join(f"{steps} of {stage}" for stage, steps in result.steps_left.items())
        say(f"Stopped at --max-minutes, with the run saved in {out}. Steps left: {left or 'none'}.")
        say("To go on, run the same command with --resume.")
        if not result.model:
            say("There is no model to trace with yet: the first comes after an epoch of pre.")
    if result.before and result.after:
        rows = [
            (title, *(f"{scores[name]:.3f}" for name in SCORES))
            for title, scores in (("Before", result.before), ("After", result.after))
        ]
        print_table(("Held back", *SCORES.values()), rows)
    if result.before and result.after and result.after["score"] <= result.before["score"]:
        say(f"{result.model} is no better than {start_from}. Keep to that, or add more data.")
    elif result.model:
        say(f"The best model on validation is {result.model}")
