"""Reads `--area`. Light to import, since most runs have none."""

from pathlib import Path

import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import LONLAT
from sidewalkmapper.geo.where import Outline


def read_outline(source: str | Path | None) -> Outline | None:
    if source is None:
        return None
    from sidewalkmapper.formats.reading import read_layer

    layer = read_layer(source, "Polygon")
    shapes = shapely.make_valid(layer.shapes(LONLAT), method="structure", keep_collapsed=False)
    polygon = shapely.union_all(shapes)
    if not polygon.area:
        raise SidewalkMapperError(
            f"{source} holds no valid polygon ({layer.unusable} empty or malformed). Give a layer "
            "that outlines the area."
        )
    return Outline(polygon, layer.notes)
