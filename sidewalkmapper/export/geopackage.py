"""GeoPackage: `edges`, then `nodes`, then `nodata` if the imagery had holes."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.export.layers import Map

OUR_LAYERS = {"edges", "nodes", "nodata"}


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    """The user's other layers in the file that is replaced are carried over."""
    old_layers = _carry_over(replaces, draft)
    layers: list[tuple[str, Any, str]] = [
        ("edges", result.edge_rows(crs), "LineString"),
        ("nodes", result.node_rows(crs), "Point"),
    ]
    if result.holes.area or "nodata" in old_layers:
        layers.append(("nodata", result.hole_rows(crs), "Polygon"))
    try:
        _write_layers(layers, result, draft, crs)
    except (DataSourceError, DataLayerError) as error:
        raise SidewalkMapperError(
            f"Cannot write {replaces}: {error}. Check the disk's free space, and run again."
        ) from None


def _write_layers(layers: list[tuple[str, Any, str]], result: Map, draft: Path, crs: str) -> None:
    for name, rows, shape in layers:
        pyogrio.write_arrow(
            rows,
            draft,
            layer=name,
            driver="GPKG",
            geometry_name="geometry",
            geometry_type=shape,
            crs=crs,
            layer_metadata=result.metadata if name == "edges" else None,
            dataset_metadata=result.metadata if name == "edges" else None,
            # GDAL before 3.7, as in many QGIS installs, warns of version 1.4.
            dataset_options={"VERSION": "1.3"},
        )


def _carry_over(old: Path, draft: Path) -> set[str]:
    if not old.exists():
        return set()
    with closing(sqlite3.connect(old)) as source:
        try:
            tables = {name for (name,) in source.execute("SELECT table_name FROM gpkg_contents")}
        except sqlite3.OperationalError as error:
            if "no such table" not in str(error):
                raise SidewalkMapperError(
                    f"Cannot read {old}: {error}. Close it in other programs."
                ) from None
            return set()
        except sqlite3.DatabaseError:
            return set()
        everything = {
            name
            for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if all(
            name in OUR_LAYERS or name.startswith(("gpkg_", "rtree_", "sqlite_"))
            for name in everything
        ):
            return set()
        with closing(sqlite3.connect(draft)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
    return tables
