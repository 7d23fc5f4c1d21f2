"""GeoPackage: every layer of a network, each with its style."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import unparsed
from sidewalkmapper.formats.old_geopackage import MARK, STYLES, OldGeoPackage
from sidewalkmapper.formats.rows import as_arrow, edge_table, shape_name
from sidewalkmapper.formats.schema import LAYERS
from sidewalkmapper.formats.styles import styles
from sidewalkmapper.network.network import Network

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
# A layer's first style is its default, unless the user has saved one.
ADD_STYLE = f"""
INSERT INTO {STYLES} (
    f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML,
    description, useAsDefault
)
SELECT '', '', table_name, column_name, :name, :qml, :mark,
    NOT EXISTS (SELECT 1 FROM {STYLES} WHERE f_table_name = :layer AND useAsDefault)
FROM gpkg_geometry_columns WHERE table_name = :layer
"""


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    """The user's other layers and styles in the file that is replaced are carried over."""
    edges = edge_table(network)
    remembered = edges.filter(["id", "kind", "incline", "geometry"])
    tables = network.layers | {"edges": edges, "as_written": remembered}
    names = [n for n, kind in LAYERS.items() if n in tables and (kind.always or len(tables[n]))]
    old = OldGeoPackage.at(replaces)
    old.check_spared(names)
    try:
        old.carry_over(draft)
        with unparsed(draft) as file:
            for name in names:
                pyogrio.write_arrow(
                    as_arrow(tables[name], crs),
                    file,
                    layer=name,
                    driver="GPKG",
                    geometry_name="geometry",
                    geometry_type=shape_name(tables[name], LAYERS[name].shape),
                    crs=crs,
                    layer_metadata=network.metadata if name == "edges" else None,
                    dataset_metadata=network.metadata if name == "edges" else None,
                    # GDAL before 3.7, as in many QGIS installs, warns of version 1.4.
                    dataset_options={"VERSION": "1.3"},
                    layer_options={"DESCRIPTION": MARK},
                )
        _add_styles(draft, names)
    except (DataSourceError, DataLayerError, sqlite3.OperationalError) as error:
        raise SidewalkMapperError(
            f"Cannot write {replaces}: {error}. Check the disk's free space, and run again."
        ) from None


def _add_styles(path: Path, layers: list[str]) -> None:
    rows = [
        {"layer": layer, "name": name, "qml": qml, "mark": MARK}
        for (layer, name), qml in styles().items()
        if layer in layers
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(CREATE_STYLES)
        database.execute(f"DELETE FROM {STYLES} WHERE description = ?", [MARK])
        database.executemany(ADD_STYLE, rows)
