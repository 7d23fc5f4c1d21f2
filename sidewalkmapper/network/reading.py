"""Reads the vector layers that users bring."""

import csv
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas
import numpy as np
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import LAYER_MARK
from sidewalkmapper.network import roads
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK, Graph

Shape = Literal["Point", "LineString", "Polygon"]
NOUNS = {"Point": "points", "LineString": "lines", "Polygon": "polygons"}
KIND_FIELDS = ["kind", "footway", "f_type"]
KIND_WORDS = {"sidewalk": SIDEWALK, "crossing": CROSSING, "crosswalk": CROSSING}
LONLAT_TITLES = (("lon", "lng", "long", "longitude", "x"), ("lat", "latitude", "y"))
OUR_LAYERS = ("edges", "paths")


@dataclass(frozen=True)
class Layer:
    """Single-part, two-dimensional features of one shape."""

    features: geopandas.GeoDataFrame
    path: Path
    unusable: int

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"{self.path.name}: left out {self.unusable} empty or unusable feature(s)."
        return (note,) if self.unusable else ()

    def shapes(self, crs: str | None) -> Any:
        """The geometries in a CRS, or as they are with None."""
        if crs is None or self.features.empty:
            return self.features.geometry.to_numpy()
        if self.features.crs is None:
            raise SidewalkMapperError(f"{self.path} has no CRS. Assign one, and save it again.")
        shapes = self.features.geometry.to_crs(crs).to_numpy()
        if not np.isfinite(shapely.total_bounds(shapes)).all():
            raise SidewalkMapperError(
                f"The coordinates in {self.path} do not fit its CRS, {self.features.crs.name}. "
                "GeoJSON must be in longitude and latitude; otherwise assign the right CRS."
            )
        return shapes

    def graph(self, crs: str | None) -> Graph:
        kind = np.full(len(self.features), FOOTWAY)
        for field in self.features.columns.intersection(KIND_FIELDS):
            words = self.features[field].map(str).str.lower()
            for word, value in KIND_WORDS.items():
                kind[words.str.contains(rf"\b{word}\b").to_numpy(bool)] = value
        return Graph.from_lines(self.shapes(crs), kind)


def layer_names(path: Path) -> dict[str, str | None]:
    """Each layer's name and geometry type."""
    if not path.exists():
        raise SidewalkMapperError(f"{path} does not exist. Check the path.")
    try:
        return dict(pyogrio.list_layers(path.absolute()).tolist())
    except (DataSourceError, DataLayerError):
        raise SidewalkMapperError(
            f"{path} is not a vector file that GDAL can open, or it is damaged. "
            "Give a GeoPackage, GeoJSON or Shapefile."
        ) from None


def read_layer(
    source: str | Path, shape: Shape, layer: str | None = None, fields: Sequence[str] = KIND_FIELDS
) -> Layer:
    """`source` may name its layer as QGIS does: `file.gpkg|layername=paths`."""
    name, _, named = str(source).partition(LAYER_MARK)
    path = Path(name)
    layer = _choose_layer(path, shape, named or layer)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Other fields are not read: osmnx writes some that mix strings and lists.
            frame = pyogrio.read_dataframe(
                path.absolute(), layer, columns=list(fields), force_2d=True, on_invalid="ignore"
            )
    except (DataSourceError, DataLayerError):
        raise SidewalkMapperError(f"{path} is cut short or damaged. Copy it again.") from None
    missing = frame.geometry.isna() | frame.geometry.is_empty
    parts = frame[~missing].explode().explode()
    wanted = parts[parts.geom_type == shape]
    if wanted.empty and not parts.empty:
        found = " and ".join(sorted(NOUNS[kind] for kind in set(parts.geom_type)))
        raise SidewalkMapperError(f"{path} holds {found}. Give a layer of {NOUNS[shape]}.")
    if shape != "Point":
        wanted = wanted[shapely.length(wanted.geometry.to_numpy()) > 0]
    return Layer(wanted, path, int(missing.sum()) + len(parts) - len(wanted))


def _choose_layer(path: Path, shape: Shape, named: str | None) -> str:
    layers = {name: kind for name, kind in layer_names(path).items() if kind}
    fitting = [name for name, kind in layers.items() if shape in kind or kind == "Unknown"]
    ours = [name for name in fitting if name in OUR_LAYERS]
    choices = [name for name in layers if name == named] if named else ours or fitting or [*layers]
    if len(choices) != 1:
        found = ", ".join(f"{name} ({kind})" for name, kind in layers.items()) or "no geometry"
        raise SidewalkMapperError(
            f"{path} holds {found}. Give one layer of {NOUNS[shape]}, as '{path}|layername=NAME'."
        )
    return choices[0]


def read_seeds(source: str | Path) -> Layer:
    """A layer of points, or a CSV table with columns of longitude and latitude."""
    path = Path(source)
    if path.suffix.lower() != ".csv":
        return read_layer(source, "Point")
    try:
        table = pandas.read_csv(
            path,
            sep=None,
            engine="python",
            dtype=str,
            keep_default_na=False,
            index_col=False,
            encoding="utf-8-sig",
            encoding_errors="replace",
        )
    except (OSError, ValueError, csv.Error) as error:
        raise SidewalkMapperError(
            f"Cannot read {path} as a table ({error}). Check the file."
        ) from None
    titles = {str(title).strip().lower(): title for title in table.columns}
    columns = [
        next((titles[name] for name in names if name in titles), None) for names in LONLAT_TITLES
    ]
    if None in columns:
        raise SidewalkMapperError(
            f"The first line of {path} does not name the columns lon and lat. Add such a line."
        )
    text = table[columns].fillna("").map(str.strip)
    text = text[(text != "").any(axis=1)]
    # Between -180 and 180, a comma can only be a decimal comma.
    numbers = text.map(lambda word: word.replace(",", ".").replace("\N{MINUS SIGN}", "-")).apply(
        pandas.to_numeric, errors="coerce"
    )
    wrong = ~(numbers.astype(float).abs() <= [180, 90]).all(axis=1)
    if wrong.any():
        raise SidewalkMapperError(
            f"{path} has a row with {' and '.join(map(repr, text[wrong].iloc[0]))}. "
            "Give longitude and latitude in decimal degrees."
        )
    points = shapely.points(numbers.to_numpy(float))
    return Layer(geopandas.GeoDataFrame(geometry=points, crs="EPSG:4326"), path, 0)


def read_roads(source: str | Path, crs: str) -> tuple[Graph, tuple[str, ...]]:
    """Street centrelines, and notes on what was left out."""
    layer = read_layer(source, "LineString", fields=roads.FIELDS)
    return roads.road_graph(layer.shapes(crs), layer.features), layer.notes
