"""A PNG of lines over their imagery."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sidewalkmapper.files import atomic
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.imagery.grid import Grid
from sidewalkmapper.network.graph import KINDS, Graph
from sidewalkmapper.tracing.windows import plan_windows

Colour = tuple[int, int, int]
Stroke = tuple[str, Graph, Colour]

LONGEST_SIDE_PX = 2400
FINEST_M = 0.25
KIND_COLOURS = ((255, 64, 129), (255, 221, 0), (0, 229, 255))
SUBPIXEL_BITS = 4


def by_kind(graph: Graph) -> list[Stroke]:
    return [
        (name, graph.keep(graph.kind == kind), KIND_COLOURS[kind])
        for kind, name in enumerate(KINDS)
    ]


def write_picture(
    path: Path, imagery: Imagery, crs: str, area: Any, strokes: Sequence[Stroke]
) -> None:
    west, south, east, north = area.bounds
    grid = Grid.over(
        crs, area.bounds, max(FINEST_M, max(east - west, north - south) / LONGEST_SIDE_PX)
    )
    image = _backdrop(imagery, grid, area)
    casings = [(graph, (20, 20, 20), 4) for _, graph, _ in strokes]
    for graph, ink, width in casings + [(graph, rgb, 2) for _, graph, rgb in strokes]:
        ends = (grid.to_local(graph.ends) / grid.pixel_m - 0.5) * 2**SUBPIXEL_BITS
        cv2.polylines(
            image, list(ends.astype(np.int32)), False, ink, width, cv2.LINE_AA, SUBPIXEL_BITS
        )
    key = np.full((30, image.shape[1], 3), 20, np.uint8)
    for at, (name, _, rgb) in enumerate(strokes):
        cv2.putText(
            key, name, (10 + 110 * at, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, rgb, 1, cv2.LINE_AA
        )
    with atomic(path) as draft:
        draft.write_bytes(
            cv2.imencode(path.suffix, np.vstack([image, key])[..., ::-1])[1].tobytes()
        )


def _backdrop(imagery: Imagery, grid: Grid, area: Any) -> np.ndarray:
    """Window by window, so that a city's imagery is never in memory at once."""
    image = np.zeros((*grid.shape, 3), np.uint8)
    for window in plan_windows(area, grid.crs, FINEST_M):
        part, where = grid.part(window.own.bounds)
        if min(part.shape):
            rgb, valid = imagery.read(part)
            image[where] = rgb * valid[..., None]
    return image
