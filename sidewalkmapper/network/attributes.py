"""A user's line layer as edges that carry all its fields, none of them lost to ours."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas
import pyarrow
import pyarrow.compute
from pyarrow import types

from sidewalkmapper.arrays import Bools
from sidewalkmapper.formats.reading import Layer
from sidewalkmapper.network.graph import KINDS
from sidewalkmapper.network.table import Edges

REBUILT = ("id", "u", "v", "length_m", "component")
OUR_FIELDS = (*REBUILT, "kind", "confidence")
STREET_FIELDS = ("street", "side", "street_id")
# A GeoPackage and a GeoDataFrame use these names themselves.
FORMATS_FIELDS = ("fid", "geom", "geometry")
PREFIX = "source_"


def edges_of(layer: Layer, crs: str, coming: Collection[str] = ()) -> Edges:
    """`coming` names the fields that the caller will add."""
    table = layer.attributes()
    fields = {name: _plain(table[name].combine_chunks()) for name in table.column_names}
    confidence = np.ones(len(layer.features))
    if {"u", "v", "kind", "length_m", "confidence"} <= fields.keys():
        # An output of ours. A line drawn into it since has no confidence, and needs none.
        stated = pandas.to_numeric(fields.pop("confidence").to_pandas(), errors="coerce")
        confidence = stated.fillna(1.0).clip(0, 1).to_numpy(float)
        has_streets = set(STREET_FIELDS) <= fields.keys()
        for name in (*REBUILT, *(one for one in coming if has_streets or one not in STREET_FIELDS)):
            fields.pop(name, None)
    if "kind" in fields and set(fields["kind"].to_pylist()) <= {*KINDS, None}:
        del fields["kind"]
    taken = (*OUR_FIELDS, *FORMATS_FIELDS, *coming)
    names = free_names(list(fields), taken)
    fields = dict(zip(names, fields.values(), strict=True))
    return Edges.from_lines(layer.shapes(crs), layer.kinds(), confidence, fields)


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


def is_underground(edges: Edges) -> Bools:
    """By OpenStreetMap's tags."""
    return _is_tagged(edges, tunnel="yes|true", layer=r"-[1-9](\.0)?", indoor="yes")


def is_level(edges: Edges) -> Bools:
    is_raised = _is_tagged(edges, bridge="yes|true|viaduct", layer=r"[1-9](\.0)?")
    return ~is_raised & ~is_underground(edges)


def _is_tagged(edges: Edges, **patterns: str) -> Bools:
    tagged = np.zeros(len(edges), bool)
    for name in edges.fields.keys() & patterns:
        words = edges.fields[name].to_pandas().map(str).str.lower()
        tagged |= words.str.fullmatch(patterns[name]).to_numpy(bool)
    return tagged


def _plain(values: Any) -> pyarrow.Array:
    """In a type that every format can hold."""
    if types.is_floating(values.type):
        return pyarrow.compute.if_else(pyarrow.compute.is_finite(values), values, None)
    if types.is_nested(values.type):
        return pyarrow.array(map(_as_text, values.to_pylist()), pyarrow.string())
    if types.is_binary(values.type) or types.is_large_binary(values.type):
        return pyarrow.array([one and one.hex() for one in values.to_pylist()], pyarrow.string())
    is_kept = types.is_primitive(values.type) and not types.is_null(values.type)
    return values if is_kept else values.cast(pyarrow.string())


def _as_text(value: Any) -> str | None:
    """Where osmnx writes a list for some edges, GDAL makes a list of one for the rest."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
