"""Time and peak memory of every job, beside the baselines, in one run.

python -m tests.benchmarks.speed [--quick]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import geopandas
import mercantile
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from sidewalkmapper.datasets.site_folder import open_site
from sidewalkmapper.geo.grid import Grid
from tests.support.server import Server
from tests.support.town import CRS, command, encode, north_up, write_raster, write_shapes

PIXEL_M, SHEET_PX = 0.15, 5600
WEST, NORTH = 329_000.0, 4_694_000.0
PAPER_STEPS_PER_KM2 = 10_000
SIZES_KM2 = (0.05, 1, 25)

BASELINES = """
import time, timm, torch, numpy as np
from sidewalkmapper.policy.checkpoint import load_checkpoint

def seconds(call, times):
    call()
    began = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - began) / times

with torch.inference_mode():
    resnet, crop = timm.create_model("resnet18").eval(), torch.rand(1, 3, 256, 256)
    hrnet, tile = timm.create_model("hrnet_w48", features_only=True, feature_location="").eval(), torch.rand(1, 3, 1024, 1024)
    ours, window = load_checkpoint().policy, (np.zeros((1, 1536, 1536, 3), "uint8"), np.ones((1, 1536, 1536), bool))
    print(
        seconds(lambda: resnet(crop), 300),
        seconds(lambda: hrnet(tile), 1) / (1024 * 0.00022) ** 2,
        seconds(lambda: ours.see(*window), 5) / 0.384**2,
    )
"""
API = """
import sys, sidewalkmapper
for _ in range(2):
    result = sidewalkmapper.infer(*sys.argv[1:], overwrite=True)
print(result.seconds)
"""
SHORT_TRAINING = "data.synthetic_scenes = 4\n" + "".join(
    f"{stage} = {{epochs = 1, steps = 20}}\n" for stage in ("maps", "pre", "grpo")
)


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
    assert code == "0" or "--max-km2" in words, words
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9, output


class Ground:
    """A dense real site, mirrored so that it repeats without a break, as JPEG GeoTIFF sheets."""

    def __init__(self, data, folder):
        site, self.folder = open_site(data / "sites/test/boston-public-garden"), folder
        middle, half = site.area.centroid, SHEET_PX // 2
        grid = Grid(
            site.crs,
            middle.x - half * PIXEL_M / 2,
            middle.y + half * PIXEL_M / 2,
            PIXEL_M,
            half,
            half,
        )
        sheet = np.pad(site.imagery.read(grid).rgb, ((0, half), (0, half), (0, 0)), "symmetric")
        jpeg = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
        write_raster(
            folder / "sheet.tif",
            sheet.transpose(2, 0, 1),
            crs=CRS,
            transform=north_up(WEST, NORTH, PIXEL_M),
            **jpeg,
        )

    def mosaic(self, km2):
        size = round(km2**0.5 * 1000 / PIXEL_M)
        square = f'xSize="{SHEET_PX}" ySize="{SHEET_PX}"'
        bands = "".join(
            f'<VRTRasterBand dataType="Byte" band="{band}">'
            + "".join(
                f"<SimpleSource><SourceFilename>{self.folder}/sheet.tif</SourceFilename><SourceBand>{band}</SourceBand>"
                f'<SrcRect xOff="0" yOff="0" {square}/><DstRect xOff="{x}" yOff="{y}" {square}/></SimpleSource>'
                for x in range(0, size, SHEET_PX)
                for y in range(0, size, SHEET_PX)
            )
            + "</VRTRasterBand>"
            for band in (1, 2, 3)
        )
        place = (
            f"<SRS>{CRS}</SRS><GeoTransform>{WEST},{PIXEL_M},0,{NORTH},0,-{PIXEL_M}</GeoTransform>"
        )
        path = self.folder / f"{km2}.vrt"
        path.write_text(
            f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}">{place}{bands}</VRTDataset>'
        )
        return path

    def tiles(self, bbox):
        """Made beforehand, so that serving them takes none of the processor."""
        tiles = {}
        with rasterio.open(self.mosaic(2)) as source:
            for x, y, z in mercantile.tiles(*np.add(bbox, [-0.001, -0.001, 0.001, 0.001]), 19):
                frame = {
                    "crs": "EPSG:3857",
                    "transform": from_bounds(*mercantile.xy_bounds(x, y, z), 256, 256),
                }
                with WarpedVRT(
                    source,
                    width=256,
                    height=256,
                    resampling=rasterio.enums.Resampling.bilinear,
                    **frame,
                ) as tile:
                    tiles[z, x, y] = encode(tile.read().transpose(1, 2, 0), "JPEG")
        return tiles


@cache
def baselines(**environment):
    step_s, hrnet_s, encoder_s = map(
        float, measure([sys.executable, "-c", BASELINES], **environment)[2]
    )
    return step_s * PAPER_STEPS_PER_KM2, hrnet_s, encoder_s


def row(job, km2, seconds, peak_gb, paper_s=None):
    rate = f"{seconds / km2:.2f}" if km2 else ""
    ratio = f"{paper_s * km2 / seconds:.0f}" if paper_s else ""
    print(f"| {job} | {km2 or ''} | {seconds:.2f} | {rate} | {ratio} | {peak_gb:.2f} |", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the 2 km² run")
    quick = parser.parse_args().quick
    data = Path(os.environ["SIDEWALKMAPPER_DATA"])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SIDEWALKMAPPER_CACHE"] = str(folder / "cache")
        ground = Ground(data, folder)
        paper_s, hrnet_s, encoder_s = baselines()
        print(
            "| Job | km² | Seconds | s per km² | Times the paper's loop | Peak GB |\n|---|---|---|---|---|---|"
        )
        for km2 in (2,) if quick else (0.05, 1, 2.5, 25):
            traced = measure(command("infer", ground.mosaic(km2), "--out", folder / f"{km2}.gpkg"))
            ours_s = row("`infer`, file", km2, *traced[:2], paper_s) / km2
        if not quick:
            others(ground, data, paper_s)
            by_size(ground)
        print(
            f"\nPer km², the paper's loop took {paper_s:.0f} s, one pass of HRNet-W48 {hrnet_s:.0f} s "
            f"({hrnet_s / ours_s:.0f} times our largest run), and our encoder alone {encoder_s:.1f} s "
            f"({encoder_s / ours_s:.0%} of that run)."
        )


def site(ground, km2):
    """The truth is our own network a metre to one side, with a cell every 100 m."""
    folder, side_m = ground.folder / f"site{km2}", km2**0.5 * 1000
    if not folder.exists():
        folder.mkdir()
        (folder / "image.tif").symlink_to(ground.mosaic(km2))
        square = WEST, NORTH - side_m, WEST + side_m, NORTH
        edges = geopandas.read_file(ground.folder / "25.gpkg", layer="edges").clip(square)
        write_shapes(
            folder / "truth.gpkg", edges.translate(0.7, 0.7), layer="paths", kind=edges.kind
        )
        x, y = np.mgrid[WEST : WEST + side_m : 100, NORTH - side_m : NORTH : 100].reshape(2, -1)
        write_shapes(folder / "truth.gpkg", shapely.box(x, y, x + 100, y + 100), layer="cells")
    return folder


def by_size(ground):
    folder = ground.folder
    for km2 in SIZES_KM2:
        words = "eval", "--dataset", site(ground, km2), "--predictions", folder / f"{km2}.gpkg"
        row("`eval --predictions`", km2, *measure(command(*words))[:2])
    for suffix in ("gpkg", "geojson", "parquet", "zip", "osm", "graphml"):
        for km2 in SIZES_KM2 if suffix == "gpkg" else SIZES_KM2[-1:]:
            words = "export", folder / f"{km2}.gpkg", "--out", folder / f"export{km2}.{suffix}"
            row(f"`export` to .{suffix}", km2, *measure(command(*words))[:2])
    (folder / "short.toml").write_text(SHORT_TRAINING)
    for km2 in (0.05, 1, 10):
        words = "--from", "default", "--preset", "default", "--config", folder / "short.toml"
        training = command(
            "train", "--data", site(ground, km2), "--out", folder / f"run{km2}", *words
        )
        row("`train`, 20 updates a stage", km2, *measure(training)[:2])


def others(ground, data, paper_s):
    folder = ground.folder
    out = ["--out", folder / "other.gpkg", "--overwrite"]
    for km2 in (0.05, 1):
        _, peak_gb, (seconds,) = measure(
            [sys.executable, "-c", API, ground.mosaic(km2), folder / "other.gpkg"]
        )
        row("`infer()`, second call", km2, float(seconds), peak_gb, paper_s)
    # Every other edge is known, and the roads are the same lines, moved aside.
    edges = geopandas.read_file(folder / "2.5.gpkg", layer="edges")
    half = write_shapes(folder / "half.gpkg", edges.geometry[::2])
    roads = write_shapes(folder / "roads.gpkg", edges[edges.kind == "sidewalk"].translate(5, 5))
    words = "infer", ground.mosaic(2.5), "--existing", half, "--roads", roads, *out
    row("`infer --existing --roads`", 2.5, *measure(command(*words))[:2], paper_s)
    avx2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    row(
        "`infer`, file, AVX2 only",
        2,
        *measure(command("infer", ground.mosaic(2), *out), **avx2)[:2],
        baselines(**avx2)[0],
    )
    box = (WEST + 200, NORTH - 1200, WEST + 1200, NORTH - 200)
    tiles = ground.tiles(transform_bounds(CRS, "EPSG:4326", *box))
    with Server() as server:
        server.answer = lambda request: time.sleep(0.1) or tiles.get(tuple(request.numbers))
        served = command("infer", "--source", server.url + "/{z}/{x}/{y}.jpg", *out)
        for state in ("100 ms latency, cold", "cached"):
            row(
                f"`infer`, tiles, {state}",
                1,
                *measure([*served, "--bbox", *box, "--bbox-crs", CRS])[:2],
                paper_s,
            )
        row(
            "Refusing a box over the limit",
            0,
            *measure([*served, "--bbox", "-72,42,-71,43", "--max-km2", 1500])[:2],
        )
    row(
        "`eval`, validation sites",
        0.48,
        *measure(command("eval", "--dataset", data / "sites/val"))[:2],
    )
    row("`--help`", 0, *measure(command("--help"))[:2])


if __name__ == "__main__":
    main()
