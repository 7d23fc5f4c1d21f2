"""GeoJSON by RFC 7946: the edges, in longitude and latitude."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from sidewalkmapper.formats.layers import Map, features
from sidewalkmapper.geo.grid import LONLAT, project

DECIMALS = 8

to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    """The metadata and the holes go in foreign members, which the RFC allows."""
    members = {"name": "edges", "metadata": result.metadata}
    if result.holes.area:
        members["nodata"] = project(result.holes, result.crs, LONLAT).wkt
    with draft.open("w", encoding="utf-8") as file:
        write_collection(file, members, "LineString", features(result.edge_rows(LONLAT), DECIMALS))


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
