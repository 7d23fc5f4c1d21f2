"""One raster that GDAL opens, on disk or at a URL."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from sidewalkmapper.arrays import Bounds, Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import (
    LONLAT,
    Grid,
    ground_resolution_m,
    is_lonlat,
    parse_crs,
    project_outline,
)
from sidewalkmapper.imagery.bands import Bands, NotImagery, is_false_colour
from sidewalkmapper.imagery.base import Imagery, Patch
from sidewalkmapper.imagery.filler import BLACK, COLLAR_TOLERANCE, WHITE, read_without_filler
from sidewalkmapper.imagery.resample import Mapping, resample

RIM_SAMPLE_PX = 4
# A raster larger than a usual sheet is not read whole just to judge its colours.
SHEET_PX = 10_000**2
# How far from black or white a collar can be.
OFF_COLOUR = 16
# By default GDAL fills in the rest of a truncated JPEG or PNG, and says nothing.
GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 64 * 2**20,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
}

# We report a missing georeference ourselves, with its fix.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class RasterHints:
    """What the user knows and the file does not say."""

    crs: str | None = None
    bounds: Bounds | None = None
    bands: Sequence[int] | None = None


class Raster(Imagery):
    white = 255.0

    def __init__(self, path: Path, hints: RasterHints | None = None) -> None:
        hints = hints or RasterHints()
        self.path, self.name = path, path.name
        with self._open() as dataset:
            if not dataset.count:
                raise NotImagery(
                    f"{path} holds no single raster. Extract the one to trace with gdal_translate.",
                    "not one raster",
                )
            self.width_px, self.height_px = dataset.width, dataset.height
            self.crs, self.to_world = self._georeference(dataset, hints)
            self.bands = Bands.of(dataset, self.name, hints.bands)
            self.fingerprint = f"{self._fingerprint(dataset)} {self.crs} {hints}"
            self.is_deep = dataset.dtypes[0] != "uint8"
            self.attribution = dataset.tags().get(
                "TIFFTAG_COPYRIGHT", dataset.tags().get("attribution", "")
            )
            self.is_grey = self.bands.is_grey(dataset)
            self.may_be_heights = self.is_grey and not dataset.dtypes[0].startswith("uint")
        frame = shapely.transform(shapely.box(0, 0, self.width_px, self.height_px), self._world)
        self.outline_lonlat = project_outline(frame, self.crs, LONLAT)
        if not is_lonlat(self.outline_lonlat.bounds):
            raise SidewalkMapperError(
                f"The coordinates of {path} are not on the Earth in its CRS. "
                "Name the right one with --image-crs."
            )
        middle = np.array([self.width_px, self.height_px]) / 2
        self.resolution_m = ground_resolution_m(self._world(middle + np.eye(3, 2)), self.crs)

    def sample(self, may_read_all: bool = True) -> Floats:
        with self._open() as dataset:
            return self.bands.sample(dataset, may_read_all)

    @cached_property
    def is_infrared(self) -> bool:
        is_small = self.width_px * self.height_px <= SHEET_PX
        return len(self.bands.colours) == 3 and is_false_colour(self.sample(is_small))

    def read(self, grid: Grid) -> Patch:
        return read_without_filler(self._read, grid, self._collars)

    def _read(self, grid: Grid) -> Patch:
        mapping = Mapping.fit(grid, self.crs, self.to_world)
        # GDAL shrinks fine imagery as it reads, from overviews if there are any.
        shrink = max(1, int(mapping.fineness.min() / 1.25))
        left, top, right, bottom = mapping.source_box
        left, top = max(0, left - left % shrink), max(0, top - top % shrink)
        width = min(right + -right % shrink, self.width_px) - left
        height = min(bottom + -bottom % shrink, self.height_px) - top
        if min(width, height) <= 0:
            return Patch.blank(grid.shape)
        shape = (math.ceil(height / shrink), math.ceil(width / shrink))
        window = Window(left, top, width, height)
        with self._open() as dataset:
            if self.bands.is_empty(dataset, window, shape):
                return Patch.blank(grid.shape)
            source = self.bands.read(dataset, window, shape, self.white)
        mapping = mapping.within(left, top, np.array(shape[::-1]) / (width, height))
        return resample(source, mapping)

    @cached_property
    def _collars(self) -> set[int]:
        """The grey levels, near black or white, that are flat at a corner or mid-side."""
        size = min(RIM_SAMPLE_PX, self.width_px, self.height_px)
        columns, rows = (
            np.linspace(0, side - size, 3, dtype=int) for side in (self.width_px, self.height_px)
        )
        rim = [
            Window(x, y, size, size)
            for y in rows
            for x in columns
            if (x, y) != (columns[1], rows[1])
        ]
        with self._open() as dataset:
            squares = [self.bands.read(dataset, one, (size, size), self.white) for one in rim]
        collars = set()
        for rgb, valid in squares:
            low, high = int(rgb.min()), int(rgb.max())
            if not valid.all():
                continue
            if high <= BLACK + COLLAR_TOLERANCE or low >= WHITE - COLLAR_TOLERANCE:
                collars.add(BLACK if high < 128 else WHITE)
            elif low == high and min(low, WHITE - low) <= OFF_COLOUR:
                collars.add(low)
        return collars

    def _dataset(self) -> Any:
        return rasterio.open(self.path.absolute())

    def _fingerprint(self, dataset: Any) -> str:
        """`files` has the sidecars too, and the sheets of a VRT."""
        stats = [(file, os.stat(file)) for file in dataset.files if os.path.exists(file)]
        return str(
            [(os.path.realpath(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
        )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Each read opens its own dataset, because GDAL's cannot be shared between threads."""
        with rasterio.Env(**GDAL_OPTIONS):
            try:
                dataset = self._dataset()
            except RasterioError:
                raise SidewalkMapperError(
                    f"{self.path} is not a raster that GDAL can open, or it is damaged. "
                    "Give an orthophoto, such as a GeoTIFF."
                ) from None
            try:
                with dataset, WarpedVRT(dataset) if dataset.gcps[0] else dataset as placed:
                    yield placed
            except RasterioError:
                raise SidewalkMapperError(
                    f"{self.path} is cut short or damaged, or refers to a file that is missing. "
                    "Copy or download it again."
                ) from None

    def _georeference(self, dataset: Any, hints: RasterHints) -> tuple[str, Floats]:
        transform, crs = dataset.transform, hints.crs
        if hints.bounds:
            transform, crs = (
                from_bounds(*hints.bounds, dataset.width, dataset.height),
                crs or LONLAT,
            )
        elif transform.is_identity or transform.is_degenerate:
            raise NotImagery(
                f"{self.path} has no georeference. Add a world file, or pass --image-bounds "
                "W,S,E,N.",
                "no georeference",
            )
        return crs or self._stated_crs(dataset), np.array(tuple(transform)[:6]).reshape(2, 3)

    def _stated_crs(self, dataset: Any) -> str:
        if dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic):
            return dataset.crs.to_wkt()
        # GDAL reads a world file beside a PNG or JPEG, but not the .prj.
        for sidecar in (self.path.with_suffix(".prj"), self.path.with_suffix(".PRJ")):
            if sidecar.is_file():
                return parse_crs(sidecar.read_text("utf-8-sig", "replace").strip(), str(sidecar))
        raise SidewalkMapperError(
            f"{self.path} has coordinates but no CRS. Name it with --image-crs, such as EPSG:2263."
        )

    def _world(self, pixels: Floats) -> Floats:
        return pixels @ self.to_world[:, :2].T + self.to_world[:, 2]
