"""OpenSidewalks 0.3: a zip of nodes and edges, whose crossings run from kerb to kerb."""

import io
import math
import zipfile
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.geojson import write_collection
from sidewalkmapper.formats.kerbs import KERB_M, at_kerbs, tagged_nodes, with_kerbs
from sidewalkmapper.formats.router_tags import present, tagged_edges
from sidewalkmapper.formats.rows import Feature, features
from sidewalkmapper.geo.grid import LONLAT
from sidewalkmapper.network.graph import lowest_in_group
from sidewalkmapper.network.network import Network

SCHEMA = "https://sidewalks.washington.edu/opensidewalks/0.3/schema.json"
DECIMALS = 7
LONGEST_M = 5000
# What the schema allows. Any other field or value goes under `ext:`.
EDGE_FIELDS = ("highway", "name", "description", "foot", "surface", "width", "incline")
FIELDS_OF = {"footway": ["footway"], "steps": ["climb", "step_count"], "service": ["service"]}
NODE_FIELDS = ("barrier", "kerb", "tactile_paving")
RANGES = {"width": (0, 500), "incline": (-1, 1), "step_count": (0, 500)}
_WORDS = {
    "highway": "footway steps pedestrian living_street service residential unclassified tertiary "
    "secondary primary trunk",
    "footway": "sidewalk crossing traffic_island",
    "foot": "designated destination no permissive private use_sidepath yes",
    "surface": "asphalt concrete dirt grass grass_paver gravel paved paving_stones unpaved",
    "crossing:markings": "dashes dots ladder ladder:paired ladder:skewed lines lines:paired "
    "lines:rainbow no pictograms rainbow skewed surface yes zebra zebra:bicolour zebra:double "
    "zebra:paired zebra:rainbow",
    "climb": "up down",
    "service": "alley driveway parking_aisle",
    "barrier": "kerb",
    "kerb": "lowered flush raised rolled",
    "tactile_paving": "yes no contrasted primitive",
}
WORDS = {name: words.split() for name, words in _WORDS.items()}


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    if network.edges.empty:
        raise SidewalkMapperError(
            "There are no paths, and OpenSidewalks cannot be empty. Write a .gpkg instead."
        )
    source = {"name": "sidewalkmapper", "copyright": network.metadata.get("attribution", "")}
    dataset = _Dataset(network)
    # The validator finds each file by the last words of its name, so a user's name cannot be it.
    layers = {"edges": ("LineString", dataset.edges()), "nodes": ("Point", dataset.nodes())}
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, (shape, rows) in layers.items():
            member = archive.open(f"sidewalks.{name}.geojson", "w", force_zip64=True)
            with io.TextIOWrapper(member, "utf-8") as file:
                write_collection(file, {"$schema": SCHEMA, "dataSource": source}, shape, rows)


class _Dataset:
    """The nodes are written second, since cutting the crossings adds some."""

    def __init__(self, network: Network) -> None:
        self.network, self.table = network, tagged_nodes(network)
        self.lines, self.inward = with_kerbs(network, np.ones(len(self.table), bool))
        self.table, self.surveyed = at_kerbs(self.table, network.junctions[0][self.inward > 0])
        self.kerbs: list[tuple[dict[str, Any], Any]] = []
        # The ends of an edge that rounding shrinks to a point become one node.
        short = np.flatnonzero(network.edges["length_m"] < 0.1)
        shapes = features(network.edges.iloc[short], LONLAT, DECIMALS)
        points = short[[len(_flat(places)) < 2 for _, places in shapes]]
        self.same = lowest_in_group(len(self.table), network.junctions[0][points])

    def edges(self) -> Iterator[Feature]:
        table = tagged_edges(self.network).set_geometry(self.lines, crs=self.network.edges.crs)
        ends = self.table["id"].to_numpy()[self.same][self.network.junctions[0]].astype(str)
        rows = zip(
            features(table, LONLAT, DECIMALS), ends.tolist(), self.inward.tolist(), strict=True
        )
        for row, ((edge, places), (u, v), (first, last)) in enumerate(rows):
            name, values, last = (
                str(edge["id"]),
                _edge_values(present(edge)),
                len(places) - 1 - last,
            )
            length_m, link_m = edge["length_m"], min(KERB_M, round(edge["length_m"] / 4, 2))
            link = {k: v for k, v in values.items() if k not in ("footway", "crossing:markings")}
            link |= {"ext:parent_id": edge["id"]}
            start, end = f"{name}u" if first else u, f"{name}v" if last < len(places) - 1 else v
            if start != u:
                self._add_kerb(start, places[first], row, 0)
                yield _edge(start, u, start, link, link_m, places[: first + 1])
            if len(_flat(places)) > 1:
                length_m -= link_m * ((start != u) + (end != v))
                yield _edge(name, start, end, values, length_m, places[first : last + 1])
            if end != v:
                self._add_kerb(end, places[last], row, 1)
                yield _edge(end, end, v, link, link_m, places[last:])

    def nodes(self) -> Iterator[tuple[dict[str, Any], Any]]:
        table = self.table[self.same == np.arange(len(self.same))]
        for node, ((*place,),) in features(table, LONLAT, DECIMALS):
            height = {"ext:elevation": place.pop()} if len(place) > 2 else {}
            yield {"_id": str(node["id"])} | _node_values(present(node)) | height, place
        yield from self.kerbs

    def _add_kerb(self, name: str, place: list[float], row: int, end: int) -> None:
        surveyed = self.surveyed[self.network.junctions[0][row, end]]
        self.kerbs.append(({"_id": name} | _node_values(surveyed), place[:2]))


def _edge(name: str, u: str, v: str, values: dict[str, Any], metres: float, places: Any) -> Feature:
    length = {"length": round(metres, 2)} if "highway" in values and metres <= LONGEST_M else {}
    return {"_id": name, "_u_id": u, "_v_id": v} | values | length, _flat(places)


def _edge_values(values: dict[str, Any]) -> dict[str, Any]:
    """The schema has no path or cycleway. One that is open to walkers is a footway to them."""
    highway = values["highway"]
    if highway not in WORDS["highway"] and values.get("foot") in ("no", "use_sidepath"):
        return _in_schema(values, ["foot"])
    if highway not in WORDS["highway"]:
        values |= {"highway": "footway", "ext:highway": highway}
    fields = [*EDGE_FIELDS, *FIELDS_OF.get(values["highway"], ())]
    if "footway" in fields and values.get("footway") == "crossing":
        fields.append("crossing:markings")
    return _in_schema(values, fields)


def _node_values(values: dict[str, Any]) -> dict[str, Any]:
    return _in_schema(values, NODE_FIELDS if values.get("barrier") == "kerb" else ())


def _in_schema(values: dict[str, Any], fields: Collection[str]) -> dict[str, Any]:
    fitted = {}
    for name, value in values.items():
        fits = isinstance(value, str) and value in WORDS.get(name, [value])
        if name in RANGES:
            number = _number(value)
            fits = RANGES[name][0] <= number <= RANGES[name][1]
            value = number if fits else value
        is_own = (fits and name in fields) or name.startswith("ext:")
        fitted[name if is_own else f"ext:{name}"] = value
    return fitted


def _number(value: object) -> float:
    try:
        number = float(str(value).removesuffix("%")) / (100 if "%" in str(value) else 1)
    except ValueError:
        return math.nan
    return int(number) if number.is_integer() else round(number, 6)


def _flat(places: list[list[float]]) -> list[list[float]]:
    return [place for place, _ in groupby(place[:2] for place in places)]
