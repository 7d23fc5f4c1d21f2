"""`sidewalkmapper eval`"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option, echo

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_table, progress_bar

TITLES = {
    "iou": "IoU",
    "iou_2m": "2 m",
    "iou_4m": "4 m",
    "travsim": "TravSim",
    "tp": "TP",
    "fp": "FP",
    "fn": "FN",
    "avg_degree": "AvgDeg",
    "precision": "Prec.",
    "recall": "Recall",
    "f1": "F1",
    "routes": "Routes",
}
INVENTORY_TITLES = {
    "crossings_right": "Crossings right",
    "crossings_found": "found",
    "crossings_straight": "straight",
    "marked_right": "Marked right",
    "marked_found": "found",
    "width_given": "Width given",
    "width_error_m": "error, m",
    "constant_error_m": "a constant's",
    "review_right": "Review right",
    "review_found": "found",
}


def command(
    dataset: Annotated[
        str, Option(metavar="NAME_OR_DIR", help="A folder, or seattle, dc or portland.")
    ],
    model: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="A checkpoint, if not the shipped one.")
    ] = None,
    predictions: Annotated[
        str | None, Option(metavar="FILE", help="Score a line layer, not a model.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="NAME_OR_FILE", help="A second model, to compare scene by scene."),
    ] = None,
    protocol: Annotated[
        Literal["proposed", "paper"],
        Option(help="Seeds from the image, or from the truth as in the paper."),
    ] = "proposed",
    split: Annotated[
        Literal["train", "val", "test"] | None, Option(help="One split. By default, all but train.")
    ] = None,
    runs: Annotated[int, Option(min=1, help="Seeds to take the mean and spread over.")] = 1,
    data_root: Annotated[Path | None, Option(help="A folder that holds the named dataset.")] = None,
    json_file: Annotated[
        Path | None, Option("--json", help="Also write the report as JSON.")
    ] = None,
    error_maps: Annotated[
        Path | None, Option(help="A folder for pictures of what was found, missed and invented.")
    ] = None,
    overwrite: options.Overwrite = False,
    roads: Annotated[bool, Option("--roads", help="Give the tracer each site's roads.")] = False,
    quality: options.Quality = "balanced",
    top_k: options.TopK = None,
    restarts: options.Restarts = None,
    device: options.Device = "auto",
) -> None:
    """Score a model, or any line layer, against labelled sites."""
    arguments = dict(locals())
    with progress_bar("Scoring") as progress:
        report = sidewalkmapper.evaluate(**arguments, progress=progress)
    echo(f"Protocol: {report['protocol_label']}")
    _print_scores(report)
    if second := report.get("against"):
        _print_scores(second)
        echo(f"\n{second['subject']} less {report['subject']}")
        rows = [
            [name, *(_number(change, "+.3f") for change in one.values())]
            for name, one in second["scenes"].items()
        ]
        rows += [
            [side.replace("_", " "), *map(str, second[side].values())]
            for side in ("first_ahead", "second_ahead")
        ]
        print_table(["Scene", *(TITLES[name] for name in second["first_ahead"])], rows)
    if report["skipped"]:
        echo(
            f"Note: skipped {report['skipped']} sample(s) with no labels, or a graph that does "
            "not fit its mask."
        )
    for note in report["notes"]:
        echo(f"Note: {note}")


def _print_scores(report: dict[str, Any]) -> None:
    echo(f"\n{report['subject']}")
    for titles in (TITLES, INVENTORY_TITLES):
        rows = []
        for name, scores in [*report["sites"].items(), ("overall", report["overall"])]:
            rows.append([name, *(_number(scores[score]) for score in titles)])
            if any(scores["spread"][score] is not None for score in titles):
                rows.append(["  ±", *(_number(scores["spread"][score]) for score in titles)])
        print_table(["Site", *titles.values()], rows)


def _number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)
