"""Reads `--seeds` and `--roads`, and checks that they lie in the area."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.grid import LONLAT, project
from sidewalkmapper.imagery.opening import Ground
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.reading import read_roads, read_seeds
from sidewalkmapper.network.roads import road_graph
from sidewalkmapper.osm import roads_around
from sidewalkmapper.tracing.known import Known
from sidewalkmapper.tracing.windows import MARGIN_M


def read_known(
    seeds: str | Path | None, roads: str | Path | None, ground: Ground
) -> tuple[Known, tuple[str, ...]]:
    """What the user knows of the ground, and notes on what was left out."""
    (points, seed_notes), (lines, road_notes) = _seeds(seeds, ground), _roads(roads, ground)
    return Known(points, lines), seed_notes + road_notes


def _seeds(path: str | Path | None, ground: Ground) -> tuple[Any, tuple[str, ...]]:
    if path is None:
        return np.empty((0, 2)), ()

    layer = read_seeds(path)
    xy = shapely.get_coordinates(layer.shapes(ground.crs))
    if not len(xy):
        raise SidewalkMapperError(f"{path} holds no points. Add some, or leave out --seeds.")
    outside = int((~shapely.intersects_xy(ground.area, *xy.T)).sum())
    if outside == len(xy):
        raise SidewalkMapperError(
            f"None of the {len(xy)} seeds in {path} is in the area. Check their CRS, "
            "and that longitude and latitude are not swapped."
        )
    return xy, layer.notes + ((f"{outside} seed(s) lie outside the area.",) if outside else ())


def _roads(source: str | Path | None, ground: Ground) -> tuple[Graph, tuple[str, ...]]:
    if source is None:
        return Graph.empty(), ()

    nearby = ground.area.buffer(2 * MARGIN_M)
    if source == "osm":
        found = roads_around(project(nearby.simplify(MARGIN_M / 2), ground.crs, LONLAT))
        roads = road_graph(found.to_crs(ground.crs).geometry.to_numpy(), found)
        return roads, () if roads.length_m else ("OpenStreetMap has no roads here.",)
    roads, notes = read_roads(source, ground.crs)
    if not (roads := roads.clipped(nearby)).length_m:
        raise SidewalkMapperError(
            f"No road in {source} is in the area. Check its CRS, or leave out --roads."
        )
    return roads, notes
