"""The log of a run, and the plot of its curves."""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sidewalkmapper.files import atomic

Entry = dict[str, Any]
NOT_PLOTTED = {"stage", "epoch", "minutes"}


def write_journal(folder: Path, history: list[Entry]) -> None:
    with atomic(folder / "log.jsonl") as draft:
        draft.write_text("".join(json.dumps(entry) + "\n" for entry in history))
    stages = list(dict.fromkeys(entry["stage"] for entry in history))
    figure = Figure(figsize=(4.5 * len(stages), 6))
    # Fixed margins, since working them out takes most of the time.
    figure.subplots_adjust(left=0.15 / len(stages), right=0.98, top=0.94, bottom=0.09, wspace=0.25)
    for stage, (top, bottom) in zip(
        stages, figure.subplots(2, len(stages), squeeze=False).T, strict=True
    ):
        entries = [entry for entry in history if entry["stage"] == stage]
        for name in sorted({name for entry in entries for name in entry} - NOT_PLOTTED):
            points = [(entry["epoch"], entry[name]) for entry in entries if name in entry]
            axes = bottom if name.startswith("val_") else top
            axes.plot(*zip(*points, strict=True), marker=".", label=name)
            axes.legend()
        top.set_title(stage)
        bottom.set_xlabel("epoch")
    with atomic(folder / "curves.png") as draft:
        figure.savefig(draft)
