"""The shipped model on the validation and test sites: the tables in the docs.

python -m tests.benchmarks.quality
"""

import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sidewalkmapper.network.table import joined
from sidewalkmapper.tracing.known import Known

from sidewalkmapper import evaluate
from sidewalkmapper.datasets.layouts import open_splits
from sidewalkmapper.evaluation.protocols import trace_from_image
from sidewalkmapper.evaluation.scores import scores, tally
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import WINDOW_M, plan_windows
from sidewalkmapper.tracing.area import trace_area
from sidewalkmapper.tracing.rollout_settings import at_quality
from sidewalkmapper.tracing.tracer import load_tracer
from sidewalkmapper.tracing.window_job import WindowJob
from sidewalkmapper.tracing.workers import threads
from sidewalkmapper.training.photometric import CROWN_PX, harvest_canopy

SITES = Path(os.environ.get("SIDEWALKMAPPER_DATA", "")) / "sites"
SHOWN = ("iou", "travsim", "precision", "f1", "routes")
GRID_PLACES = 6


def table(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def row(name, *values):
    print(
        f"| {name} | {' | '.join(value if isinstance(value, str) else f'{value:.3f}' for value in values)} |",
        flush=True,
    )


def scored(graph, site):
    return scores(
        tally(graph.clipped(site.area), site.paths.clipped(site.area), site.cells, quick=True)
    )


def by_site(sites, tracer):
    table(
        "Site",
        "IoU",
        "TravSim",
        "Precision",
        "F1",
        "Routes",
        "Kinds",
        "Crossings",
        "Precision of the surest 80%",
    )
    for site in sites:
        graph = trace_from_image(tracer, site, 0, False)
        order = np.argsort(-graph.confidence)
        surest = graph.keep(order[np.cumsum(graph.lengths_m[order]) <= 0.8 * graph.length_m])
        found = scored(graph, site)
        row(
            site.name,
            *(found[name] for name in (*SHOWN, "kinds", "crossing_precision")),
            scored(surest, site)["precision"],
        )
        for theirs in SITES.glob(f"*/{site.name}/tile2net.gpkg"):
            found = evaluate(theirs.parent, predictions=theirs)["overall"]
            row("↳ Tile2Net", *(found[name] for name in SHOWN), "", "", "")


def by_cover(sites, tracer):
    """The same ground, before and after a third of it is put under real leaves or deep shadow."""
    table("Confidence of lines on covered ground", "Before", "Under leaves", "In shadow")
    rng = np.random.default_rng(0)
    scenes = [site.scene_on(Grid.over(site.crs, site.area.bounds, 0.25, 4)) for site in sites]
    crowns = harvest_canopy(scenes, rng)
    for scene in scenes:
        height, width = scene.valid.shape
        rows, columns = height // CROWN_PX + 1, width // CROWN_PX + 1
        chosen = np.kron(rng.random((rows, columns)) < 1 / 3, np.ones((CROWN_PX, CROWN_PX), bool))
        covered = chosen[:height, :width]
        picks = rng.integers(len(crowns), size=(rows, columns))
        leaves = np.vstack([np.hstack([crowns[at] for at in line]) for line in picks])
        means = []
        for cover in (scene.rgb, leaves[:height, :width], scene.rgb // 7):
            graph = tracer.trace(np.where(covered[..., None], cover, scene.rgb), scene.valid)
            column, line = (graph.middles * 4).astype(int).T
            means.append(graph.mean_by(covered[line, column].astype(int), graph.confidence)[1])
        row(scene.name, *means)


def by_option(sites):
    table("Options", "IoU", "TravSim", "Precision", "F1", "Routes", "Kinds", "Relative time")
    options = {
        f"`--quality {name}`": (at_quality(name), False) for name in ("fast", "balanced", "best")
    }
    options |= {
        "`--roads`": (at_quality("fast"), True),
        "`--restarts 4`": (at_quality("fast").changed({"restarts": 4}), False),
    }
    options["The same, by summed margin"] = (
        at_quality("fast").changed({"restarts": 4, "margin": "sum"}),
        False,
    )
    first_s = None
    for name, (settings, roads) in options.items():
        tracer, began = load_tracer("default", settings), time.process_time()
        graphs = [trace_from_image(tracer, site, 0, roads).clipped(site.area) for site in sites]
        seconds = time.process_time() - began
        first_s = first_s or seconds
        found = scores(
            sum(
                (
                    tally(graph, site.paths, site.cells, quick=True)
                    for graph, site in zip(graphs, sites, strict=True)
                ),
                Counter(),
            )
        )
        row(name, *(found[score] for score in (*SHOWN, "kinds")), f"{seconds / first_s:.1f}")


def by_damage(sites, tracer):
    table("F1 on", "As it is", "Blurred to 0.3 m", "Turned by 37°", "A third darker")
    for site in sites:
        scene = site.scene_on(Grid.over(site.crs, site.area.bounds, 0.25, 4))
        height, width = scene.valid.shape
        small = cv2.resize(
            scene.rgb, None, fx=0.25 / 0.3, fy=0.25 / 0.3, interpolation=cv2.INTER_AREA
        )
        side = int(np.hypot(height, width))
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), 37, 1)
        turn[:, 2] += (side - width) / 2, (side - height) / 2
        turned = replace(
            scene,
            rgb=cv2.warpAffine(scene.rgb, turn, (side, side), flags=cv2.INTER_CUBIC),
            valid=cv2.warpAffine(
                scene.valid.view(np.uint8), turn, (side, side), flags=cv2.INTER_NEAREST
            )
            > 0,
            paths=scene.paths.moved(
                ((scene.paths.xy * 4 - 0.5) @ turn[:, :2].T + turn[:, 2] + 0.5) / 4
            ),
        )
        blurred = replace(
            scene, rgb=cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)
        )
        darker = replace(scene, rgb=(scene.rgb * (2 / 3)).astype(np.uint8))
        row(
            site.name,
            *(
                scores(tally(tracer.trace(one.rgb, one.valid), one.paths, quick=True))["f1"]
                for one in (scene, blurred, turned, darker)
            ),
        )


def by_grid(sites, tracer):
    table("Range over places of the grid", "TravSim", "F1", "Routes")
    tips, metres = np.zeros(2), np.zeros(2)
    for site in sites:
        runs = []
        for shift_m in np.arange(GRID_PLACES) * 53.0:
            with threads(WindowJob(site.imagery, tracer, Known())) as workers:
                graph = joined(
                    trace_area(workers, plan_windows(site.area, site.crs, 0.25, shift_m))
                )
            runs.append(scored(graph, site))
            inner = graph.densified(1.0).clipped(site.area.buffer(-3))
            dead_ends = graph.xy[graph.degree == 1]
            dead_ends = dead_ends[np.isin(dead_ends @ [1, 1j], inner.xy @ [1, 1j])]
            for count, xy, weights in (
                (tips, dead_ends, None),
                (metres, inner.middles, inner.lengths_m),
            ):
                is_near = (
                    np.abs((xy - shift_m + WINDOW_M / 2) % WINDOW_M - WINDOW_M / 2) < 10
                ).any(axis=1)
                count += np.bincount(is_near, weights, 2)
        row(
            site.name,
            *(np.ptp([run[name] for run in runs]) for name in ("travsim", "f1", "routes")),
        )
    far, near = tips / metres * 1000
    print(
        f"\nDead ends per km: {near:.1f} within 10 m of a window's border ({tips[1]:.0f} of them), {far:.1f} elsewhere."
    )


def main():
    splits = open_splits(SITES, ["test", "val"])
    sites, tracer = splits["test"] + splits["val"], load_tracer("default", at_quality("fast"))
    by_site(sites, tracer)
    by_cover(sites, tracer)
    by_option(splits["val"])
    by_damage(sites, tracer)
    by_grid(sites, tracer)


if __name__ == "__main__":
    main()
