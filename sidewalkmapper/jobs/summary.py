"""What `infer` and `export` report of the map that they wrote."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely

from sidewalkmapper.formats.layers import Map
from sidewalkmapper.geo.grid import LONLAT, format_bounds, project
from sidewalkmapper.network.graph import KINDS


@dataclass(frozen=True)
class InferResult:
    """`km` is by kind, and includes `existing_km`. `street_km` is empty without roads."""

    path: Path
    area_km2: float
    km: dict[str, float]
    existing_km: float
    street_km: dict[str, float]
    edges: int
    nodes: int
    components: int
    largest_share: float
    nodata_share: float
    imagery: str
    attribution: str
    notes: tuple[str, ...]
    seconds: float


def summarise(path: Path, result: Map, given_notes: Sequence[str], seconds: float) -> InferResult:
    network, notes = result.network, list(given_notes)
    km = dict(zip(KINDS, (network.kind_m / 1000).tolist(), strict=True))
    nodata_share = float(result.metadata.get("nodata_share", 0))
    if not network.edge_count:
        notes.append("No paths were found. The layers are valid and empty.")
    elif not km["crossing"]:
        notes.append("No crossings were found.")
    if result.holes.area:
        largest = max(shapely.get_parts(result.holes), key=lambda hole: hole.area)
        where = format_bounds(project(largest, result.crs, LONLAT).bounds)
        notes.append(
            f"{nodata_share:.1%} of the area has no imagery and was not traced. The largest hole "
            f"is at {where}; `nodata` in a GeoPackage outlines them all."
        )
    return InferResult(
        path=path,
        area_km2=result.area.area / 1e6,
        km=km,
        existing_km=network.existing_m / 1000,
        street_km=result.streets.totals_km() if result.streets else {},
        edges=network.edge_count,
        nodes=network.node_count,
        components=len(network.component_m),
        largest_share=float(network.component_m.max(initial=0) / (network.kind_m.sum() or 1)),
        nodata_share=nodata_share,
        imagery=result.metadata.get("imagery", ""),
        attribution=result.metadata.get("attribution", ""),
        notes=tuple(notes),
        seconds=seconds,
    )
