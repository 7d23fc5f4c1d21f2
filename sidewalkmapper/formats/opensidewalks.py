"""OpenSidewalks 0.3: a zip of nodes and edges, whose crossings run from kerb to kerb."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from shapely.ops import substring

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.geojson import write_collection
from sidewalkmapper.formats.layers import Map, features
from sidewalkmapper.formats.tags import highway_tags, other_values
from sidewalkmapper.geo.grid import LONLAT
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK, lowest_in_group
from sidewalkmapper.network.spool import Network, Part
from sidewalkmapper.network.table import Edges, Settled

SCHEMA = "https://sidewalks.washington.edu/opensidewalks/0.3/schema.json"
DECIMALS = 7
# Kerbs are not detected. This is half a sidewalk, and at most a quarter of the crossing.
KERB_M = 1.5
SHORTEST_CROSSING_M = 1.0
LONGEST_STATED_M = 5000


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    if not result.network.edge_count:
        raise SidewalkMapperError(
            "There are no paths, and OpenSidewalks cannot be empty. Write a .gpkg instead."
        )
    result = replace(result, network=Network(_with_kerbs(result.network)))
    node_id = _node_ids(result)
    nodes = (
        ({"_id": str(node["id"])}, place)
        for node, (place,) in features(result.node_rows(LONLAT), DECIMALS)
        if node_id[node["id"]] == node["id"]
    )
    source = {"name": "sidewalkmapper", "copyright": result.metadata.get("attribution", "")}
    # The validator finds each file by the last words of its name, so a user's name cannot be it.
    layers = {"nodes": ("Point", nodes), "edges": ("LineString", _edges(result, node_id))}
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, (shape, rows) in layers.items():
            member = archive.open(f"sidewalks.{name}.geojson", "w", force_zip64=True)
            with io.TextIOWrapper(member, "utf-8") as file:
                write_collection(file, {"$schema": SCHEMA, "dataSource": source}, shape, rows)


def _with_kerbs(network: Network) -> Iterator[Settled]:
    on_sidewalk = np.zeros(network.node_count + 1, bool)
    for part in network.parts():
        on_sidewalk[part.ends[part.edges.kind == SIDEWALK]] = True
    for part in network.parts():
        yield Settled(_cut_at_kerbs(part, on_sidewalk[part.ends]), part.open_xy)


def _cut_at_kerbs(part: Part, on_sidewalk: np.ndarray) -> Edges:
    """Each end of a crossing that is on a sidewalk becomes a short plain footway."""
    edges, lines = part.edges, part.edges.lines()
    is_cut = (edges.kind == CROSSING) & (edges.lengths_m >= SHORTEST_CROSSING_M)
    is_cut &= on_sidewalk.any(axis=1)
    pieces = [(row, lines[row], edges.kind[row]) for row in np.flatnonzero(~is_cut)]
    for row in np.flatnonzero(is_cut):
        length_m = lines[row].length
        first_m, last_m = on_sidewalk[row] * min(KERB_M, length_m / 4)
        stops_m = 0, first_m, length_m - last_m, length_m
        pieces += [
            (row, substring(lines[row], start_m, end_m), kind)
            for start_m, end_m, kind in zip(
                stops_m, stops_m[1:], (FOOTWAY, CROSSING, FOOTWAY), strict=False
            )
            if end_m > start_m
        ]
    rows, shapes, kinds = (np.array([piece[at] for piece in pieces]) for at in range(3))
    cut = edges.reshaped(Edges.from_lines(shapes, rows.astype(int), np.ones(len(rows)), {}))
    return replace(cut, kind=kinds.astype(int))


def _node_ids(result: Map) -> np.ndarray:
    """By our id. The ends of an edge that rounding shrinks to a point become one node."""
    pairs = [
        (edge["u"], edge["v"])
        for edge, places in features(result.edge_rows(LONLAT), DECIMALS)
        if edge["length_m"] < 0.1 and len(_distinct(places)) < 2
    ]
    return lowest_in_group(result.network.node_count + 1, np.array(pairs, int))


def _edges(result: Map, node_id: np.ndarray) -> Iterator[tuple[dict[str, Any], Any]]:
    for edge, places in features(result.edge_rows(LONLAT), DECIMALS):
        if len(places := _distinct(places)) > 1:
            u, v = node_id[[edge["u"], edge["v"]]]
            values = {"_id": str(edge["id"]), "_u_id": str(u), "_v_id": str(v)} | highway_tags(edge)
            length = {"length": edge["length_m"]} if edge["length_m"] <= LONGEST_STATED_M else {}
            others = {f"ext:{k}": value for k, value in other_values(edge).items() if k != "kind"}
            yield values | length | others, places


def _distinct(places: list[list[float]]) -> list[list[float]]:
    return [place for place, _ in groupby(places)]
