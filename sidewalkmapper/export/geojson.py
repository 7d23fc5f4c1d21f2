"""GeoJSON by RFC 7946: the edges, in longitude and latitude."""

import json
from pathlib import Path

import shapely

from sidewalkmapper.export.layers import Map
from sidewalkmapper.imagery.grid import LONLAT, project

DECIMALS = 8


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    """The metadata and the holes go in foreign members, which the RFC allows."""
    head = {"type": "FeatureCollection", "name": "edges", "metadata": result.metadata}
    if result.holes.area:
        head["nodata"] = project(result.holes, result.crs, LONLAT).wkt
    with draft.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head, ensure_ascii=False).removesuffix("}") + ', "features": [')
        separator = "\n"
        for batch in result.edge_rows(LONLAT):
            for row in batch.to_pylist():
                places = shapely.get_coordinates(shapely.from_wkb(row.pop("geometry"))).round(
                    DECIMALS
                )
                line = {"type": "LineString", "coordinates": places.tolist()}
                file.write(
                    separator + json.dumps({"type": "Feature", "properties": row, "geometry": line})
                )
                separator = ",\n"
        file.write("\n]}\n")
