"""The built-in imagery sources, and which of them covers a place."""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import shapely

from sidewalkmapper.errors import SidewalkMapperError

HERE = Path(__file__).parent
NOT_COVERED = (
    "No built-in source covers this area. Give an orthophoto as IMAGE, or pass --source with "
    "an XYZ template, an ArcGIS, WMS or WMTS address, or a COG's URL."
)


@dataclass(frozen=True)
class Source:
    """`automatic` is false where the terms are the owner's own, or a key is needed.

    The true border is within `error_deg` of `outline`. `town` is a place that has imagery.
    """

    name: str
    place: str
    url: str
    resolution_m: float
    licence: str
    terms: str
    attribution: str
    town: list[float]
    outline: Any
    error_deg: float
    finest_zoom: int = 20
    automatic: bool = True
    last_resort: bool = False
    pause_s: float = 0
    patience_s: float = 0

    @property
    def credit(self) -> str:
        return f"{self.attribution} ({self.licence}; {self.terms})"

    def address(self) -> str:
        """The URL, with any key filled in from the environment."""
        for variable in re.findall(r"\$(\w+)", self.url):
            if variable not in os.environ:
                raise SidewalkMapperError(
                    f"{self.name} needs a key. Get one ({self.terms}), and set {variable}."
                )
        return os.path.expandvars(self.url)

    def part_of(self, area_lonlat: Any) -> Any:
        """The part of an area that this may have imagery for."""
        around = area_lonlat.envelope.buffer(2 * self.error_deg, join_style="mitre")
        reach = self.outline.intersection(around).buffer(self.error_deg, quad_segs=2)
        return area_lonlat if reach.contains(area_lonlat) else reach.intersection(area_lonlat)

    def share_of(self, area_lonlat: Any) -> float:
        return self.part_of(area_lonlat).area / area_lonlat.area


@cache
def built_in_sources() -> dict[str, Source]:
    entries = tomllib.loads((HERE / "sources.toml").read_text("utf-8"))
    features = json.loads((HERE / "coverage.geojson").read_bytes())["features"]
    outlines = {
        one["id"]: {"outline": shapely.geometry.shape(one["geometry"]), **one["properties"]}
        for one in features
    }
    return {name: Source(name, **entry, **outlines[name]) for name, entry in entries.items()}


def sources_covering(area_lonlat: Any) -> list[Source]:
    """In the order in which they are tried, and then those that must be named."""

    def merit(source: Source) -> tuple[float, ...]:
        inside = source.outline.intersection(area_lonlat).area / area_lonlat.area
        return (
            not source.automatic,
            not inside,
            source.last_resort,
            -round(inside, 1),
            round(source.outline.distance(area_lonlat), 3),
            source.resolution_m,
        )

    return sorted(
        (one for one in built_in_sources().values() if one.share_of(area_lonlat)), key=merit
    )


def covered_share(area_lonlat: Any) -> float:
    return max(source.share_of(area_lonlat) for source in built_in_sources().values())
