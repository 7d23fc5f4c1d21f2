"""GeoJSON by RFC 7946: the edges, in longitude and latitude."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from sidewalkmapper.formats.rows import edge_table, features
from sidewalkmapper.geo.grid import LONLAT, project
from sidewalkmapper.network.network import Network

DECIMALS = 8

to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    """The metadata and the holes go in foreign members, which the RFC allows."""
    members = {"name": "edges", "metadata": network.metadata}
    if (holes := network.outline("nodata")).area:
        members["nodata"] = project(holes, network.crs, LONLAT).wkt
    with draft.open("w", encoding="utf-8") as file:
        write_collection(file, members, "LineString", features(edge_table(network), crs, DECIMALS))


# GDAL's writer takes twice as long, and gives a null where OpenSidewalks wants no field.
def write_collection(
    file: TextIO, members: dict[str, Any], shape: str, rows: Iterable[tuple[dict[str, Any], Any]]
) -> None:
    head = {"type": "FeatureCollection"} | members
    file.write(to_json(head).removesuffix("}") + ', "features": [')
    separator = "\n"
    for properties, coordinates in rows:
        geometry = {"type": shape, "coordinates": coordinates}
        feature = {"type": "Feature", "properties": properties, "geometry": geometry}
        file.write(separator + to_json(feature))
        separator = ",\n"
    file.write("\n]}\n")
