"""What `infer` and `export` report of the map that they wrote."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from sidewalkmapper.geo.grid import LONLAT, format_bounds, project
from sidewalkmapper.network import tags
from sidewalkmapper.network.kinds import KINDS
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.streets import street_totals_km


@dataclass(frozen=True)
class InferResult:
    """`km` is by kind, and includes `existing_km`. Of that, this imagery shows `confirmed_km`,
    and plainly lacks `lost_km`. `street_km` and `gap_km` are empty without roads.
    """

    path: Path
    area_km2: float
    km: dict[str, float]
    existing_km: float
    confirmed_km: float
    lost_km: float
    street_km: dict[str, float]
    gap_km: dict[str, float]
    edges: int
    nodes: int
    components: int
    largest_share: float
    nodata_share: float
    imagery: str
    attribution: str
    notes: tuple[str, ...]
    seconds: float


def summarise(path: Path, network: Network, area_km2: float, seconds: float) -> InferResult:
    edges, notes, metadata = network.edges, list(network.notes), network.metadata
    edge_km = edges.length / 1000
    km = dict.fromkeys(KINDS, 0.0) | edge_km.groupby(edges["kind"]).sum().to_dict()
    nodata_share, holes = float(metadata.get("nodata_share", 0)), network.outline("nodata")
    if edges.empty:
        notes.append("No paths were found. The layers are valid and empty.")
    elif not km["crossing"]:
        notes.append("No crossings were found.")
    if holes.area:
        largest = max(shapely.get_parts(holes), key=lambda hole: hole.area)
        where = format_bounds(project(largest, network.crs, LONLAT).bounds)
        notes.append(
            f"{nodata_share:.1%} of the area has no imagery and was not traced. The largest hole "
            f"is at {where}; `nodata` in a GeoPackage outlines them all."
        )
    streets, gaps = network.layers.get("streets"), network.layers.get("gaps")
    return InferResult(
        path=path,
        area_km2=area_km2,
        km=km,
        existing_km=float(edge_km[tags.is_false(edges, "new")].sum()),
        confirmed_km=float(edge_km[tags.is_yes(edges, "seen")].sum()),
        lost_km=float(edge_km[tags.is_false(edges, "seen")].sum()),
        gap_km={} if gaps is None else (gaps.length / 1000).groupby(gaps["kind"]).sum().to_dict(),
        street_km={} if streets is None else street_totals_km(streets),
        edges=len(edges),
        nodes=len(network.layers["nodes"]),
        components=edges["component"].nunique(),
        largest_share=float(edge_km[edges["component"] == 1].sum() / (edge_km.sum() or 1)),
        nodata_share=nodata_share,
        imagery=metadata.get("imagery", ""),
        attribution=metadata.get("attribution", ""),
        notes=tuple(notes),
        seconds=seconds,
    )
