"""The shipped models on the validation and test sites: the tables in the docs.

python -m tests.benchmarks.quality [sites] [options] [coarse] [grid] [paper]
"""

import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import rasterio

from sidewalkmapper import evaluate
from sidewalkmapper.datasets.layouts import open_splits
from sidewalkmapper.evaluation.prediction import Prediction
from sidewalkmapper.evaluation.protocols import trace_from_image
from sidewalkmapper.evaluation.scores import INVENTORY, scores
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.mosaic import open_sheets
from sidewalkmapper.policy.model_file import shipped_model
from sidewalkmapper.tracing.rollout_settings import at_quality
from sidewalkmapper.tracing.tracer import load_tracer
from tests.benchmarks.ground import site_folder
from tests.support.town import f1, write_raster

GROUPS = {
    "Unseen test cities": ("bellingham", "christchurch", "flanders"),
    "Unseen validation cities": ("muenster", "poznan", "toronto"),
}
UNSEEN = [name for names in GROUPS.values() for name in names]
OTHERS = (
    "pardubice-south",
    "boston-public-garden",
    "cambridge-harvard-south",
    "tyrol-east",
    "usgs-suburbs",
)
SHOWN = ("f1", "routes", "precision", "recall", "travsim", "iou")
GRID_PLACES = 4


def table(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def row(name, *values):
    cells = ("" if one is None else one if isinstance(one, str) else f"{one:.3f}" for one in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


@cache
def site(name):
    return open_splits(site_folder(name), [""])[""][0]


@cache
def tracer(quality, restarts=1):
    return load_tracer(shipped_model(quality), at_quality(quality).changed({"restarts": restarts}))


@cache
def traced(name, quality="balanced", roads=False, seed=0, restarts=1):
    return trace_from_image(tracer(quality, restarts), site(name), seed, roads)


@cache
def tallied(name, **options):
    return traced(name, **options).tally(site(name), quick=True)


def mean(names, wanted, **options):
    return [
        np.mean([scores(tallied(name, **options))[score] for name in names]) for score in wanted
    ]


def sites():
    table("Site", "F1", "Routes", "Precision", "Recall", "TravSim", "IoU")
    for title, names in GROUPS.items():
        row(f"**{title}**", *mean(names, SHOWN))
        for name in names:
            row(name, *mean([name], SHOWN))
    for name in OTHERS:
        row(name, *mean([name], SHOWN))
        for theirs in site_folder(name).glob("tile2net.gpkg"):
            found = evaluate(theirs.parent, predictions=theirs)["overall"]
            row("↳ Tile2Net", *(found[score] for score in SHOWN))
    groups = [*GROUPS.values(), UNSEEN, ["cambridge-harvard-south"]]
    pooled = [scores(sum(map(tallied, names[1:]), tallied(names[0]))) for names in groups]
    table("Pooled", *GROUPS, "All six", "Cambridge")
    for score in INVENTORY:
        row(f"`{score}`", *(one[score] for one in pooled))


def options():
    table("F1 / routes", *GROUPS, "pardubice-south")
    for title, chosen in {
        "Defaults": {},
        "`--quality fast`": {"quality": "fast"},
        "`--quality best`": {"quality": "best"},
        "`--restarts 4`": {"restarts": 4},
        "`--roads`": {"roads": True},
    }.items():
        groups = [*GROUPS.values(), ["pardubice-south"]]
        row(
            title,
            *("{:.3f} / {:.3f}".format(*mean(names, SHOWN[:2], **chosen)) for names in groups),
        )


def coarse():
    """Each site is averaged down by GDAL, saved, and traced from that file."""
    table("At 60 cm", "F1 against the sharp map", "F1", "Routes")
    rows = []
    for name in UNSEEN:
        sharp, path = site(name), site_folder(name) / "image.tif"
        with rasterio.open(path) as source, tempfile.TemporaryDirectory() as folder:
            grid = Grid.over(sharp.crs, source.bounds, 0.6)
            window = source.window(*grid.bounds)
            bands = source.read(
                [1, 2, 3], out_shape=grid.shape, window=window, boundless=True,
                resampling=rasterio.enums.Resampling.average,
            )  # fmt: skip
            file = write_raster(
                Path(folder) / "a.tif", bands, crs=grid.crs, transform=grid.transform
            )
            found = trace_from_image(
                tracer("balanced"), replace(sharp, imagery=open_sheets([file])), 0, False
            )
        own = scores(Prediction(found.graph).tally(sharp, quick=True))
        rows.append([f1(found.graph, traced(name).graph), own["f1"], own["routes"]])
        row(name, *rows[-1])
    row("**Mean**", *np.mean(rows, axis=0))


def grid():
    table("Range over places of the window grid", "F1", "Routes", "TravSim")
    runs = [
        scores(tallied("pardubice-south", **{"seed": seed} if seed else {}))
        for seed in range(GRID_PLACES)
    ]
    row(
        "pardubice-south",
        *(np.ptp([run[name] for run in runs]) for name in ("f1", "routes", "travsim")),
    )


def paper():
    table("The default model, by the paper's protocol", "IoU")
    for title, names in GROUPS.items():
        reports = [evaluate(site_folder(name), protocol="paper") for name in names]
        row(title, np.mean([report["overall"]["iou"] for report in reports]))


if __name__ == "__main__":
    sections = [sites, options, coarse, grid, paper]
    for section in sections:
        if section.__name__ in sys.argv or not sys.argv[1:]:
            section()
