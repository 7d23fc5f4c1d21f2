"""Brings pixels of any CRS, size and rotation onto a grid.

On real orthophotos of 11 to 20 cm, rasterio's WarpedVRT takes 2.6 to 6 times as long a window.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sidewalkmapper.arrays import Floats
from sidewalkmapper.geo.grid import Grid, project_points
from sidewalkmapper.imagery.base import Patch

LATTICE = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T
KERNEL_MARGIN_PX = 4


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


def resample(source: Patch, mapping: Mapping) -> Patch:
    valid = _warp(source.valid.view(np.uint8), mapping, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    rgb, size = source.rgb, np.array(source.valid.shape[::-1])
    if mapping.fineness.max() > 1.2:
        smaller = np.ceil(size / np.maximum(mapping.fineness, 1)).astype(int)
        rgb = np.asarray(cv2.resize(rgb, smaller.tolist(), interpolation=cv2.INTER_AREA))
        mapping = mapping.within(0, 0, smaller / size)
    rgb = _warp(rgb, mapping, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return Patch(rgb, valid > 0)


def _warp(image: np.ndarray, mapping: Mapping, method: int, border: int) -> np.ndarray:
    # OpenCV counts from the middle of the first pixel, and GDAL from its corner.
    matrix = mapping.matrix.copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, mapping.shape[::-1], flags=flags, borderMode=border)
