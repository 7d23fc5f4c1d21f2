"""`infer`: from imagery or a place to a routable network in a file."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.outline import read_outline
from sidewalkmapper.formats.output import Output, check_preview
from sidewalkmapper.formats.schema import EVERY_NETWORKS, OF_A_RUN, OF_STREETS
from sidewalkmapper.geo.where import Where
from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, plan_windows
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from sidewalkmapper.limits import MAX_KM2
from sidewalkmapper.policy.model_file import ModelFile, shipped_model
from sidewalkmapper.tracing.rollout_settings import at_quality

if TYPE_CHECKING:
    from sidewalkmapper.network.summary import InferResult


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
    dem: str | Path | None = None,
    destinations: str | Path | None = None,
    model: str | Path | None = None,
    quality: str = "balanced",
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
    model_file = ModelFile.find(model or shipped_model(quality))
    inputs = [*images, source, model_file.path, area, seeds, roads, existing, dem, destinations]
    layers = EVERY_NETWORKS + OF_A_RUN + OF_STREETS * (roads is not None)
    output = Output.checked(Path(out), format, crs, overwrite, inputs, layers)
    if preview:
        check_preview(Path(preview), overwrite, inputs)
    if scheduler and not find_spec("distributed"):
        raise SidewalkMapperError("--scheduler needs Dask. Run: pip install 'dask[distributed]'")
    settings = at_quality(quality).changed({"top_k": top_k, "restarts": restarts})
    ground = open_ground(
        request, Where(bbox, bbox_crs, read_outline(area), place), model_file.pixel_m
    )
    with closing(ground.imagery) as imagery:
        # Imported late, so that a mistake in the command is reported at once.
        from sidewalkmapper.formats.inputs import Inputs
        from sidewalkmapper.formats.network_reader import read_network
        from sidewalkmapper.formats.preview import write_preview
        from sidewalkmapper.network.finish import finish
        from sidewalkmapper.network.network import Network, joined_credits
        from sidewalkmapper.network.streets import STREET_FIELDS
        from sidewalkmapper.network.summary import summarise
        from sidewalkmapper.tracing.hints import Hints

        given, known = Inputs(ground.area, ground.crs), None
        points = None if seeds is None else given.points(seeds, "--seeds")
        if existing is not None:
            coming = ("new", "seen", *STREET_FIELDS * (roads is not None))
            known = read_network(given.paths(existing, "--existing"), ground.crs, coming)
            given.credits.append(known.metadata.get("attribution", ""))
        streets, goals, heights_m = given.surroundings(roads, destinations, dem, known)
        hints = Hints.of(points, streets, known)
        windows = plan_windows(ground.area, ground.crs, model_file.pixel_m)
        for window in () if scheduler else windows[:PREFETCHED_WINDOWS]:
            imagery.prefetch(window.grid)

        # Torch takes seconds to import, so downloads begin before it.
        from sidewalkmapper.tracing.area import trace_area
        from sidewalkmapper.tracing.hiring import hire
        from sidewalkmapper.tracing.inventory import as_network
        from sidewalkmapper.tracing.saved_windows import SavedWindows

        identity = model_file.identity, settings, version("sidewalkmapper"), device
        saved = SavedWindows(identity, imagery.fingerprint, ground.area.wkb, hints.to_bytes())
        with hire(request, ground, model_file, settings, hints, device, workers, scheduler) as team:
            traced = trace_area(team, windows, ground.area, hints, saved, progress)
        nodata_share = traced.holes.area / ground.area.area
        if nodata_share > 0.999 and traced.graph.length_m < 1:
            saved.discard()
            raise SidewalkMapperError(
                f"{imagery.name} has no imagery in this area: it is all nodata, black or white. "
                "Give another area or other imagery."
            )
        metadata = {
            "imagery": imagery.name,
            "attribution": joined_credits(imagery.attribution, *given.credits),
            "roads": Path(roads or "").name,
            "existing": Path(existing or "").name,
            "model": identity[0],
            "settings": json.dumps(settings.model_dump() | {"min_confidence": min_confidence}),
            "version": identity[2],
            "nodata_share": f"{nodata_share:.4f}",
        }
        blank = Network.empty(ground.crs).with_metadata(**metadata)
        network = as_network(traced, ground.area, windows, blank, known, min_confidence)
        # Only their shapes are needed from here on, and a city's measures are large.
        undrawn = traced.undrawn.without(*traced.undrawn.columns)
        del traced
        network = finish(network, streets, goals, heights_m, undrawn)
        network = output.write(network.with_notes(*ground.notes, *given.notes))
        if preview:
            write_preview(Path(preview), overwrite, network, ground.area, imagery, output.path.name)
        saved.discard()
    return summarise(output.path, network, ground.area.area / 1e6, time.monotonic() - began)
