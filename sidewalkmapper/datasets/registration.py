"""Finds the scale and shift that lay a graph on a picture of it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.network.graph import Graph

COARSE_PX = 96
# The picture's width, as a share of the graph's: the graph may reach well past it, or not fill it.
WIDTH_SHARES = np.geomspace(0.25, 3, 84)
TOLERANCE_SHARE = 0.02


class Fit(NamedTuple):
    """pixel = xy * scale + shift. `agreement` is the lesser share of each on the other."""

    scale: Floats
    shift: Floats
    agreement: float


def agreement(graph: Graph, mask: Bools, scale: Floats, shift: Floats) -> Fit:
    drawn = _draw(graph.ends * scale + shift, mask.shape) > 0
    tolerance_px = TOLERANCE_SHARE * max(mask.shape)
    if not drawn.any() or not mask.any():
        return Fit(scale, shift, 0.0)
    on_mask = (_distance_to(mask)[drawn] <= tolerance_px / 4).mean()
    on_graph = (_distance_to(drawn)[mask] <= tolerance_px + _distance_to(~mask).max()).mean()
    return Fit(scale, shift, float(min(on_mask, on_graph)))


def register(graph: Graph, mask: Bools) -> Fit:
    """`graph` has y down, and about the same unit on both axes."""
    scale, shift = _search(graph, mask)
    size = np.array(mask.shape[::-1])
    pixels = graph.densified(max(size) / scale / 300).xy * scale + shift
    pixels = pixels[((pixels > 0) & (pixels < size)).all(axis=1)] - size / 2
    if not len(pixels):
        return Fit(np.full(2, scale), shift, 0.0)
    # Lowest along the middle of each band of the mask, and rising outside it.
    depth = _distance_to(mask) - _distance_to(~mask)
    depth = cv2.GaussianBlur(np.minimum(depth, TOLERANCE_SHARE * max(size)), (0, 0), 1.5)

    def cost(change: Floats) -> float:
        moved = pixels * (1 + change[:2] / size) + change[2:] + size / 2 - 0.5
        return float(map_coordinates(depth, moved.T[::-1], order=1, mode="nearest").mean())

    simplex = np.vstack([np.zeros(4), np.eye(4)]) * max(size) / COARSE_PX
    change = minimize(
        cost, np.zeros(4), method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.02}
    ).x
    stretch = 1 + change[:2] / size
    return agreement(
        graph, mask, scale * stretch, (shift - size / 2) * stretch + change[2:] + size / 2
    )


def _search(graph: Graph, mask: Bools) -> tuple[float, Floats]:
    """The best of many scales, each at its best shift, on a small copy of the mask."""
    shrink = COARSE_PX / max(mask.shape)
    small = cv2.resize(
        mask.astype(np.float32), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
    )
    small = cv2.GaussianBlur(small, (0, 0), 1)
    low, extent = graph.xy.min(axis=0), np.ptp(graph.xy, axis=0)
    trials = []
    for scale in COARSE_PX / (WIDTH_SHARES * extent.max()):
        width, height = (extent * scale).astype(int) + 2 * COARSE_PX
        drawn = _draw((graph.ends - low) * scale + COARSE_PX, (height, width)).astype(np.float32)
        match = cv2.matchTemplate(cv2.GaussianBlur(drawn, (0, 0), 1), small, cv2.TM_CCORR)
        energy = cv2.matchTemplate(
            cv2.GaussianBlur(drawn, (0, 0), 1) ** 2, np.ones_like(small), cv2.TM_CCORR
        )
        _, score, _, corner = cv2.minMaxLoc(match / np.sqrt(np.maximum(energy, 1)))
        trials.append((score, scale / shrink, (COARSE_PX - low * scale - corner) / shrink))
    return max(trials, key=lambda trial: trial[0])[1:]


def _draw(ends_px: Floats, shape: tuple[int, ...]) -> np.ndarray:
    image = np.zeros(shape, np.uint8)
    lines = np.rint(np.clip(ends_px - 0.5, -1e6, 1e6) * 16).astype(np.int32)
    return cv2.polylines(image, list(lines), False, (1,), shift=4)


def _distance_to(mask: Bools) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5), np.float32)
