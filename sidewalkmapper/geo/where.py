"""The area that a user asks for, from a box, a polygon layer or a place's name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import shapely
from pyproj import Geod

from sidewalkmapper.arrays import Bounds
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import (
    LONLAT,
    format_bounds,
    is_geographic,
    is_lonlat,
    parse_crs,
    project_outline,
)

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
QGIS_CRS = re.compile(r"\[\s*([A-Za-z]\w*:\w+)\s*\]\s*$")
# How people order a box by mistake, and where W, S, E and N then are.
MISREADINGS = {
    "latitude first": (1, 0, 3, 2),
    "west, east, south, north": (0, 2, 1, 3),
    "south, north, west, east": (2, 0, 3, 1),
    "north, south, east, west": (3, 1, 2, 0),
    "from its top left corner": (0, 3, 2, 1),
}
# A misordered box is often huge, and so takes in some imagery by chance.
WELL_COVERED = 0.3

Coverage = Callable[[Any], float]
"""The share of an area, in longitude and latitude, that there could be imagery for."""


def parse_box(box: str | Sequence[float], option: str) -> tuple[Bounds, str | None]:
    """West, south, east and north, and the CRS if the text names one, as QGIS's extents do."""
    text = box if isinstance(box, str) else " ".join(map(str, box))
    text = text.replace("\N{MINUS SIGN}", "-")
    qgis = QGIS_CRS.search(text)
    words = re.findall(r"[^\s,;:()\[\]]+", QGIS_CRS.sub("", text))
    if len(words) != 4 or not all(re.fullmatch(NUMBER, word) for word in words):
        raise SidewalkMapperError(
            f"{option} needs four numbers with decimal points, W,S,E,N, but got {text!r}."
        )
    a, b, c, d = map(float, words)
    return ((a, c, b, d), parse_crs(qgis[1], option)) if qgis else ((a, b, c, d), None)


def area_km2(area_lonlat: Any) -> float:
    oriented = shapely.orient_polygons(area_lonlat.segmentize(1))
    return abs(Geod(ellps="WGS84").geometry_area_perimeter(oriented)[0]) / 1e6


class Outline(NamedTuple):
    """A polygon, with notes on what was left out of the file that it came from."""

    lonlat: Any
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Where:
    bbox: str | Sequence[float] | None = None
    bbox_crs: str | None = None
    area: Outline | None = None
    place: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.area.notes if self.area else ()

    def polygon_lonlat(self, coverage: Coverage) -> Any:
        """None if no area was given."""
        if sum(given is not None for given in (self.bbox, self.area, self.place)) > 1:
            raise SidewalkMapperError("Give only one of --bbox, --area and --place.")
        if self.bbox is not None:
            bounds, crs = parse_box(self.bbox, "--bbox")
            return _box(bounds, crs or parse_crs(self.bbox_crs or LONLAT, "--bbox-crs"), coverage)
        if self.bbox_crs:
            raise SidewalkMapperError(
                "--bbox-crs is the CRS of --bbox. Give a --bbox, or leave it out."
            )
        if self.area is not None:
            return self.area.lonlat
        if self.place is not None:
            from sidewalkmapper.osm import place_outline

            return place_outline(self.place)
        return None


def _box(bounds: Bounds, crs: str, coverage: Coverage) -> Any:
    polygon = _polygon(bounds, crs)
    if polygon is not None and coverage(polygon) > WELL_COVERED:
        return polygon
    readings = {name: tuple(bounds[at] for at in order) for name, order in MISREADINGS.items()}
    for name, reading in readings.items():
        if (other := _polygon(reading, crs)) is not None and coverage(other) > WELL_COVERED:
            raise SidewalkMapperError(
                f"--bbox seems to be given {name}. The order is W,S,E,N: "
                f"use --bbox {format_bounds(reading)}"
            )
    if polygon is not None:
        return polygon
    if is_geographic(crs) and not is_lonlat(bounds):
        raise SidewalkMapperError(
            f"--bbox {format_bounds(bounds)} is not in longitude and latitude. "
            "If these are projected coordinates, name their CRS with --bbox-crs."
        )
    raise SidewalkMapperError(
        f"--bbox {format_bounds(bounds)} encloses no area on the Earth. The order is W,S,E,N, "
        "with west less than east and south less than north."
    )


def _polygon(bounds: Sequence[float], crs: str) -> Any:
    west, south, east, north = bounds
    if west >= east or south >= north:
        return None
    polygon = project_outline(shapely.box(west, south, east, north), crs, LONLAT)
    return polygon if is_lonlat(polygon.bounds) and polygon.is_valid else None
