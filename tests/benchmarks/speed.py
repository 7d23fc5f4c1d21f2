"""Time and peak memory of every job, beside the baselines, in one run.

python -m tests.benchmarks.speed [tracing] [avx2] [inventory] [others] [training]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import geopandas
import numpy as np
import pandas
from rasterio.warp import transform_bounds

from tests.benchmarks.ground import NORTH, TOWN, TOWN_CRS, TOWN_KM2, WEST, Ground
from tests.support.server import Server
from tests.support.town import CRS, command, north_up, write_raster

PAPER_STEPS_PER_KM2 = 10_000
PAPER_STEP = """
import time, timm, torch
with torch.inference_mode():
    resnet, crop = timm.create_model("resnet18").eval(), torch.rand(1, 3, 256, 256)
    resnet(crop)
    began = time.perf_counter()
    for _ in range(200):
        resnet(crop)
print((time.perf_counter() - began) / 200)
"""
API = """
import sys, sidewalkmapper
for _ in range(2):
    result = {}
print(result.seconds)
"""


def measure(words, **environment):
    """Seconds, peak GB and output of a whole process, started small so that none of ours counts."""
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "code = subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL).returncode;"
        "print(code, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, words)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    *output, code, seconds, peak = done.stdout.split()
    assert code == "0", words
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9, output


@cache
def paper_s(**environment):
    """For a km²."""
    return (
        float(measure([sys.executable, "-c", PAPER_STEP], **environment)[2][0])
        * PAPER_STEPS_PER_KM2
    )


def row(job, words, km2=None, **environment):
    seconds, peak_gb, output = measure(words, **environment)
    seconds = float(output[-1]) if job.endswith("second call") else seconds
    ratio = f"{paper_s(**environment) * km2 / seconds:.0f}" if km2 else ""
    print(f"| {job} | {seconds:.1f} | {ratio} | {peak_gb:.2f} |", flush=True)
    return seconds


def writing(ground, name="out.gpkg"):
    return "--out", ground.folder / name, "--overwrite"


def api(call, *arguments):
    return [sys.executable, "-c", API.format(f"sidewalkmapper.{call}"), *arguments]


def tracing(ground, note="", default_km2=16, **environment):
    def infer(job, image, km2, *options):
        return row(
            job + note, command("infer", image, *options, *writing(ground)), km2, **environment
        )

    infer("16 km² of dense city, `--quality fast`", ground.mosaic(16), 16, "--quality=fast")
    infer(f"{default_km2} km² of dense city, defaults", ground.mosaic(default_km2), default_km2)
    roads = "--quality=fast", "--roads", TOWN / "roads.gpkg"
    infer("The town, `--quality fast --roads`", TOWN / "pardubice.tif", TOWN_KM2, *roads)
    infer("A 200 m square, `--quality fast`", ground.mosaic(0.04), None, "--quality=fast")
    infer("A 200 m square, defaults", ground.mosaic(0.04), None)
    if not note:
        row("`import torch` alone", [sys.executable, "-c", "import torch"])
        alone = "--quality=fast", "--workers=1"
        infer("16 km² of dense city, `--quality fast --workers 1`", ground.mosaic(16), 16, *alone)


def avx2(ground):
    tracing(ground, ", AVX2", 4, ONEDNN_MAX_CPU_ISA="AVX2")


def inventory(ground):
    """The town's own paths, roads and stops, and ten copies of them side by side."""
    folder = ground.folder
    for name in ("paths", "roads", "bus-stops"):
        layer = geopandas.read_file(TOWN / f"{name}.gpkg").to_crs(TOWN_CRS)
        copies = [
            layer.assign(geometry=layer.translate(8000 * (at % 5), 8000 * (at // 5)))
            for at in range(10)
        ]
        pandas.concat(copies).to_file(folder / f"{name}.gpkg")
    heights = np.random.default_rng(0).normal(220, 0.1, (1, 4000, 4000)).astype("float32")
    dem = write_raster(
        folder / "dem.tif",
        heights,
        crs=TOWN_CRS,
        transform=north_up(551_500, 5_547_500, 2),
        tiled=True,
    )
    for title, source in (("the town", TOWN), ("ten towns", folder)):
        gaps = "--roads", source / "roads.gpkg", "--destinations", source / "bus-stops.gpkg"
        row(f"`export` of {title}", command("export", source / "paths.gpkg", *writing(ground)))
        row(
            "The same, with `--roads --destinations`",
            command("export", source / "paths.gpkg", *gaps, *writing(ground)),
        )
    row(
        "`export --dem` of the town",
        command("export", TOWN / "paths.gpkg", "--dem", dem, *writing(ground)),
    )
    for suffix in ("gpkg", "geojson", "parquet", "zip", "osm", "graphml", "shp", "gdb", "csv"):
        row(
            f"That output to .{suffix}",
            command("export", folder / "out.gpkg", *writing(ground, f"a.{suffix}")),
        )
    call = "convert(*sys.argv[1:3], roads=sys.argv[3], dem=sys.argv[4], overwrite=True)"
    row(
        "`convert()` of the town with roads and heights, second call",
        api(call, TOWN / "paths.gpkg", folder / "b.gpkg", TOWN / "roads.gpkg", dem),
    )


def others(ground):
    folder, image = ground.folder, ground.mosaic(1)
    row("1 km², defaults", command("infer", image, *writing(ground, "first.gpkg")), 1)
    row(
        "The same, with that as `--existing`",
        command("infer", image, "--existing", folder / "first.gpkg", *writing(ground)),
        1,
    )
    row(
        "`infer()` of a 200 m square, second call",
        api("infer(*sys.argv[1:], overwrite=True)", ground.mosaic(0.04), folder / "b.gpkg"),
    )
    box = (WEST + 200, NORTH - 1200, WEST + 1200, NORTH - 200)
    tiles = ground.tiles(transform_bounds(CRS, "EPSG:4326", *box))
    with Server() as server:
        server.answer = lambda request: time.sleep(0.1) or tiles.get(tuple(request.numbers))
        served = command(
            "infer",
            "--source",
            server.url + "/{z}/{x}/{y}.jpg",
            "--bbox",
            *box,
            "--bbox-crs",
            CRS,
            *writing(ground),
        )
        for state in ("100 ms latency, cold", "cached"):
            row(f"1 km² of tiles, {state}", served, 1)
    row("`--help`", command("--help"))


def training(ground):
    """On one thread, so that the times add up."""
    import torch

    from sidewalkmapper import train
    from sidewalkmapper.cli.tuning import keep_freed_memory
    from sidewalkmapper.policy.fast import FastPolicy

    marks, in_network = {}, [0.0]

    def timed(owner, name):
        inner = getattr(owner, name)

        def outer(*arguments, **named):
            began = time.perf_counter()
            result = inner(*arguments, **named)
            in_network[0] += time.perf_counter() - began
            return result

        setattr(owner, name, outer)

    def mark(stage, done, total):
        marks.setdefault(stage, []).append((time.perf_counter(), in_network[0]))

    for owner, name in (
        (FastPolicy, "encode"),
        (FastPolicy, "chances"),
        (FastPolicy, "act"),
        (torch.autograd, "grad"),
        (torch.Tensor, "backward"),
    ):
        timed(owner, name)
    torch.set_num_threads(1)
    keep_freed_memory()
    config = ground.folder / "brief.toml"
    config.write_text(
        "data.synthetic_scenes = 8\n"
        + "".join(f"{table} = {{epochs = 1, steps = 12}}\n" for table in ("maps", "pre", "grpo"))
    )
    train(
        None,
        ground.folder / "run",
        preset="default",
        start_from="default",
        config=config,
        progress=mark,
    )
    print(
        "\n| Stage of the default preset | Seconds a step | Outside the network's passes |\n|---|---|---|"
    )
    for stage, (_, first, *rest) in marks.items():
        seconds, inside = np.subtract(rest[-1], first)
        print(f"| {stage} | {seconds / len(rest):.2f} | {1 - inside / seconds:.0%} |")


if __name__ == "__main__":
    print("| Job | Seconds | Times the paper's loop | Peak GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIDEWALKMAPPER_CACHE"] = scratch
        for section in (tracing, avx2, inventory, others, training):
            if section.__name__ in sys.argv or not sys.argv[1:]:
                section(Ground(Path(scratch)))
    print(f"\nThe paper's loop took {paper_s():.0f} s a km².")
