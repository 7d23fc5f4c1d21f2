"""Reads the vector layers that users bring."""

import json
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas
import numpy as np
import pandas
import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pyogrio
import shapely
from pyarrow import types
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import LAYER_MARK, unparsed
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.network import labelled_graph

Shape = Literal["Point", "LineString", "Polygon"]
NOUNS = {"Point": "points", "LineString": "lines", "Polygon": "polygons"}
OUR_LAYERS = {"LineString": ("edges", "paths"), "Point": ("nodes",)}
PARQUET = (".parquet", ".geoparquet")
# A GeoPackage and a GeoDataFrame use these names themselves.
FORMATS_FIELDS = ("fid", "geom", "geometry")
PREFIX = "source_"

# Or GDAL leaves an .aux.xml beside each GeoPackage with metadata that it opens.
pyogrio.set_gdal_config_options({"GDAL_PAM_ENABLED": False})


@dataclass(frozen=True)
class Layer:
    """Single-part features of one shape, with all their fields and their key."""

    features: geopandas.GeoDataFrame
    path: Path
    name: str = ""
    unusable: int = 0

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"{self.path.name}: left out {self.unusable} empty or unusable feature(s)."
        return (note,) if self.unusable else ()

    def table(self, crs: str) -> geopandas.GeoDataFrame:
        """In a CRS, with any heights."""
        if self.features.empty:
            return self.features.set_crs(crs, allow_override=True)
        if self.features.crs is None:
            raise SidewalkMapperError(f"{self.path} has no CRS. Assign one, and save it again.")
        table = self.features.to_crs(crs)
        if not np.isfinite(table.total_bounds).all():
            raise SidewalkMapperError(
                f"The coordinates in {self.path} do not fit its CRS, {self.features.crs.name}. "
                "GeoJSON must be in longitude and latitude; otherwise assign the right CRS."
            )
        return table

    def shapes(self, crs: str | None) -> Any:
        """The flat geometries in a CRS, or as they are with None."""
        return (self.table(crs) if crs else self.features).force_2d().to_numpy()

    def graph(self, crs: str | None) -> Graph:
        return labelled_graph(self.features, self.shapes(crs))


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


def read_layer(source: str | Path, shape: Shape, layer: str | None = None) -> Layer:
    """`source` may name its layer as QGIS does: `file.gpkg|layername=paths`."""
    name, _, named = str(source).partition(LAYER_MARK)
    path = Path(name)
    try:
        if path.suffix.lower() in PARQUET and path.exists():
            layer, (shapes, table) = "", _read_parquet(path)
        else:
            layer = _choose_layer(path, shape, named or layer)
            shapes, table = _read_with_gdal(path, layer)
    except (DataSourceError, DataLayerError, ValueError):
        raise SidewalkMapperError(f"{path} is cut short or damaged. Copy it again.") from None
    names = free_names(table.column_names, FORMATS_FIELDS)
    columns = dict(zip(names, map(_plain, table.columns), strict=True))
    frame = geopandas.GeoDataFrame(columns, geometry=shapes.array)
    missing = frame.geometry.isna() | frame.geometry.is_empty
    parts = frame[~missing]
    while (shapely.get_type_id(parts.geometry) >= shapely.GeometryType.MULTIPOINT).any():
        parts = parts.explode()
    wanted = parts[parts.geom_type == shape]
    if wanted.empty and not parts.empty:
        found = " and ".join(sorted(NOUNS[kind] for kind in set(parts.geom_type)))
        raise SidewalkMapperError(f"{path} holds {found}. Give a layer of {NOUNS[shape]}.")
    if shape != "Point":
        wanted = wanted[shapely.length(wanted.geometry.to_numpy()) > 0]
    unusable = int(missing.sum()) + len(parts) - len(wanted)
    return Layer(wanted.reset_index(drop=True), path, layer, unusable)


def free_names(names: list[str], taken: Collection[str]) -> list[str]:
    """The names, with a prefix on any that is taken. A GeoPackage ignores their case."""
    used, chosen = set(taken), []
    for name in names:
        if name.lower() in used:
            others = {other.lower() for other in names if other != name}
            while name.lower() in used | others:
                name = PREFIX + name
        used.add(name.lower())
        chosen.append(name)
    return chosen


def _read_with_gdal(path: Path, layer: str) -> tuple[Any, pyarrow.Table]:
    """The shapes as a data frame, which straightens arcs, and the fields as Arrow, with types."""
    with unparsed(path) as file, warnings.catch_warnings(action="ignore"):
        shapes = pyogrio.read_dataframe(
            file, layer, columns=[], fid_as_index=True, on_invalid="ignore"
        )
        try:
            table = pyogrio.read_arrow(file, layer, read_geometry=False)[1]
            table.validate(full=True)
            names = table.column_names
        except (UnicodeDecodeError, pyarrow.ArrowInvalid):
            fix = f"Name its encoding, such as CP1252, in {path.with_suffix('.cpg').name}"
            raise SidewalkMapperError(
                f"The text in {path} is not UTF-8. "
                f"{fix if path.suffix.lower() in ('.shp', '.zip') else 'Save it again as UTF-8'}."
            ) from None
        key = pyogrio.read_info(file, layer)["fid_column"]
    is_row_number = not key and np.array_equal(shapes.index, np.arange(len(shapes)))
    if not is_row_number and (key := key or "id") not in names:
        keys = pyarrow.array(shapes.index.to_numpy())
        table = pyarrow.table([keys, *table.columns], [key, *names])
    return shapes.geometry, table


def _read_parquet(path: Path) -> tuple[Any, pyarrow.Table]:
    """The GDAL in pyogrio's wheels has no driver for it."""
    frame = geopandas.read_parquet(path)
    shapes = frame.select_dtypes("geometry").columns.tolist()
    return frame.geometry, pyarrow.parquet.read_table(path).drop_columns(shapes)


def _plain(values: Any) -> Any:
    """In a type that every format can hold. Integers with nulls stay integers."""
    if types.is_floating(values.type):
        values = pyarrow.compute.if_else(pyarrow.compute.is_finite(values), values, None)
    elif types.is_nested(values.type):
        values = pyarrow.array(map(as_text, values.to_pylist()), pyarrow.string())
    elif types.is_binary(values.type) or types.is_large_binary(values.type):
        values = pyarrow.array([one and one.hex() for one in values.to_pylist()], pyarrow.string())
    elif not types.is_primitive(values.type) or types.is_null(values.type):
        values = values.cast(pyarrow.string())
    return pandas.arrays.ArrowExtensionArray(values)


def as_text(value: Any) -> str | None:
    """Where osmnx writes a list for some edges, GDAL makes a list of one for the rest."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _choose_layer(path: Path, shape: Shape, named: str | None) -> str:
    layers = {name: kind for name, kind in layer_names(path).items() if kind}
    fitting = [name for name, kind in layers.items() if shape in kind or kind == "Unknown"]
    ours = [name for name in fitting if name in OUR_LAYERS.get(shape, ())]
    choices = [name for name in layers if name == named] if named else ours or fitting or [*layers]
    if len(choices) != 1:
        found = ", ".join(f"{name} ({kind})" for name, kind in layers.items()) or "no geometry"
        raise SidewalkMapperError(
            f"{path} holds {found}. Give one layer of {NOUNS[shape]}, as '{path}|layername=NAME'."
        )
    return choices[0]
