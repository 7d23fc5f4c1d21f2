"""Cuts an area into blocks, leaves out the ill-mapped ones, and splits the rest by area."""

from typing import Any

import geopandas
import numpy as np
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.graph import Graph

TRAIN, VAL, INCOMPLETE = "train", "val", "incomplete"
BLOCK_M = 64.0
SURE = 0.6
SAME_PATH_M = 5.0
ROADSIDE_M = 20.0
# A block is plainly incomplete if it lacks more than this length and this share of its paths.
MOST_MISSING_M, MOST_MISSING_SHARE = 30.0, 0.5
VAL_SHARE = 0.2


def plan_blocks(
    area: Any, crs: str, labels: Graph, traced: Graph, sidewalked: Graph
) -> geopandas.GeoDataFrame:
    """`traced` is what a model sees, and `sidewalked` the streets said to have a sidewalk."""
    west, south, east, north = area.bounds
    x, y = np.mgrid[west:east:BLOCK_M, south:north:BLOCK_M].reshape(2, -1)
    blocks = shapely.intersection(shapely.box(x, y, x + BLOCK_M, y + BLOCK_M), area)
    blocks = shapely.get_parts(blocks)
    blocks = blocks[shapely.area(blocks) > 1]
    index, labelled = shapely.STRtree(blocks), shapely.STRtree(labels.lines)

    def metres(graph: Graph, beyond_m: float | None = None) -> Floats:
        """In each block; with `beyond_m`, only of what is that far from any label."""
        pieces = graph.densified(4.0)
        middles, lengths_m = shapely.points(pieces.middles), pieces.lengths_m.copy()
        if beyond_m:
            lengths_m[labelled.query(middles, "dwithin", beyond_m)[0]] = 0
        piece, block = index.query(middles, "within")
        return np.bincount(block, lengths_m[piece], len(blocks)).astype(float)

    path_m = metres(labels)
    sure = traced.keep(traced["confidence"] >= SURE)
    missing_m = np.maximum(metres(sure, SAME_PATH_M), metres(sidewalked, ROADSIDE_M))
    least_m = MOST_MISSING_M * np.sqrt(shapely.area(blocks)) / BLOCK_M
    is_whole = missing_m <= np.maximum(least_m, MOST_MISSING_SHARE * (path_m + missing_m))
    use = np.where(is_whole, _split(blocks, path_m * is_whole), INCOMPLETE)
    columns = {"use": use, "path_m": path_m.round(), "missing_m": missing_m.round()}
    return geopandas.GeoDataFrame(columns, geometry=blocks, crs=crs)


def _split(blocks: Any, path_m: Floats) -> np.ndarray:
    """Validation is the far end of the longer side, so that the two share only one border."""
    corners = shapely.bounds(blocks)[:, :2]
    place = np.floor((corners - corners.min(axis=0)) / BLOCK_M + 1e-6)
    along = int(np.ptp(place[path_m > 0], axis=0).argmax()) if path_m.any() else 0
    order = np.lexsort((place[:, 1 - along], place[:, along]))
    after_m = np.empty(len(blocks))
    after_m[order] = path_m.sum() - np.cumsum(path_m[order])
    return np.where(after_m < VAL_SHARE * path_m.sum(), VAL, TRAIN)
