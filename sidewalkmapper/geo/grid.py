"""The tracer's frame, and its place on the ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import CRSError

from sidewalkmapper.arrays import Bounds, Floats
from sidewalkmapper.errors import SidewalkMapperError

LONLAT = "EPSG:4326"
WEB_MERCATOR = "EPSG:3857"


@dataclass(frozen=True)
class Grid:
    """North-up pixels in a metric CRS. Local metres run right and down from the top left."""

    crs: str
    west: float
    north: float
    pixel_m: float
    width_px: int
    height_px: int

    @classmethod
    def over(cls, crs: str, bounds: Bounds, pixel_m: float, snap_px: int = 1) -> "Grid":
        """The smallest grid over some bounds whose corners are on multiples of `snap_px`."""
        west, south, east, north = (side / (pixel_m * snap_px) for side in bounds)
        left, bottom = math.floor(west + 1e-6) * snap_px, math.floor(south + 1e-6) * snap_px
        right, top = math.ceil(east - 1e-6) * snap_px, math.ceil(north - 1e-6) * snap_px
        return cls(crs, left * pixel_m, top * pixel_m, pixel_m, right - left, top - bottom)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height_px, self.width_px

    @property
    def bounds(self) -> Bounds:
        width_m, height_m = self.width_px * self.pixel_m, self.height_px * self.pixel_m
        return self.west, self.north - height_m, self.west + width_m, self.north

    @property
    def box(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)

    @property
    def transform(self) -> Affine:
        return Affine(self.pixel_m, 0, self.west, 0, -self.pixel_m, self.north)

    def part(self, bounds: Bounds) -> tuple["Grid", tuple[slice, slice]]:
        """The pixels of this grid that cover some bounds, and their rows and columns."""
        corners = self.to_local(np.array(bounds)[[[0, 3], [2, 1]]]) / self.pixel_m
        size = (self.width_px, self.height_px)
        left, top = np.floor(corners[0] + 1e-6).clip(0, size).astype(int).tolist()
        right, bottom = np.ceil(corners[1] - 1e-6).clip(0, size).astype(int).tolist()
        west, north = self.west + left * self.pixel_m, self.north - top * self.pixel_m
        part = Grid(self.crs, west, north, self.pixel_m, right - left, bottom - top)
        return part, np.s_[top:bottom, left:right]

    def to_world(self, xy: Floats) -> Floats:
        return xy * [1, -1] + [self.west, self.north]

    def to_local(self, xy: Floats) -> Floats:
        return (xy - [self.west, self.north]) * [1, -1]


def parse_crs(text: Any, option: str) -> str:
    try:
        crs = CRS.from_user_input(text)
    except CRSError:
        raise SidewalkMapperError(
            f"{option}: {text!r} is not a known CRS. Give a code such as EPSG:2263."
        ) from None
    if not (crs.is_projected or crs.is_geographic):
        raise SidewalkMapperError(
            f"{option}: {crs.name} does not place things on a map. Give a code such as EPSG:2263."
        )
    return crs.to_string()


@lru_cache(maxsize=64)
def transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def project_points(xy: Floats, source: str, target: str) -> Floats:
    if source == target or not len(xy):
        return xy
    return np.array(transformer(source, target).transform(*xy.T.tolist())).T


def project(shape: Any, source: str, target: str) -> Any:
    return shapely.transform(shape, lambda xy: project_points(xy, source, target))


def project_outline(shape: Any, source: str, target: str) -> Any:
    """Like `project`, with enough vertices added that long straight sides bend as they should."""
    west, south, east, north = shape.bounds
    return project(shape.segmentize(max(east - west, north - south) / 32), source, target)


def utm_zone(area_lonlat: Any) -> str:
    centre = shapely.envelope(area_lonlat).centroid
    return f"EPSG:{(32601 if centre.y >= 0 else 32701) + int((centre.x + 180) // 6) % 60}"


def is_lonlat(bounds: Bounds) -> bool:
    west, south, east, north = bounds
    return max(abs(west), abs(east)) <= 180 and max(abs(south), abs(north)) <= 90


def format_bounds(bounds: Sequence[float]) -> str:
    return ",".join(f"{round(side, 6):.12g}" for side in bounds)


def ground_resolution_m(corner: Floats, crs: str) -> float:
    """The longer side of a pixel, given the far ends of two of its sides and then their corner."""
    right, below, origin = project_points(corner, crs, LONLAT).tolist()
    return max(Geod(ellps="WGS84").inv(*origin, *end)[2] for end in (right, below))


def is_geographic(crs: str) -> bool:
    return CRS(crs).is_geographic
