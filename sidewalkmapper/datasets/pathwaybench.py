"""PathwayBench's layout. Its pictures have no georeference, so each is placed by its own graph."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.datasets.cells import cells_from_roads
from sidewalkmapper.datasets.registration import Fit, agreement, register
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.formats.reading import read_layer
from sidewalkmapper.geo.grid import (
    LONLAT,
    WEB_MERCATOR,
    is_lonlat,
    project,
    project_points,
    utm_zone,
)
from sidewalkmapper.imagery.raster import Raster, RasterHints
from sidewalkmapper.network.graph import Graph

AERIAL = "_aerial.png"
LEAST_AGREEMENT = 0.9
# A graph in pixels says nothing of the ground. This is the width of a Seattle scene in the paper.
ASSUMED_WIDTH_M = 111.0
NOWHERE_CRS, NOWHERE_ORIGIN = "EPSG:32631", np.array([500_000.0, 1_000_000.0])
Y_DOWN = np.array([1, -1])

Place = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Sample:
    name: str
    aerial: Path
    graph: Path | None
    mask: Path | None
    roads: Path | None

    @classmethod
    def beside(cls, aerial: Path, elsewhere: Callable[[str], Path | None]) -> "Sample":
        """A sample's other files are in its folder or, failing that, found by their names."""
        name = aerial.name.removesuffix(AERIAL)
        wanted = [
            aerial.with_name(name + end)
            for end in ("_gt_graph.geojson", "_gt_mask.png", "_road.geojson")
        ]
        return cls(
            name, aerial, *(path if path.exists() else elsewhere(path.name) for path in wanted)
        )


def open_sample(sample: Sample) -> Site | None:
    """None if the sample lacks its labels, or its graph does not fit its mask."""
    if not (sample.graph and sample.mask):
        return None
    graph = read_layer(sample.graph, "LineString").graph(None)
    picture = cv2.imdecode(np.fromfile(sample.mask, np.uint8), cv2.IMREAD_COLOR)
    if picture is None or not graph.length_m:
        return None
    mask = picture.max(axis=2) > 0
    in_degrees = (
        is_lonlat((*graph.xy.min(axis=0), *graph.xy.max(axis=0)))
        and np.ptp(graph.xy, axis=0).max() < 0.5
    )
    placings = _in_degrees(graph, mask) if in_degrees else _in_pixels(graph, mask)
    fit, hints, place = max(placings, key=lambda placing: placing[0].agreement)
    if fit.agreement < LEAST_AGREEMENT:
        return None
    imagery = Raster(sample.aerial, hints)
    crs = utm_zone(imagery.outline_lonlat)
    area = project(shapely.box(*(hints.bounds or ())), imagery.crs, crs)

    def on_ground(lines: Graph) -> Graph:
        return lines.moved(project_points(place(lines.xy), imagery.crs, crs))

    if not sample.roads:
        return Site(sample.name, imagery, crs, on_ground(graph), area, np.empty(0, object))
    lines = read_layer(sample.roads, "LineString").shapes(None)
    roads = on_ground(Graph.from_lines(lines, is_motorway=False, is_bridge=False))
    return Site(
        sample.name, imagery, crs, on_ground(graph), area, cells_from_roads(roads, area), roads
    )


def _in_degrees(graph: Graph, mask: Bools) -> Iterator[tuple[Fit, RasterHints, Place]]:
    """The picture is square either on the ground, as web tiles are, or in degrees."""
    for crs in (WEB_MERCATOR, LONLAT):

        def place(xy: Floats, crs: str = crs) -> Floats:
            return project_points(xy, LONLAT, crs)

        fit = register(graph.moved(place(graph.xy) * Y_DOWN), mask)
        corners = (np.array([[0, mask.shape[0]], [mask.shape[1], 0]]) - fit.shift) / fit.scale
        yield fit, RasterHints(crs, tuple((corners * Y_DOWN).ravel().tolist())), place


def _in_pixels(graph: Graph, mask: Bools) -> Iterator[tuple[Fit, RasterHints, Place]]:
    """Pixels may be given as x and y, with y down or up, or as row and column."""
    height, width = mask.shape
    pixel_m = ASSUMED_WIDTH_M / width
    west, north = NOWHERE_ORIGIN.tolist()
    hints = RasterHints(
        NOWHERE_CRS, (west, north - height * pixel_m, west + ASSUMED_WIDTH_M, north)
    )
    for axes, top in ((np.eye(2), 0), (np.diag([1, -1]), height), (np.eye(2)[::-1], 0)):
        turned = graph.moved(graph.xy @ axes)
        fit = agreement(turned, mask, np.ones(2), np.array([0.0, top]))
        if fit.agreement < LEAST_AGREEMENT:
            fit = register(turned, mask)

        def place(xy: Floats, axes: Floats = axes, fit: Fit = fit) -> Floats:
            return (xy @ axes * fit.scale + fit.shift) * pixel_m * Y_DOWN + NOWHERE_ORIGIN

        yield fit, hints, place
