"""From what the user typed to imagery, and the area of it to work on."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import (
    LONLAT,
    format_bounds,
    is_lonlat,
    parse_crs,
    project_outline,
    utm_zone,
)
from sidewalkmapper.geo.where import Where, area_km2, parse_box
from sidewalkmapper.imagery.base import Imagery, is_too_coarse
from sidewalkmapper.imagery.catalogue import built_in_sources, covered_share
from sidewalkmapper.imagery.choosing import ADVICE, open_best, open_source
from sidewalkmapper.imagery.levels import PLACEHOLDER, TILE_PX, template_levels, web_level
from sidewalkmapper.imagery.mosaic import open_sheets, prepare
from sidewalkmapper.imagery.raster import RasterHints
from sidewalkmapper.imagery.remote import RemoteRaster
from sidewalkmapper.imagery.served import ServedTiles
from sidewalkmapper.imagery.services import Offer, service_offer
from sidewalkmapper.imagery.tile_folder import folder_template, open_tile_folder
from sidewalkmapper.imagery.tiles import Tiled, sample_places
from sidewalkmapper.limits import COARSEST_M, MAX_KM2, WIDEST_DEG
from sidewalkmapper.web import Web, host_of

USUAL_ZOOM = 19
# Coarser than this, the summary warns that paths are missed.
SHARP_M = 0.51
# No service has sidewalks beyond these, but a box given latitude first often lands there.
INHABITED = shapely.box(-180, -57, 180, 82)


@dataclass(frozen=True)
class ImageryRequest:
    images: Sequence[str | Path] = ()
    source: str | None = None
    image_crs: str | None = None
    image_bounds: str | Sequence[float] | None = None
    bands: Sequence[int] | None = None
    max_km2: float = MAX_KM2
    allow_coarse: bool = False

    def from_anywhere(self) -> "ImageryRequest":
        """The same request, for a process that runs in another folder."""

        def absolute(given: str | Path) -> str:
            is_path = not _is_url(str(given)) and (os.path.exists(given) or "{" in str(given))
            return os.path.abspath(given) if is_path else str(given)

        source = (
            self.source
            if self.source in (None, *built_in_sources())
            else absolute(str(self.source))
        )
        return replace(self, images=[*map(absolute, self.images)], source=source)


@dataclass(frozen=True)
class Ground:
    """Imagery, and the part of it to work on, in that part's UTM zone."""

    imagery: Imagery
    crs: str
    area: Any
    area_lonlat: Any
    notes: tuple[str, ...] = ()


def open_ground(request: ImageryRequest, where: Where, pixel_m: float) -> Ground:
    inputs = [*map(str, request.images), *([request.source] if request.source else [])]
    if len(inputs) > 1 and (request.source or any(map(_is_url, inputs))):
        raise SidewalkMapperError("Give either image files or one --source, not both.")
    given = inputs[0].strip() if inputs else ""
    if _is_url(given) and _path_of(given).lower().endswith((".tif", ".tiff")) and "{" not in given:
        remote = RemoteRaster(given, Web(host_of(given), ADVICE), _hints(request))
        remote.notes = prepare([remote])
        ground = _crop(remote, where)
        _check_download(ground.area.area / 1e6, remote.outline_lonlat, request.max_km2)
    elif not inputs or _is_url(given) or (request.source and given in built_in_sources()):
        ground = _served(given, request, where, pixel_m)
    else:
        ground = _crop(_local(inputs, request, pixel_m), where)
    coarsest, notes = ground.imagery.coarsest, [*ground.notes, *where.notes]
    found = f"{coarsest.name} has {coarsest.resolution_m:.2f} m a pixel"
    if is_too_coarse(coarsest) and not request.allow_coarse:
        ground.imagery.close()
        raise SidewalkMapperError(
            f"{found}, and sidewalks need {COARSEST_M} m or finer. Use finer imagery, or pass "
            "--allow-coarse to try anyway."
        )
    if coarsest.resolution_m > max(SHARP_M, pixel_m):
        notes.append(f"{found}, at which faint and narrow paths are missed.")
    return replace(ground, notes=tuple(notes))


def _is_url(text: str) -> bool:
    return bool(re.match(r"\s*https?://", text, re.IGNORECASE))


def _path_of(url: str) -> str:
    try:
        return urlsplit(url).path
    except ValueError:
        raise SidewalkMapperError("The address is malformed. Copy it again, whole.") from None


def _hints(request: ImageryRequest) -> RasterHints:
    crs = parse_crs(request.image_crs, "--image-crs") if request.image_crs else None
    if request.image_bounds is None:
        return RasterHints(crs, None, request.bands)
    bounds, named = parse_box(request.image_bounds, "--image-bounds")
    if bounds[0] >= bounds[2] or bounds[1] >= bounds[3] or not (crs or named or is_lonlat(bounds)):
        raise SidewalkMapperError(
            "--image-bounds must be W,S,E,N, in longitude and latitude or in --image-crs."
        )
    return RasterHints(named or crs, bounds, request.bands)


def _local(inputs: list[str], request: ImageryRequest, pixel_m: float) -> Imagery:
    first = inputs[0]
    if len(inputs) == 1 and PLACEHOLDER.search(first) and not os.path.exists(first):
        folder = os.path.dirname(first.replace("\\", "/").partition("{")[0])
        _check_exists(Path(folder), request)
        return open_tile_folder(first, pixel_m)
    paths = [Path(one) for one in inputs]
    for path in paths:
        _check_exists(path, request)
    if len(paths) == 1 and paths[0].is_dir() and (template := folder_template(paths[0])):
        return open_tile_folder(template, pixel_m)
    return open_sheets(paths, _hints(request), request.allow_coarse)


def _check_exists(path: Path, request: ImageryRequest) -> None:
    """What is not a file may be a mistyped address with a key, so little of it is echoed."""
    missing = [one for one in (path, *path.parents) if not os.path.exists(one)]
    if missing and (request.source or re.search("[?&=:@]", missing[-1].name)):
        raise SidewalkMapperError(
            f"{'--source' if request.source else 'IMAGE'} is not a built-in name, a file, or an "
            "address that starts with http:// or https://. "
            "`sidewalkmapper sources` lists the names."
        )
    if missing:
        raise SidewalkMapperError(f"{missing[-1]} does not exist. Check the path.")


def _crop(imagery: Imagery, where: Where) -> Ground:
    outline, notes = imagery.outline_lonlat, []
    area = where.polygon_lonlat(lambda box: box.intersection(outline).area / box.area)
    if area is None:
        return _ground(imagery, outline)
    overlap = area.intersection(outline)
    if not overlap.area:
        raise SidewalkMapperError(
            f"The area ({format_bounds(area.bounds)}) is off the imagery "
            f"({format_bounds(outline.bounds)}). Give an area within it, as W,S,E,N."
        )
    if overlap.area < 0.995 * area.area:
        notes.append(
            f"{1 - overlap.area / area.area:.0%} of the area is off the imagery. The overlap was "
            "used."
        )
    return _ground(imagery, overlap, *notes)


def _served(given: str, request: ImageryRequest, where: Where, pixel_m: float) -> Ground:
    def anywhere(box: Any) -> float:
        return float(INHABITED.contains(box) and area_km2(box) <= request.max_km2)

    source = built_in_sources().get(given)
    area = where.polygon_lonlat(source.share_of if source else anywhere if given else covered_share)
    if area is None:
        raise SidewalkMapperError("Say where to map: give an IMAGE, or --bbox, --area or --place.")
    _check_download(area_km2(area), area, request.max_km2)
    if source and not source.share_of(area):
        raise SidewalkMapperError(
            f"{source.name} covers {source.place}, and the area ({format_bounds(area.bounds)}) "
            "is not there. Leave out --source, or give another."
        )
    if source:
        return _ground(open_source(source, area, pixel_m), area)
    if not given:
        return _ground(open_best(area, pixel_m, request.allow_coarse), area)
    web = Web(host_of(given), ADVICE)
    template = re.sub("%7B(.*?)%7D", r"{\1}", given.replace("\\", "/"), flags=re.IGNORECASE)
    levels, detail_m = (
        Offer(template_levels(template))
        if PLACEHOLDER.search(template)
        else service_offer(given, web, sample_places(area)[0])
    )
    return _ground(Tiled(web.name, levels, ServedTiles(web, levels), area, pixel_m, detail_m), area)


def _check_download(km2: float, area_lonlat: Any, max_km2: float) -> None:
    if km2 > max_km2:
        unit_m = web_level(USUAL_ZOOM, lambda *_: "").unit * math.cos(
            math.radians(area_lonlat.centroid.y)
        )
        raise SidewalkMapperError(
            f"The area is {km2:,.1f} km², about {km2 * 1e6 / (unit_m * TILE_PX) ** 2:,.0f} "
            "tiles, which "
            f"is over the limit of {max_km2:,g} km². Check the box, or pass --max-km2 "
            f"{math.ceil(km2)}."
        )


def _ground(imagery: Imagery, area_lonlat: Any, *notes: str) -> Ground:
    west, _, east, _ = area_lonlat.bounds
    if east - west > WIDEST_DEG:
        imagery.close()
        raise SidewalkMapperError(
            f"The area spans {east - west:.0f}° of longitude, and one run takes at most "
            f"{WIDEST_DEG}°. Check its georeference, or map it in parts with --bbox."
        )
    crs = utm_zone(area_lonlat)
    area = shapely.make_valid(
        project_outline(area_lonlat, LONLAT, crs), method="structure", keep_collapsed=False
    )
    return Ground(imagery, crs, area, area_lonlat, (*imagery.notes, *notes))
