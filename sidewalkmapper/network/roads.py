"""Street centrelines, sorted by what they mean to a walker."""

from typing import Any

import numpy as np
import pyarrow

from sidewalkmapper.arrays import Bools
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.table import Edges

STREET, MOTORWAY, BRIDGE = range(3)
NAME_FIELDS = ["name", "fullname", "full_name", "street", "street_name", "streetname", "st_name"]
FIELDS = ["highway", "bridge", "tunnel", *NAME_FIELDS]
FOOT_HIGHWAYS = "footway|path|steps|pedestrian|cycleway|bridleway"
NOT_ROADS = f"{FOOT_HIGHWAYS}|corridor|proposed|platform|elevator"
# No one expects a sidewalk beside these.
NOT_STREETS = "motorway|service|track|construction|raceway"


def has(tags: Any, field: str, words: str) -> Bools:
    """`tags` is a table with any of OpenStreetMap's fields."""
    if field not in tags:
        return np.zeros(len(tags), bool)
    return tags[field].map(str).str.lower().str.contains(rf"\b(?:{words})").to_numpy(bool)


def road_graph(lines: Any, tags: Any) -> Graph:
    """A graph whose kinds are STREET, MOTORWAY and BRIDGE. Without tags, all lines are streets."""
    classes = [has(tags, "highway", "motorway"), has(tags, "bridge", "yes|viaduct")]
    kind, is_road = np.select(classes, [MOTORWAY, BRIDGE], STREET), _is_road(tags)
    return Graph.from_lines(lines[is_road], kind[is_road])


def named_streets(lines: Any, tags: Any) -> Edges:
    """The roads that might have a sidewalk, with the field `name`."""
    wanted = _is_road(tags) & ~has(tags, "highway", NOT_STREETS)
    field, count = next((name for name in NAME_FIELDS if name in tags), None), int(wanted.sum())
    given = tags[field][wanted].astype(object).map(_name, na_action="ignore") if field else None
    names = pyarrow.array([None] * count if given is None else given, "string", from_pandas=True)
    return Edges.from_lines(lines[wanted], np.full(count, STREET), np.ones(count), {"name": names})


def is_footpath(tags: Any) -> Bools:
    return has(tags, "highway", FOOT_HIGHWAYS)


def _is_road(tags: Any) -> Bools:
    return ~has(tags, "highway", NOT_ROADS) & ~has(tags, "tunnel", "yes")


def _name(value: Any) -> str:
    """osmnx lists the names of the ways that it has merged."""
    return "; ".join(map(str, value)) if isinstance(value, list | np.ndarray) else str(value)
