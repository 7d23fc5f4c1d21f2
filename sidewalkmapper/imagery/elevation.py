"""Heights of the ground, in metres, from an elevation raster or a folder of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from pyproj import CRS
from rasterio.errors import RasterioError
from rasterio.windows import Window

from sidewalkmapper.arrays import Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import project_outline, project_points

BLOCK_PX = 512
UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
SUFFIXES = (".tif", ".tiff", ".img", ".asc", ".vrt", ".dem", ".hgt", ".bil", ".flt", ".jp2", ".xyz")
FEET = ("ft", "foot", "feet", "us survey foot", "us-ft", "ftus")
# Beyond these, a value stands for nodata, whether or not the file says so.
LOWEST_M, HIGHEST_M = -450.0, 9000.0


@dataclass(frozen=True)
class Sheet:
    path: Path
    crs: str
    unit_m: float
    outline: Any
    pixel_m2: float


class Elevation:
    """Opening checks that there are heights for the area."""

    def __init__(self, source: str | Path, area: Any, crs: str) -> None:
        path, self.crs = Path(source), crs
        if not path.exists():
            raise SidewalkMapperError(f"{path} does not exist. Check the path of --dem.")
        files = sorted(one for one in path.rglob("[!.]*") if one.suffix.lower() in SUFFIXES)
        sheets = [sheet for file in files or [path] if (sheet := _open(file, crs))]
        if not sheets:
            raise SidewalkMapperError(
                f"{path} holds a picture, and not heights. Give --dem an elevation model, "
                "with one band of more than 8 bits."
            )
        self.sheets = sorted(sheets, key=lambda sheet: sheet.pixel_m2)
        if not any(sheet.outline.intersects(area) for sheet in sheets):
            raise SidewalkMapperError(
                f"{path} lies off the area. Check its CRS, or give --dem heights for this place."
            )

    def heights_m(self, xy: Floats) -> Floats:
        """NaN in a hole. The finest sheet that has a value gives it."""
        heights, by_x = np.full(len(xy), np.nan), np.argsort(xy[:, 0])
        x = xy[by_x, 0]
        for sheet in self.sheets:
            west, south, east, north = sheet.outline.buffer(1).bounds
            at = by_x[slice(*np.searchsorted(x, [west, east]))]
            at = at[np.isnan(heights[at]) & (xy[at, 1] >= south) & (xy[at, 1] <= north)]
            if len(at):
                heights[at] = _sample(sheet, project_points(xy[at], self.crs, sheet.crs))
        return heights


def _open(path: Path, crs: str) -> Sheet | None:
    """None for a picture, such as an orthophoto or a hillshade."""
    try:
        dataset = rasterio.open(path)
    except RasterioError:
        raise SidewalkMapperError(
            f"{path} is not a raster, or is damaged. Give --dem a GeoTIFF or a folder of them."
        ) from None
    with dataset:
        if dataset.count >= 3 or dataset.dtypes[0] == "uint8":
            return None
        if not dataset.crs:
            raise SidewalkMapperError(f"{path} has no CRS. Assign one, and save it again.")
        own = CRS(dataset.crs.to_wkt())
        flat = own.to_2d().to_wkt()
        corners = UNIT_SQUARE * dataset.shape[::-1] @ _axes(dataset).T + _origin(dataset)
        outline = project_outline(shapely.Polygon(corners), flat, crs)
        if not np.isfinite(outline.bounds).all():
            outline = shapely.Point(0, -1e9).buffer(1)
        pixel_m2 = outline.area / (dataset.width * dataset.height)
        return Sheet(path, flat, _unit_m(own, dataset.units[0]), outline, pixel_m2)


def _axes(dataset: Any) -> Floats:
    return np.array(dataset.transform.column_vectors[:2]).T


def _origin(dataset: Any) -> Floats:
    return np.array(dataset.transform.column_vectors[2])


def _unit_m(crs: CRS, band_unit: str | None) -> float:
    """The vertical axis's unit, or the band's, or else that of the map itself."""
    if len(crs.axis_info) == 3:
        return crs.axis_info[2].unit_conversion_factor
    if band_unit:
        return 0.3048 if band_unit.lower() in FEET else 1.0
    return crs.axis_info[0].unit_conversion_factor if crs.is_projected else 1.0


def _sample(sheet: Sheet, xy: Floats) -> Floats:
    """Bilinear. In a sheet's outer half pixel the slope goes on, so that sheets meet smoothly."""
    heights = np.full(len(xy), np.nan)
    with rasterio.open(sheet.path) as dataset:
        size, pixels = (
            np.array([dataset.width, dataset.height]),
            (xy - _origin(dataset)) @ np.linalg.inv(_axes(dataset)).T,
        )
        inside = np.flatnonzero(((pixels >= 0) & (pixels <= size)).all(axis=1))
        corner = np.floor(pixels - 0.5).clip(0, size - 2).astype(int)
        blocks, block = np.unique(corner[inside] // BLOCK_PX, axis=0, return_inverse=True)
        by_block = np.split(inside[np.argsort(block)], np.cumsum(np.bincount(block))[:-1])
        for origin, at in zip(blocks * BLOCK_PX, by_block, strict=False):
            try:
                cells = dataset.read(
                    1, window=Window(*origin, BLOCK_PX + 1, BLOCK_PX + 1), masked=True
                )
            except RasterioError:
                raise SidewalkMapperError(
                    f"{sheet.path} is cut short or damaged. Copy it again."
                ) from None
            z = (
                cells.astype(float).filled(np.nan) * dataset.scales[0] + dataset.offsets[0]
            ) * sheet.unit_m
            z[(z < LOWEST_M) | (z > HIGHEST_M)] = np.nan
            (column, row), (right, down) = (
                (corner[at] - origin).T,
                (pixels[at] - 0.5 - corner[at]).T,
            )
            upper, lower = (
                z[r, column] * (1 - right) + z[r, column + 1] * right for r in (row, row + 1)
            )
            heights[at] = upper * (1 - down) + lower * down
    return heights
