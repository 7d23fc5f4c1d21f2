"""Our own layout: a folder with `image.tif` and `truth.gpkg`."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame

from sidewalkmapper.arrays import Pixels
from sidewalkmapper.datasets.cells import cells_from_roads
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic, unparsed
from sidewalkmapper.formats.reading import layer_names, read_layer
from sidewalkmapper.geo.grid import LONLAT, Grid, project_outline, utm_zone
from sidewalkmapper.imagery.mosaic import open_sheets
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import KINDS
from sidewalkmapper.network.roads import road_graph

IMAGE, TRUTH, ROADS = "image.tif", "truth.gpkg", "roads.gpkg"


def open_site(folder: Path) -> Site:
    truth = folder / TRUTH
    for needed, what in ((folder / IMAGE, "imagery"), (truth, "labels")):
        if not needed.exists():
            raise SidewalkMapperError(f"The site {folder} has no {what}. Add {needed.name}.")
    imagery, layers = open_sheets([folder / IMAGE]), layer_names(truth)
    paths = read_layer(truth, "LineString")
    # Sheets of chips keep one CRS throughout, and their cells must not be moved off their lines.
    stated = paths.features.crs
    crs = stated.to_string() if stated and stated.utm_zone else utm_zone(imagery.outline_lonlat)
    area = outline = project_outline(imagery.outline_lonlat, LONLAT, crs)
    if "area" in layers:
        area = shapely.union_all(
            shapely.make_valid(read_layer(truth, "Polygon", "area").shapes(crs))
        )
    cells = np.empty(0, object)
    roads = Graph.empty()
    if (folder / ROADS).exists():
        roads = road_graph(read_layer(folder / ROADS, "LineString").table(crs))
    if "cells" in layers:
        cells = read_layer(truth, "Polygon", "cells").shapes(crs)
    elif roads.length_m:
        cells = cells_from_roads(roads, area)
    site = Site(
        folder.resolve().name, imagery, crs, paths.graph(crs), area, cells, roads, paths.notes
    )
    site.check_labels_are_on_imagery(outline)
    return site


def write_truth(folder: Path, paths: Graph, area: Any, crs: str, attribution: str) -> None:
    values = np.nan_to_num([paths[name] for name in ("kind", "marked", "width_m")], nan=-1)
    chains = paths.having(alike=np.unique(values, axis=1, return_inverse=True)[1]).chains(
        by="alike"
    )
    kind, marked, width_m = values[:, chains.first_segments]
    columns = {
        "kind": np.array(KINDS)[kind.astype(int)],
        "markings": np.array(["no", "yes", None])[marked.astype(int)],
        "width_m": np.where(width_m < 0, np.nan, width_m),
    }
    lines = GeoDataFrame(columns, geometry=paths.chain_lines(chains), crs=crs)
    with unparsed(folder / TRUTH) as file:
        lines.to_file(file, layer="paths", metadata={"attribution": attribution})
        GeoDataFrame(geometry=shapely.get_parts(area), crs=crs).to_file(file, layer="area")


def write_image(path: Path, rgb: Pixels, grid: Grid) -> None:
    size = grid.width_px, grid.height_px
    with (
        atomic(path) as draft,
        rasterio.open(
            draft,
            "w",
            "GTiff",
            *size,
            3,
            grid.crs,
            grid.transform,
            "uint8",
            tiled=True,
            compress="deflate",
        ) as dataset,
    ):
        dataset.write(rgb.transpose(2, 0, 1))
