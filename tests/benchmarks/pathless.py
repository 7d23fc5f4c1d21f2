"""How much path the models draw where there is none, on ground that they were not trained on.

python -m tests.benchmarks.pathless

The places are model-labelled: they were picked from the imagery, before any was traced.
"""

import cv2
import numpy as np
import rasterio
import shapely

from sidewalkmapper.geo.grid import LONLAT, project_outline
from sidewalkmapper.imagery.mosaic import open_sheets
from sidewalkmapper.tracing.area import trace_imagery
from tests.benchmarks.ground import DATA, TOWN, TOWN_CRS
from tests.benchmarks.quality import row, table, tracer

QUALITIES = ("balanced", "fast")
# A line that joins the paths round a place survives pruning, where it would not alone.
AROUND_M = 60
CHIP_PIXEL_M = 0.3048
# Chips in which every road is a motorway or its ramp. The models were trained on 14 others.
MOTORWAYS = (42, 44, 64, 66, 68, 70, 78, 80, 82, 84, 86, 88, 94, 96)
# Left, top, right and bottom, in the pixels of the town.
BOXES = {
    "Forest": [(0, 200, 600, 960), (1280, 40, 1800, 500)],
    "Fields": [
        (1640, 2900, 1960, 3600),
        (0, 2560, 340, 3100),
        (900, 4480, 2200, 4800),
        (8000, 0, 8640, 540),
        (7900, 9600, 10240, 10240),
    ],
    "Car parks and a bus depot": [
        (8660, 6626, 8752, 6780),
        (4295, 5674, 4363, 5760),
        (4118, 4782, 4300, 4828),
        (2498, 184, 2535, 265),
        (5075, 5893, 5288, 5996),
        (5045, 5996, 5140, 6120),
    ],
    "An airfield": [(320, 8900, 5120, 9800)],
    "A railway yard": [(5440, 5080, 7040, 5290)],
}


def in_town(tracer, boxes):
    """Square metres of ground, and metres of path on it."""
    with rasterio.open(TOWN / "pardubice.tif") as image:
        corners = [(*image.xy(y, x), *image.xy(to_y, to_x)) for x, y, to_x, to_y in boxes]
    areas = [project_outline(shapely.box(*one), LONLAT, TOWN_CRS) for one in corners]
    imagery = open_sheets([TOWN / "pardubice.tif"])
    found = []
    for area in areas:
        traced = trace_imagery(tracer, imagery, area.buffer(AROUND_M), TOWN_CRS)
        found.append((area.area, traced.graph.clipped(area).length_m))
    return np.sum(found, axis=0)


def on_motorways(tracer):
    found, scale = [], CHIP_PIXEL_M / tracer.pixel_m
    for number in MOTORWAYS:
        chip = cv2.imread(DATA / f"unlabelled/overpass{number:02}.jpg", cv2.IMREAD_COLOR_RGB)
        rgb = cv2.resize(chip, None, None, scale, scale, cv2.INTER_CUBIC)
        valid = np.ones(rgb.shape[:2], bool)
        found.append((valid.size * tracer.pixel_m**2, tracer.trace(rgb, valid).length_m))
    return np.sum(found, axis=0)


def ground_row(title, measure, *where):
    found = [measure(tracer(quality), *where) for quality in QUALITIES]
    row(title, f"{found[0][0] / 1e6:.2f}", *(f"{1000 * m / m2:.2f}" for m2, m in found))


if __name__ == "__main__":
    table("km of path a km²", "km²", "Defaults", "`--quality fast`")
    ground_row("Motorway junctions", on_motorways)
    for title, boxes in BOXES.items():
        ground_row(title, in_town, boxes)
