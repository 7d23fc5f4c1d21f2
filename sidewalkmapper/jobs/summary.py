"""What `infer` reports of the map that it made."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from sidewalkmapper.export.layers import Map
from sidewalkmapper.imagery.grid import LONLAT, format_bounds, project
from sidewalkmapper.imagery.opening import Ground
from sidewalkmapper.network.graph import KINDS


@dataclass(frozen=True)
class InferResult:
    path: Path
    area_km2: float
    km: dict[str, float]
    edges: int
    nodes: int
    components: int
    largest_share: float
    nodata_share: float
    imagery: str
    attribution: str
    notes: tuple[str, ...]
    seconds: float


def summarise(
    path: Path, result: Map, ground: Ground, notes: tuple[str, ...], seconds: float
) -> InferResult:
    edges, notes = result.edges, ground.notes + notes
    km = {
        name: float(edges.lengths_m[edges.kind == kind].sum()) / 1000
        for kind, name in enumerate(KINDS)
    }
    nodata_share = result.holes.area / ground.area.area
    if not len(edges):
        notes += ("No paths were found. The layers are valid and empty.",)
    elif not km["crossing"]:
        notes += ("No crossings were found.",)
    if nodata_share:
        largest = max(shapely.get_parts(result.holes), key=lambda hole: hole.area)
        where = format_bounds(project(largest, ground.crs, LONLAT).bounds)
        notes += (
            f"{nodata_share:.1%} of the area has no imagery and was not traced. The largest hole "
            f"is at {where}; `nodata` in the output outlines them all.",
        )
    return InferResult(
        path=path,
        area_km2=ground.area.area / 1e6,
        km=km,
        edges=len(edges),
        nodes=len(edges.topology.xy),
        components=len(np.unique(edges.component)),
        largest_share=float(
            edges.lengths_m[edges.component == 0].sum() / (edges.lengths_m.sum() or 1)
        ),
        nodata_share=nodata_share,
        imagery=ground.imagery.name,
        attribution=result.metadata["attribution"],
        notes=notes,
        seconds=seconds,
    )
