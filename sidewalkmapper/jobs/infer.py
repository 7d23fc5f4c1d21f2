"""`infer`: from imagery or a place to a routable network in a file."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.export.formats import Output, check_picture
from sidewalkmapper.imagery.grid import LONLAT, format_bounds, project
from sidewalkmapper.imagery.opening import Ground, ImageryRequest, open_ground
from sidewalkmapper.imagery.where import Where
from sidewalkmapper.limits import MAX_KM2
from sidewalkmapper.osm import OSM_CREDIT, roads_around
from sidewalkmapper.policy.model_file import ModelFile
from sidewalkmapper.tracing.settings import at_quality
from sidewalkmapper.tracing.windows import MARGIN_M, PREFETCHED_WINDOWS, plan_windows

if TYPE_CHECKING:
    from sidewalkmapper.export.layers import Map
    from sidewalkmapper.network.graph import Graph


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


def infer(
    images: str | Path | Sequence[str | Path] = (),
    out: str | Path = "paths.gpkg",
    *,
    format: str | None = None,
    crs: str | None = None,
    overwrite: bool = False,
    preview: str | Path | None = None,
    bbox: str | Sequence[float] | None = None,
    bbox_crs: str | None = None,
    area: str | Path | None = None,
    place: str | None = None,
    max_km2: float = MAX_KM2,
    source: str | None = None,
    image_crs: str | None = None,
    image_bounds: str | Sequence[float] | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    seeds: str | Path | None = None,
    roads: str | Path | None = None,
    model: str | Path = "default",
    quality: str = "fast",
    top_k: int | None = None,
    restarts: int | None = None,
    min_confidence: float = 0.0,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> InferResult:
    """Trace imagery and write the network to `out`. The arguments are the command's options."""
    began = time.monotonic()
    images = [images] if isinstance(images, str | Path) else list(images)
    request = ImageryRequest(images, source, image_crs, image_bounds, bands, max_km2, allow_coarse)
    model_file = ModelFile.find(model)
    inputs = [
        *images,
        source,
        model_file.path,
        *(str(one).partition("|")[0] for one in (area, seeds, roads) if one),
    ]
    output = Output.checked(Path(out), format, crs, overwrite, inputs)
    if preview:
        check_picture(Path(preview), overwrite, inputs)
    if scheduler and not find_spec("distributed"):
        raise SidewalkMapperError("--scheduler needs Dask. Run: pip install 'dask[distributed]'")
    pixel_m = model_file.policy["pixel_m"]
    ground = open_ground(request, Where(bbox, bbox_crs, area, place), pixel_m)
    with closing(ground.imagery) as imagery:
        settings = at_quality(quality).changed({"top_k": top_k, "restarts": restarts})
        given_seeds, seed_notes = _read_seeds(seeds, ground)
        road_lines, road_notes = _read_roads(roads, ground)
        windows = plan_windows(ground.area, ground.crs, pixel_m)
        for window in () if scheduler else windows[:PREFETCHED_WINDOWS]:
            imagery.prefetch(window.grid)

        # Torch takes seconds to import, so mistakes are reported, and downloads begin, before it.
        from sidewalkmapper.export.layers import Map
        from sidewalkmapper.export.picture import by_kind, write_picture
        from sidewalkmapper.tracing.area import trace_area
        from sidewalkmapper.tracing.job import Known, WindowJob
        from sidewalkmapper.tracing.resume import SavedWindows
        from sidewalkmapper.tracing.tracer import load_tracer
        from sidewalkmapper.tracing.workers import threads

        known = Known(given_seeds, road_lines) if road_lines else Known(given_seeds)
        if scheduler:
            from sidewalkmapper.tracing.cluster import Order, cluster

            weights = model_file.path.read_bytes()
            order = Order(
                request.from_anywhere(),
                ground.area_lonlat,
                imagery.fingerprint,
                weights,
                settings,
                device,
                known,
            )
            pool = cluster(scheduler, order)
        else:
            pool = threads(WindowJob(imagery, load_tracer(model, settings, device), known), workers)
        metadata = {
            "imagery": imagery.name,
            "attribution": "; ".join(
                filter(None, [imagery.attribution, OSM_CREDIT if roads == "osm" else ""])
            ),
            "roads": Path(roads or "").name,
            "model": model_file.identity,
            "settings": json.dumps(settings.model_dump() | {"min_confidence": min_confidence}),
            "version": version("sidewalkmapper"),
        }
        saved = SavedWindows(
            metadata, imagery.fingerprint, ground.area.wkb, known.to_bytes(), device
        )
        with pool as team:
            edges, holes = trace_area(
                team, windows, min_confidence=min_confidence, saved=saved, progress=progress
            )
        nodata_share = holes.area / ground.area.area
        if nodata_share > 0.999 and not len(edges):
            saved.discard()
            raise SidewalkMapperError(
                f"{imagery.name} has no imagery in this area: it is all nodata, black or white. "
                "Give another area or other imagery."
            )
        result = Map(edges, ground.crs, holes, metadata | {"nodata_share": f"{nodata_share:.4f}"})
        output.write(result)
        saved.discard()
        if preview:
            write_picture(Path(preview), imagery, ground.crs, ground.area, by_kind(edges.graph()))
    return _summary(output.path, result, ground, seed_notes + road_notes, time.monotonic() - began)


def _read_seeds(path: str | Path | None, ground: Ground) -> tuple[Any, tuple[str, ...]]:
    if path is None:
        return np.empty((0, 2)), ()
    from sidewalkmapper.network.reading import read_seeds

    layer = read_seeds(path)
    xy = shapely.get_coordinates(layer.shapes(ground.crs))
    if not len(xy):
        raise SidewalkMapperError(f"{path} holds no points. Add some, or leave out --seeds.")
    outside = int((~shapely.intersects_xy(ground.area, *xy.T)).sum())
    if outside == len(xy):
        raise SidewalkMapperError(
            f"None of the {len(xy)} seeds in {path} is in the area. Check their CRS, "
            "and that longitude and latitude are not swapped."
        )
    return xy, layer.notes + ((f"{outside} seed(s) lie outside the area.",) if outside else ())


def _read_roads(
    source: str | Path | None, ground: Ground
) -> tuple["Graph | None", tuple[str, ...]]:
    if source is None:
        return None, ()
    from sidewalkmapper.network.reading import read_roads
    from sidewalkmapper.network.roads import road_graph

    nearby = ground.area.buffer(2 * MARGIN_M)
    if source == "osm":
        found = roads_around(project(nearby.simplify(MARGIN_M / 2), ground.crs, LONLAT))
        roads = road_graph(found.to_crs(ground.crs).geometry.to_numpy(), found)
        return roads, () if roads.length_m else ("OpenStreetMap has no roads here.",)
    roads, notes = read_roads(source, ground.crs)
    if not (roads := roads.clipped(nearby)).length_m:
        raise SidewalkMapperError(
            f"No road in {source} is in the area. Check its CRS, or leave out --roads."
        )
    return roads, notes


def _summary(
    path: Path, result: "Map", ground: Ground, notes: tuple[str, ...], seconds: float
) -> InferResult:
    from sidewalkmapper.network.graph import KINDS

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
