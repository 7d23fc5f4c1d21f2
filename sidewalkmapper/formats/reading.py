"""Reads the vector layers that users bring."""

import csv
import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas
import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.arrays import Ints
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import LAYER_MARK, unparsed
from sidewalkmapper.network import roads
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK, Graph

Shape = Literal["Point", "LineString", "Polygon"]
NOUNS = {"Point": "points", "LineString": "lines", "Polygon": "polygons"}
KIND_FIELDS = ["kind", "footway", "f_type"]
KIND_WORDS = {"footway": FOOTWAY, "sidewalk": SIDEWALK, "crossing": CROSSING, "crosswalk": CROSSING}
LONLAT_TITLES = (("lon", "lng", "long", "longitude", "x"), ("lat", "latitude", "y"))
OUR_LAYERS = ("edges", "paths", "nodes")
PARQUET = (".parquet", ".geoparquet")

# Or GDAL leaves an .aux.xml beside each GeoPackage with metadata that it opens.
pyogrio.set_gdal_config_options({"GDAL_PAM_ENABLED": False})


@dataclass(frozen=True)
class Layer:
    """Single-part, two-dimensional features of one shape, with lower-case field names.

    `attributes` reads all their fields, with the names and types that the file gives them.
    """

    features: geopandas.GeoDataFrame
    path: Path
    unusable: int
    attributes: Callable[[], pyarrow.Table] = lambda: pyarrow.table({})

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

    def metadata(self) -> dict[str, str]:
        """What an output of ours says of itself. Other files say nothing."""
        suffix, stored = self.path.suffix.lower(), None
        if suffix in PARQUET:
            stored = json.loads(
                pyarrow.parquet.read_schema(self.path).metadata.get(b"sidewalkmapper", "{}")
            )
        elif suffix == ".gpkg":
            with unparsed(self.path) as file:
                stored = pyogrio.read_info(file, 0)["layer_metadata"]
        elif suffix in (".geojson", ".json"):
            with suppress(ValueError):
                stored = json.loads(self.path.read_bytes()).get("metadata")
        is_ours = isinstance(stored, dict) and {"model", "version"} <= stored.keys()
        return {name: str(value) for name, value in stored.items()} if stored and is_ours else {}

    def kinds(self) -> Ints:
        kind = np.full(len(self.features), FOOTWAY)
        for field in (name for name in reversed(KIND_FIELDS) if name in self.features):
            words = self.features[field].map(str).str.lower()
            for word, value in KIND_WORDS.items():
                kind[words.str.contains(rf"\b{word}\b").to_numpy(bool)] = value
        return kind

    def graph(self, crs: str | None) -> Graph:
        return Graph.from_lines(self.shapes(crs), self.kinds())


def layer_names(path: Path) -> dict[str, str | None]:
    """Each layer's name and geometry type."""
    if not path.exists():
        raise SidewalkMapperError(f"{path} does not exist. Check the path.")
    try:
        with unparsed(path) as file:
            return dict(pyogrio.list_layers(file).tolist())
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
    is_parquet = path.suffix.lower() in PARQUET and path.exists()
    try:
        frame, table = (
            _read_parquet(path)
            if is_parquet
            else _read_with_gdal(path, _choose_layer(path, shape, named or layer), fields)
        )
    except (DataSourceError, DataLayerError, ValueError):
        raise SidewalkMapperError(f"{path} is cut short or damaged. Copy it again.") from None
    frame = frame.rename(columns=str.lower)
    frame = frame.loc[:, ~frame.columns.duplicated()]
    missing = frame.geometry.isna() | frame.geometry.is_empty
    parts = frame[~missing].explode().explode()
    wanted = parts[parts.geom_type == shape]
    if wanted.empty and not parts.empty:
        found = " and ".join(sorted(NOUNS[kind] for kind in set(parts.geom_type)))
        raise SidewalkMapperError(f"{path} holds {found}. Give a layer of {NOUNS[shape]}.")
    if shape != "Point":
        wanted = wanted[shapely.length(wanted.geometry.to_numpy()) > 0]
    unusable = int(missing.sum()) + len(parts) - len(wanted)
    return Layer(wanted, path, unusable, lambda: table().take(wanted.index.to_numpy(int)))


def _read_with_gdal(path: Path, layer: str, fields: Sequence[str]) -> tuple[Any, Any]:
    def attributes() -> pyarrow.Table:
        with unparsed(path) as file, warnings.catch_warnings(action="ignore"):
            return pyogrio.read_arrow(file, layer, read_geometry=False)[1]

    with unparsed(path) as file, warnings.catch_warnings(action="ignore"):
        # Other fields are not read: osmnx writes some that mix strings and lists.
        present = pyogrio.read_info(file, layer)["fields"]
        wanted = [name for name in present if name.lower() in fields]
        frame = pyogrio.read_dataframe(
            file, layer, columns=wanted, force_2d=True, on_invalid="ignore"
        )
    return frame, attributes


def _read_parquet(path: Path) -> tuple[Any, Any]:
    """The GDAL in pyogrio's wheels has no driver for it."""
    frame = geopandas.read_parquet(path).reset_index(drop=True)
    shapes = frame.select_dtypes("geometry").columns.tolist()
    features = frame.drop(columns=shapes).set_geometry(frame.force_2d().rename("geometry"))
    return features, lambda: pyarrow.parquet.read_table(path).drop_columns(shapes)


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


def read_roads(source: str | Path) -> Layer:
    return read_layer(source, "LineString", fields=roads.FIELDS)
