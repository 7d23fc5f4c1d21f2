"""`dataset`: imagery and checked lines as a folder that `train` reads."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely

from sidewalkmapper.datasets.blocks import INCOMPLETE, TRAIN, VAL, plan_blocks
from sidewalkmapper.datasets.site_folder import IMAGE, write_truth
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import unparsed
from sidewalkmapper.formats.inputs import Inputs
from sidewalkmapper.formats.network_reader import read_metadata
from sidewalkmapper.formats.outline import read_outline
from sidewalkmapper.formats.reading import Layer
from sidewalkmapper.geo.where import Where
from sidewalkmapper.imagery.cog import write_cog
from sidewalkmapper.imagery.opening import Ground, ImageryRequest, open_ground
from sidewalkmapper.limits import MAX_DATASET_KM2
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.network import joined_credits
from sidewalkmapper.osm import OSM
from sidewalkmapper.policy.model_file import ModelFile

BLOCKS = "blocks.gpkg"
Progress = Callable[[int, int], None] | None


@dataclass(frozen=True)
class DatasetResult:
    """`km2` and `path_km` are by use: train, val, and incomplete, which is left out."""

    path: Path
    km2: dict[str, float]
    path_km: dict[str, float]
    imagery: str
    attribution: str
    notes: tuple[str, ...]


def dataset(
    images: str | Path | Sequence[str | Path] = (),
    out: str | Path = "dataset",
    *,
    lines: str | Path,
    keep_all: bool = False,
    bbox: str | Sequence[float] | None = None,
    bbox_crs: str | None = None,
    area: str | Path | None = None,
    place: str | None = None,
    source: str | None = None,
    image_crs: str | None = None,
    image_bounds: str | Sequence[float] | None = None,
    bands: Sequence[int] | None = None,
    device: str = "auto",
    progress: Progress = None,
) -> DatasetResult:
    """`lines` is a line layer, or "osm" for OpenStreetMap's footways."""
    out = Path(out).resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SidewalkMapperError(f"{out} is in use. Give --out a new or empty folder.")
    images = [images] if isinstance(images, str | Path) else list(images)
    pixel_m = ModelFile.find("default").pixel_m
    request = ImageryRequest(images, source, image_crs, image_bounds, bands)
    ground = open_ground(request, Where(bbox, bbox_crs, read_outline(area), place), pixel_m)
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        closing(ground.imagery) as imagery,
        tempfile.TemporaryDirectory(prefix=".draft-", dir=out.parent) as scratch,
    ):
        if lines == OSM:
            _check_size(ground.area)
        given = Inputs(ground.area, ground.crs)
        layer = given.paths(lines, "--lines")
        labels = _labels(layer, ground)
        # Ground beyond the last line was most likely never mapped.
        reach = shapely.multipoints(labels.xy).convex_hull.buffer(16, join_style="mitre")
        ground = replace(ground, area=ground.area if keep_all else ground.area.intersection(reach))
        _check_size(ground.area)
        traced, sidewalked = Graph.empty(), Graph.empty()
        if not keep_all:
            traced = _trace(ground, device, progress)
            if lines == OSM:
                sidewalked = _sidewalked_streets(given.highways, ground.crs)
        blocks = plan_blocks(ground.area, ground.crs, labels, traced, sidewalked)
        credit = read_metadata(layer).get("attribution", "")
        credit = joined_credits(imagery.attribution, credit, *given.credits)
        draft = Path(scratch) / "dataset"
        _write(draft, blocks, ground, labels, pixel_m, credit)
        if out.exists():
            out.rmdir()
        draft.replace(out)
    uses = {use: blocks[blocks["use"] == use] for use in (TRAIN, VAL, INCOMPLETE)}
    return DatasetResult(
        out,
        {use: float(some.area.sum()) / 1e6 for use, some in uses.items()},
        {use: float(some["path_m"].sum()) / 1000 for use, some in uses.items()},
        imagery.name,
        credit,
        ground.notes + layer.notes,
    )


def _check_size(area: Any) -> None:
    if area.area > MAX_DATASET_KM2 * 1e6:
        raise SidewalkMapperError(
            f"The area is {area.area / 1e6:,.0f} km², and a dataset holds at most "
            f"{MAX_DATASET_KM2:g}. A few are enough: choose them with --bbox or --area."
        )


def _labels(layer: Layer, ground: Ground) -> Graph:
    in_view = replace(layer, features=layer.features[tags.levels(layer.features) >= 0])
    labels = in_view.graph(ground.crs).clipped(ground.area)
    if not labels.length_m:
        raise SidewalkMapperError(
            f"No path of {layer.path} is in the area. Check its CRS, or give other --lines."
        )
    return labels


def _sidewalked_streets(highways: Layer, crs: str) -> Graph:
    """Many streets have their sidewalks as a tag, and not as lines."""
    table = highways.features
    said = [tags.says(table, "both|left|right|yes", "sidewalk")]
    said += [tags.says(table, "yes", f"sidewalk:{side}") for side in ("both", "left", "right")]
    return Graph.from_lines(highways.shapes(crs)[np.any(said, axis=0)])


def _trace(ground: Ground, device: str, progress: Progress) -> Graph:
    from sidewalkmapper.tracing.area import trace_imagery
    from sidewalkmapper.tracing.rollout_settings import RolloutSettings
    from sidewalkmapper.tracing.tracer import load_tracer

    tracer = load_tracer("default", RolloutSettings(), device)
    return trace_imagery(tracer, ground.imagery, ground.area, ground.crs, progress=progress).graph


def _write(
    folder: Path,
    blocks: geopandas.GeoDataFrame,
    ground: Ground,
    labels: Graph,
    pixel_m: float,
    credit: str,
) -> None:
    for split in (TRAIN, VAL):
        own = blocks[blocks["use"] == split]
        if not own["path_m"].sum():
            raise SidewalkMapperError(
                f"Too few blocks have lines to train on some and validate on others: "
                f"{(blocks['use'] == INCOMPLETE).sum()} of {len(blocks)} are plainly incomplete. "
                "Give more lines, or pass --keep-all if they are complete."
            )
        site, area = folder / split / split, own.union_all()
        site.mkdir(parents=True)
        write_cog(site / IMAGE, replace(ground, area=area), pixel_m, None)
        write_truth(site, labels.clipped(area), area, ground.crs, credit)
    with unparsed(folder / BLOCKS) as file:
        blocks.to_file(file, layer="blocks", promote_to_multi=True)
