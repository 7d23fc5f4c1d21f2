"""A PNG or JPEG of lines over their imagery."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sidewalkmapper.arrays import Pixels
from sidewalkmapper.formats.palette import CASING, KIND_COLOURS, Colour
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, plan_windows
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.network import Network

LONGEST_SIDE_PX = 2400
FINEST_M = 0.25
SUBPIXEL_BITS = 4
EXISTING_COLOUR = (235, 235, 235)


def by_kind(network: Network) -> tuple[Graph, dict[str, Colour]]:
    """The strokes and the key of a network's picture."""
    key, is_known = dict(KIND_COLOURS), tags.is_false(network.edges, "new")
    ink = np.where(is_known, len(key), tags.kind_numbers(network.edges["kind"]))
    if is_known.any():
        key["existing"] = EXISTING_COLOUR
    return network.graph.having(ink=ink[network.graph["edge"]]), key


def picture_grid(crs: str, area: Any, longest_side_px: int = LONGEST_SIDE_PX) -> Grid:
    west, south, east, north = area.bounds
    pixel_m = max(FINEST_M, max(east - west, north - south) / longest_side_px)
    return Grid.over(crs, area.bounds, pixel_m)


def write_picture(
    path: Path,
    imagery: Imagery | None,
    crs: str,
    area: Any,
    graph: Graph,
    key: Mapping[str, Colour],
) -> None:
    """A segment's `ink` is its place in the key."""
    grid = picture_grid(crs, area)
    image = backdrop(imagery, grid, area)
    width_px = 2 if grid.pixel_m < 1 else 1
    ends = (grid.to_local(graph.ends) / grid.pixel_m - 0.5) * 2**SUBPIXEL_BITS
    passes = [(ends, CASING, 2 * width_px)]
    passes += [(ends[graph["ink"] == at], ink, width_px) for at, ink in enumerate(key.values())]
    for lines, ink, width in passes:
        whole = list(lines.astype(np.int32))
        cv2.polylines(image, whole, False, ink, width, cv2.LINE_AA, SUBPIXEL_BITS)
    strip = np.full((30, image.shape[1], 3), CASING, np.uint8)
    for at, (name, ink) in enumerate(key.items()):
        place = (10 + 110 * at, 21)
        cv2.putText(strip, name, place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, ink, 1, cv2.LINE_AA)
    path.write_bytes(cv2.imencode(path.suffix, np.vstack([image, strip])[..., ::-1])[1].tobytes())


def backdrop(imagery: Imagery | None, grid: Grid, area: Any) -> Pixels:
    """Window by window, so that a city's imagery is never in memory at once."""
    image = np.zeros((*grid.shape, 3), np.uint8)
    if imagery is None:
        return image + 70
    parts = [grid.part(window.own.bounds) for window in plan_windows(area, grid.crs, FINEST_M)]
    parts = [(part, where) for part, where in parts if min(part.shape)]
    for at, (part, where) in enumerate(parts):
        for ahead, _ in parts[at : at + PREFETCHED_WINDOWS]:
            imagery.prefetch(ahead)
        rgb, valid = imagery.read(part)
        image[where] = rgb * valid[..., None]
    return image
