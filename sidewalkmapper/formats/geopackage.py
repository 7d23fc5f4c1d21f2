"""GeoPackage: `edges`, `nodes` and `review`, then `streets` and `nodata` if there are any."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import unparsed
from sidewalkmapper.formats.layers import Map, as_arrow
from sidewalkmapper.formats.old_geopackage import MARK, STYLES, OldGeoPackage
from sidewalkmapper.formats.styles import styles

# QGIS's own table, with the columns that it reads.
CREATE_STYLES = f"""
CREATE TABLE IF NOT EXISTS {STYLES} (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30), update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
VALUES ('{STYLES}', 'attributes', '{STYLES}', 0);
"""
# A default that the user has saved stays the default.
ADD_STYLE = f"""
INSERT INTO {STYLES} (
    f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML,
    description, useAsDefault
)
SELECT '', '', table_name, column_name, 'sidewalkmapper', :qml, :mark,
    NOT EXISTS (SELECT 1 FROM {STYLES} WHERE f_table_name = :layer AND useAsDefault)
FROM gpkg_geometry_columns WHERE table_name = :layer
"""


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    """The user's other layers and styles in the file that is replaced are carried over."""
    old = OldGeoPackage.at(replaces)
    old.check_spared(result.streets is not None)
    carried = old.carry_over(draft)
    layers = {
        "edges": (result.edge_rows, "LineString"),
        "nodes": (result.node_rows, "Point"),
        "review": (result.review_rows, "Point"),
    }
    # A layer of ours that is carried over and has nothing to hold now is emptied.
    if result.streets or "streets" in carried:
        layers["streets"] = (result.street_rows, "LineString")
    if result.holes.area or "nodata" in carried:
        layers["nodata"] = (result.hole_rows, "Polygon")
    try:
        with unparsed(draft) as file:
            for name, (rows, shape) in layers.items():
                pyogrio.write_arrow(
                    as_arrow(rows(crs)),
                    file,
                    layer=name,
                    driver="GPKG",
                    geometry_name="geometry",
                    geometry_type=shape,
                    crs=crs,
                    layer_metadata=result.metadata if name == "edges" else None,
                    dataset_metadata=result.metadata if name == "edges" else None,
                    # GDAL before 3.7, as in many QGIS installs, warns of version 1.4.
                    dataset_options={"VERSION": "1.3"},
                    layer_options={"DESCRIPTION": MARK},
                )
        _add_styles(draft, list(layers))
    except (DataSourceError, DataLayerError, sqlite3.OperationalError) as error:
        raise SidewalkMapperError(
            f"Cannot write {replaces}: {error}. Check the disk's free space, and run again."
        ) from None


def _add_styles(path: Path, layers: list[str]) -> None:
    qml = styles()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(CREATE_STYLES)
        database.execute(f"DELETE FROM {STYLES} WHERE description = ?", [MARK])
        database.executemany(
            ADD_STYLE, [{"layer": name, "qml": qml[name], "mark": MARK} for name in layers]
        )
