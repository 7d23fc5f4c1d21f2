"""The zoom levels of a tiled picture, and where each tile of one is."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import mercantile
import numpy as np
import shapely

from sidewalkmapper.arrays import Bounds, Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import (
    LONLAT,
    WEB_MERCATOR,
    Grid,
    ground_resolution_m,
    project_outline,
    project_points,
)
from sidewalkmapper.imagery.resample import Mapping

Tile = tuple[int, int]

TILE_PX = 256
DRAWN_TILE_PX = 1024
FINEST_ZOOM = 23
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Level:
    """Square pixels of `unit` CRS units, in tiles counted right and down from `origin`.

    `limits` are the first column and row that the service has, and then the last.
    """

    label: str
    crs: str
    origin: tuple[float, float]
    unit: float
    size_px: tuple[int, int]
    address: Callable[["Level", Tile], str]
    limits: Bounds = (-math.inf, -math.inf, math.inf, math.inf)

    @property
    def identity(self) -> str:
        """It may hold a key, so hash it before it is stored."""
        return f"{self.address(self, (0, 0))} {self.unit}"

    def has(self, tile: Tile) -> bool:
        left, top, right, bottom = self.limits
        return left <= tile[0] <= right and top <= tile[1] <= bottom

    @property
    def to_world(self) -> Floats:
        return np.array([[self.unit, 0, self.origin[0]], [0, -self.unit, self.origin[1]]])

    def with_tile_size(self, size_px: tuple[int, int]) -> "Level":
        """The same tiles, sent with more or fewer pixels."""
        return replace(self, unit=self.unit * self.size_px[0] / size_px[0], size_px=size_px)

    def resolution_m(self, lonlat: Floats) -> float:
        place = project_points(lonlat[None], LONLAT, self.crs)
        return ground_resolution_m(place + np.eye(3, 2) * self.unit, self.crs)

    def pixel_at(self, lonlat: Floats) -> tuple[int, int]:
        x, y = (project_points(lonlat[None], LONLAT, self.crs)[0] - self.origin) / self.unit
        return math.floor(x), math.floor(-y)

    def tile_at(self, lonlat: Floats) -> Tile:
        x, y = self.pixel_at(lonlat)
        return x // self.size_px[0], y // self.size_px[1]

    def tile_bounds(self, tile: Tile) -> Bounds:
        width, height = (side * self.unit for side in self.size_px)
        west, north = self.origin[0] + tile[0] * width, self.origin[1] - tile[1] * height
        return west, north - height, west + width, north

    def tiles_in(self, area_lonlat: Any) -> Iterator[Tile]:
        size = np.multiply(self.size_px, [self.unit, -self.unit])
        area = shapely.transform(
            project_outline(area_lonlat, LONLAT, self.crs), lambda xy: (xy - self.origin) / size
        )
        shapely.prepare(area)
        left, top, right, bottom = map(math.floor, area.bounds)
        columns = np.arange(left, right + 1)
        for row in range(top, bottom + 1):
            touched = shapely.intersects(area, shapely.box(columns, row, columns + 1, row + 1))
            yield from ((column, row) for column in columns[touched].tolist())

    def tiles_under(self, grid: Grid) -> Iterator[Tile]:
        left, top, right, bottom = Mapping.fit(grid, self.crs, self.to_world).source_box
        width, height = self.size_px
        for row in range(top // height, math.ceil(bottom / height)):
            yield from ((column, row) for column in range(left // width, math.ceil(right / width)))


def web_level(zoom: int, address: Callable[[Level, Tile], str], size_px: int = TILE_PX) -> Level:
    west, _, east, north = mercantile.xy_bounds(0, 0, 0)
    unit = (east - west) / 2**zoom / TILE_PX
    return Level(f"zoom {zoom}", WEB_MERCATOR, (west, north), unit, (size_px, size_px), address)


def template_levels(template: str, finest_zoom: int = FINEST_ZOOM) -> list[Level]:
    """The levels of an XYZ or TMS template, or of one that asks for a box to be drawn."""
    names = {name.lower() for name in PLACEHOLDER.findall(template)}
    is_drawn = bool(names & {"bbox", "bbox-epsg-3857"})

    def level(zoom: int) -> Level:
        def address(level: Level, tile: Tile) -> str:
            x, y = tile
            box = ",".join(f"{side:.6f}" for side in level.tile_bounds(tile))
            values = {"z": zoom, "zoom": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y, "s": "a"}
            values |= {"bbox": box, "bbox-epsg-3857": box, "proj": WEB_MERCATOR, "wkid": 3857}
            values |= {"width": level.size_px[0], "height": level.size_px[1], "r": ""}

            def fill(match: re.Match[str]) -> str:
                name = match[1].lower()
                if name.startswith("switch:"):
                    return match[1].removeprefix("switch:").split(",")[0]
                if name not in values:
                    raise SidewalkMapperError(
                        "The tile template has a placeholder that is not known. Fill it in: "
                        "only {z}, {x}, {y}, {-y}, {s}, {bbox}, {width} and {height} are."
                    )
                return str(values[name])

            return PLACEHOLDER.sub(fill, template)

        return web_level(zoom, address, DRAWN_TILE_PX if is_drawn and "width" in names else TILE_PX)

    if not is_drawn and not ("x" in names and names & {"y", "-y"} and names & {"z", "zoom"}):
        raise SidewalkMapperError(
            "A tile template needs {z}, {x} and {y} (or {-y}). Add what is missing."
        )
    return [level(zoom) for zoom in range(10, finest_zoom + 1)]
