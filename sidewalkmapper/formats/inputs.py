"""Reads what a user gives beside the imagery or the network, and checks that it is in the area."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely
from geopandas import GeoDataFrame

from sidewalkmapper.arrays import Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.points import read_points
from sidewalkmapper.formats.reading import FORMATS_FIELDS, Layer, free_names, read_layer
from sidewalkmapper.geo.grid import LONLAT, project
from sidewalkmapper.network import tags
from sidewalkmapper.network.gaps import ACCESS_M
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.roads import is_road
from sidewalkmapper.osm import OSM, OSM_CREDIT, highways_around

Source = str | Path
SURROUNDINGS_M = 64.0


@dataclass
class Inputs:
    """Gathers `notes` on what was left out, and the `credits` that are due."""

    area: Any
    crs: str
    notes: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)

    def roads(self, source: Source) -> GeoDataFrame:
        layer = self.highways if source == OSM else read_layer(source, "LineString")
        roads = layer.table(self.crs)
        roads = roads[shapely.intersects(self._nearby, roads.geometry) & is_road(roads)]
        self._check_in_area(len(roads) > 0, source, "road", "--roads")
        self.notes += layer.notes
        if len(roads) and not tags.field(roads, *tags.CLASS_FIELDS):
            self.notes.append(
                f"{layer.path.name} has no highway or fclass field, so every line is a street."
            )
        return roads

    def paths(self, source: Source, option: str) -> Layer:
        """A layer of lines, or OpenStreetMap's footways with their tags."""
        if source == OSM:
            paths = self.highways.features
            paths = paths[tags.says(paths, tags.FOOT_CLASSES, "highway")]
            empty = paths.columns[paths.isna().all()].drop("geometry", errors="ignore")
            layer = Layer(paths.drop(columns=empty).reset_index(drop=True), self.highways.path)
        else:
            layer = read_layer(source, "LineString")
        is_here = shapely.intersects(self._nearby, layer.shapes(self.crs)).any()
        self._check_in_area(is_here, source, "path", option)
        return layer

    def points(self, source: Source, option: str, margin_m: float = 0.0) -> Floats:
        layer, noun = read_points(source), option.removeprefix("--")
        xy = shapely.get_coordinates(layer.shapes(self.crs))
        if not len(xy):
            raise SidewalkMapperError(
                f"{layer.path} holds no points. Add some, or leave out {option}."
            )
        inside = shapely.intersects_xy(self.area.buffer(margin_m), *xy.T)
        if not inside.any():
            raise SidewalkMapperError(
                f"None of the {len(xy)} {noun} in {layer.path} is in the area. Check their CRS, "
                "and that longitude and latitude are not swapped."
            )
        self.notes += layer.notes
        if not inside.all():
            self.notes.append(f"{(~inside).sum()} of the {noun} lie outside the area.")
        return xy[inside]

    def surroundings(
        self, roads: Source | None, goals: Source | None, dem: Source | None, known: Network | None
    ) -> tuple[GeoDataFrame | None, Floats | None, Callable[[Floats], Floats] | None]:
        """The roads, the destinations and the heights, as `finish` takes them."""
        if goals is not None and roads is None and not (known and "streets" in known.layers):
            raise SidewalkMapperError("--destinations ranks the gaps along streets. Add --roads.")
        return (
            None if roads is None else self.roads(roads),
            None if goals is None else self.points(goals, "--destinations", ACCESS_M),
            None if dem is None else self._heights_m(dem),
        )

    def _heights_m(self, source: Source) -> Callable[[Floats], Floats]:
        from sidewalkmapper.imagery.elevation import Elevation

        return Elevation(source, self.area, self.crs).heights_m

    @cached_property
    def highways(self) -> Layer:
        self.credits.append(OSM_CREDIT)
        outline = project(self._nearby.simplify(SURROUNDINGS_M / 4), self.crs, LONLAT)
        found = highways_around(outline)
        fields = found.columns.drop("geometry").tolist()
        names = dict(zip(fields, free_names(fields, FORMATS_FIELDS), strict=True))
        return Layer(found.rename(columns=names).convert_dtypes(), Path("OpenStreetMap"))

    @cached_property
    def _nearby(self) -> Any:
        nearby = self.area.buffer(SURROUNDINGS_M)
        shapely.prepare(nearby)
        return nearby

    def _check_in_area(self, is_here: bool, source: Source, noun: str, option: str) -> None:
        if source == OSM and not is_here:
            self.notes.append(f"OpenStreetMap has no {noun}s here.")
        elif not is_here:
            raise SidewalkMapperError(
                f"No {noun} in {source} is in the area. Check its CRS, or give another {option}."
            )
