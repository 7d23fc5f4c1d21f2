"""`infer`: from imagery or a place to a routable network in a file."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.outline import read_outline
from sidewalkmapper.formats.output import Output, check_preview
from sidewalkmapper.geo.where import Where
from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, plan_windows
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from sidewalkmapper.jobs.credits import joined_credits
from sidewalkmapper.limits import MAX_KM2
from sidewalkmapper.policy.model_file import ModelFile
from sidewalkmapper.tracing.rollout_settings import at_quality

if TYPE_CHECKING:
    from sidewalkmapper.jobs.summary import InferResult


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
    existing: str | Path | None = None,
    model: str | Path = "default",
    quality: str = "fast",
    top_k: int | None = None,
    restarts: int | None = None,
    min_confidence: float = 0.0,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "InferResult":
    """Trace imagery and write the network to `out`. The arguments are the command's options."""
    began = time.monotonic()
    images = [images] if isinstance(images, str | Path) else list(images)
    request = ImageryRequest(images, source, image_crs, image_bounds, bands, max_km2, allow_coarse)
    model_file = ModelFile.find(model)
    inputs = [*images, source, model_file.path, area, seeds, roads, existing]
    output = Output.checked(Path(out), format, crs, overwrite, inputs, roads is not None)
    if preview:
        check_preview(Path(preview), overwrite, inputs)
    if scheduler and not find_spec("distributed"):
        raise SidewalkMapperError("--scheduler needs Dask. Run: pip install 'dask[distributed]'")
    pixel_m = model_file.policy["pixel_m"]
    ground = open_ground(request, Where(bbox, bbox_crs, read_outline(area), place), pixel_m)
    with closing(ground.imagery) as imagery:
        settings = at_quality(quality).changed({"top_k": top_k, "restarts": restarts})
        from sidewalkmapper.jobs.known import read_given

        given = read_given(seeds, roads, existing, ground)
        known = given.known
        windows = plan_windows(ground.area, ground.crs, pixel_m)
        for window in () if scheduler else windows[:PREFETCHED_WINDOWS]:
            imagery.prefetch(window.grid)

        # Torch takes seconds to import, so mistakes are reported, and downloads begin, before it.
        from sidewalkmapper.formats.preview import write_preview
        from sidewalkmapper.jobs.mapping import make_map
        from sidewalkmapper.jobs.summary import summarise
        from sidewalkmapper.tracing.job import WindowJob
        from sidewalkmapper.tracing.resume import SavedWindows
        from sidewalkmapper.tracing.tracer import load_tracer
        from sidewalkmapper.tracing.workers import threads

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
            "attribution": joined_credits(imagery.attribution, *given.credits),
            "roads": Path(roads or "").name,
            "existing": Path(existing or "").name,
            "model": model_file.identity,
            "settings": json.dumps(settings.model_dump() | {"min_confidence": min_confidence}),
            "version": version("sidewalkmapper"),
        }
        saved = SavedWindows(
            metadata, imagery.fingerprint, ground.area.wkb, known.to_bytes(), device
        )
        with pool as team:
            result = make_map(team, windows, ground, given, min_confidence, saved, progress)
        nodata_share = result.holes.area / ground.area.area
        if nodata_share > 0.999 and result.network.kind_m.sum() <= result.network.existing_m + 1:
            saved.discard()
            raise SidewalkMapperError(
                f"{imagery.name} has no imagery in this area: it is all nodata, black or white. "
                "Give another area or other imagery."
            )
        result = replace(result, metadata=metadata | {"nodata_share": f"{nodata_share:.4f}"})
        output.write(result)
        saved.discard()
        if preview:
            write_preview(Path(preview), result, imagery, output.path.name)
    return summarise(output.path, result, [*ground.notes, *given.notes], time.monotonic() - began)
