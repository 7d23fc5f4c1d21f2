"""Opens a line layer, such as an output edited in QGIS, as a map with its nodes rebuilt."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.layers import Map
from sidewalkmapper.formats.reading import Layer, layer_names, read_layer
from sidewalkmapper.geo.grid import LONLAT, is_lonlat, utm_zone
from sidewalkmapper.limits import WIDEST_DEG
from sidewalkmapper.network.attributes import STREET_FIELDS, edges_of, is_level
from sidewalkmapper.network.noding import cut_at_junctions
from sidewalkmapper.network.spool import Network
from sidewalkmapper.network.streets import SIDES, Streets, StreetSurvey
from sidewalkmapper.network.table import Edges

UNSEEN_FIELDS = [f"{side}_unseen" for side in SIDES]


def open_map(source: str | Path, snap_m: float) -> tuple[Map, tuple[str, ...]]:
    """The map, and notes on what was left out."""
    layer = read_layer(source, "LineString")
    crs, path = _metric_crs(layer), layer.path
    others = layer_names(path) if path.suffix.lower() == ".gpkg" else {}
    streets = _our_streets(path) if "streets" in others else None
    lines = edges_of(layer, crs, STREET_FIELDS if streets else ())
    edges = cut_at_junctions(lines, snap_m, is_level(lines))
    holes = shapely.Polygon()
    if "nodata" in others:
        outlines = read_layer(path, "Polygon", "nodata").shapes(crs)
        holes = shapely.union_all(shapely.make_valid(outlines))
    edges, surveyed = _surveyed(edges, streets, crs) if streets else (edges, None)
    area = shapely.linestrings(edges.xy).convex_hull.buffer(0.5)
    return Map(Network.of(edges), crs, area, holes, surveyed, layer.metadata()), layer.notes


def _metric_crs(layer: Layer) -> str:
    if layer.features.empty:
        raise SidewalkMapperError(
            f"{layer.path} holds no lines ({layer.unusable} empty or malformed). Give a network "
            "that has some."
        )
    stated = layer.features.crs
    west, south, east, north = shapely.total_bounds(layer.shapes(LONLAT))
    if east - west > WIDEST_DEG or not is_lonlat((west, south, east, north)):
        raise SidewalkMapperError(
            f"The lines of {layer.path} run from longitude {west:.0f} to {east:.0f}, and one map "
            f"spans at most {WIDEST_DEG}°. Check its CRS, and look for a stray line."
        )
    return (
        stated.to_string() if stated.utm_zone else utm_zone(shapely.box(west, south, east, north))
    )


def _our_streets(path: Path) -> Layer | None:
    layer = read_layer(path, "LineString", "streets", ["name", *UNSEEN_FIELDS])
    is_ours = {"name", *UNSEEN_FIELDS} <= set(layer.features)
    return layer if is_ours and len(layer.features) else None


def _surveyed(edges: Edges, streets: Layer, crs: str) -> tuple[Edges, Streets]:
    """The sidewalks are counted afresh. Without the imagery, what was hidden is as it was."""
    table: Any = streets.features
    names = {"name": pyarrow.array(table["name"].astype(object), "string", from_pandas=True)}
    blank = np.zeros(len(table), int)
    survey = StreetSurvey(Edges.from_lines(streets.shapes(crs), blank, blank + 1.0, names))
    edges, found = survey.label(edges), survey.result()
    unseen = np.minimum(found.unseen, np.nan_to_num(table[UNSEEN_FIELDS].to_numpy(float)))
    return edges, replace(found, unseen=unseen)
