"""Brings pixels of any CRS, size and rotation onto a grid."""

from typing import NamedTuple

import cv2
import numpy as np

from sidewalkmapper.arrays import Bools, Floats
from sidewalkmapper.geo.grid import Grid, project_points
from sidewalkmapper.imagery.base import Patch

LATTICE = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T
KERNEL_MARGIN_PX = 4
COLLAR_WIDTH_PX = 25
COLLAR_FRINGE_PX = 7
# JPEG does not keep a collar exactly black or white.
COLLAR_TOLERANCE = 3


class Mapping(NamedTuple):
    """The affine map from a grid's pixels to a source's.

    Over one window, a change of projection is affine to within a few centimetres.
    """

    matrix: Floats
    shape: tuple[int, int]

    @classmethod
    def fit(cls, grid: Grid, crs: str, to_world: Floats) -> "Mapping":
        """`to_world` is the source's 2 x 3 geotransform."""
        pixels = LATTICE * [grid.width_px, grid.height_px]
        world = project_points(grid.to_world(pixels * grid.pixel_m), grid.crs, crs)
        source = np.linalg.solve(to_world[:, :2], (world - to_world[:, 2]).T).T
        design = np.column_stack([pixels, np.ones(len(pixels))])
        return cls(np.linalg.lstsq(design, source)[0].T.round(9), grid.shape)

    @property
    def fineness(self) -> Floats:
        """Source pixels to one of the grid's, along each of the source's axes."""
        return np.hypot(*self.matrix[:, :2].T)

    @property
    def source_box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the source pixels that are needed."""
        corners = (LATTICE * self.shape[::-1]) @ self.matrix[:, :2].T + self.matrix[:, 2]
        margin = KERNEL_MARGIN_PX * np.maximum(self.fineness, 1)
        left, top = np.floor(corners.min(axis=0) - margin).astype(int).tolist()
        right, bottom = np.ceil(corners.max(axis=0) + margin).astype(int).tolist()
        return left, top, right, bottom

    def within(self, left: float, top: float, scale: Floats | float = 1.0) -> "Mapping":
        """The same map, to a piece of the source that starts here and was then scaled."""
        moved = self.matrix - np.array([[0, 0, left], [0, 0, top]])
        return self._replace(matrix=moved * np.broadcast_to(scale, 2)[:, None])


def resample(source: Patch, mapping: Mapping, may_have_collar: bool = True) -> Patch:
    valid = _warp(source.valid.view(np.uint8), mapping, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    rgb, size = source.rgb, np.array(source.valid.shape[::-1])
    if mapping.fineness.max() > 1.2:
        smaller = np.ceil(size / np.maximum(mapping.fineness, 1)).astype(int)
        rgb = np.asarray(cv2.resize(rgb, smaller.tolist(), interpolation=cv2.INTER_AREA))
        mapping = mapping.within(0, 0, smaller / size)
    rgb = _warp(rgb, mapping, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return Patch(rgb, _without_collar(rgb, valid) if may_have_collar else valid > 0)


def _warp(image: np.ndarray, mapping: Mapping, method: int, border: int) -> np.ndarray:
    # OpenCV counts from the middle of the first pixel, and GDAL from its corner.
    matrix = mapping.matrix.copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, mapping.shape[::-1], flags=flags, borderMode=border)


def black_or_white(rgb: np.ndarray) -> np.ndarray:
    low, high = COLLAR_TOLERANCE, 255 - COLLAR_TOLERANCE
    return cv2.inRange(rgb, (0,) * 3, (low,) * 3) | cv2.inRange(rgb, (high,) * 3, (255,) * 3)


def _without_collar(rgb: np.ndarray, valid: np.ndarray) -> Bools:
    """Black or white that is wide, and reaches nodata or the window's edge, is not imagery."""
    flat = black_or_white(rgb) & valid
    if not flat.any():
        return valid > 0
    wide = np.ones((COLLAR_WIDTH_PX, COLLAR_WIDTH_PX), np.uint8)
    blank = cv2.morphologyEx(flat | (valid ^ 1), cv2.MORPH_OPEN, wide)
    if not (blank & flat).any():
        return valid > 0
    count, region = cv2.connectedComponents(blank)
    is_outer = np.zeros(count, bool)
    for rim in (region[0], region[-1], region[:, 0], region[:, -1], region[valid == 0]):
        is_outer[rim] = True
    collar = is_outer[region].view(np.uint8) & blank & flat
    fringe = np.ones((COLLAR_FRINGE_PX, COLLAR_FRINGE_PX), np.uint8)
    return valid > cv2.dilate(collar, fringe)
