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
# The outlines are coarse, and a harbour front can lie this far outside one.
OUTLINE_ERROR_DEG = 0.03
NOT_COVERED = (
    "No built-in source covers this area. Give an orthophoto as IMAGE, or pass --source with "
    "an XYZ template, an ArcGIS, WMS or WMTS address, or a COG's URL."
)


@dataclass(frozen=True)
class Source:
    """`automatic` is false where the terms are unclear or a key is needed."""

    name: str
    place: str
    url: str
    resolution_m: float
    licence: str
    terms: str
    attribution: str
    outline: Any
    finest_zoom: int = 20
    automatic: bool = True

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

    def share_of(self, area_lonlat: Any) -> float:
        if not shapely.dwithin(self.outline, area_lonlat, OUTLINE_ERROR_DEG):
            return 0.0
        return (
            self.outline.buffer(OUTLINE_ERROR_DEG).intersection(area_lonlat).area / area_lonlat.area
        )


@cache
def built_in_sources() -> dict[str, Source]:
    entries = tomllib.loads((HERE / "sources.toml").read_text("utf-8"))
    features = json.loads((HERE / "coverage.geojson").read_bytes())["features"]
    outlines = {feature["id"]: shapely.geometry.shape(feature["geometry"]) for feature in features}
    return {
        name: Source(name=name, outline=outlines[name], **entry) for name, entry in entries.items()
    }


def sources_covering(area_lonlat: Any) -> list[Source]:
    """Best first: by the share of the area inside the outline, then nearness, then resolution."""

    def merit(source: Source) -> tuple[float, float, float]:
        inside = source.outline.intersection(area_lonlat).area / area_lonlat.area
        return -round(inside, 1), source.outline.distance(area_lonlat), source.resolution_m

    return sorted(
        (one for one in built_in_sources().values() if one.share_of(area_lonlat)), key=merit
    )


def covered_share(area_lonlat: Any) -> float:
    return max(source.share_of(area_lonlat) for source in built_in_sources().values())


def choose_source(area_lonlat: Any) -> Source:
    covering = sources_covering(area_lonlat)
    if covering and covering[0].automatic:
        return covering[0]
    if covering:
        raise SidewalkMapperError(
            f"{covering[0].name} covers this area, but is never chosen for you. "
            f"Read its terms ({covering[0].terms}), then pass --source {covering[0].name}."
        )
    raise SidewalkMapperError(NOT_COVERED)
