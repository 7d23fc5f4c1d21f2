"""`view`: a network over its imagery, as a picture or a web page."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import layer_path
from sidewalkmapper.formats.network_reader import read_network
from sidewalkmapper.formats.output import check_preview, is_webpage
from sidewalkmapper.formats.picture import picture_grid
from sidewalkmapper.formats.preview import write_preview
from sidewalkmapper.formats.reading import read_layer
from sidewalkmapper.formats.webpage import LONGEST_SIDE_PX
from sidewalkmapper.geo.grid import LONLAT, format_bounds, project_outline
from sidewalkmapper.geo.where import Outline, Where
from sidewalkmapper.imagery.catalogue import built_in_sources
from sidewalkmapper.imagery.choosing import is_built_in
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from sidewalkmapper.limits import MAX_KM2
from sidewalkmapper.network.finish import finish
from sidewalkmapper.network.network import Network, joined_credits

MARGIN_M = 5.0


@dataclass(frozen=True)
class ViewResult:
    path: Path
    imagery: str
    attribution: str
    notes: tuple[str, ...]


def view(
    network: str | Path,
    images: str | Path | Sequence[str | Path] = (),
    *,
    out: str | Path,
    bbox: str | Sequence[float] | None = None,
    bbox_crs: str | None = None,
    source: str | None = None,
    image_crs: str | None = None,
    image_bounds: str | Sequence[float] | None = None,
    bands: Sequence[int] | None = None,
    max_km2: float = MAX_KM2,
    overwrite: bool = False,
) -> ViewResult:
    """Draw a line layer. With no imagery given, that which it was traced from is looked for."""
    out, path = Path(out), layer_path(network)
    images = [images] if isinstance(images, str | Path) else list(images)
    check_preview(out, overwrite, [network, source, *images])
    result = read_network(read_layer(network, "LineString"), cross=True)
    result = finish(result) if is_webpage(out) else result
    notes, area = (
        result.notes,
        _extent(result).buffer(MARGIN_M, join_style="mitre"),
    )
    if bbox is not None or bbox_crs:
        area = _close_look(Where(bbox, bbox_crs), area, result.crs)
    traced_from = Path(result.metadata.get("imagery", "")).name
    if not images and not source:
        if is_built_in(traced_from):
            # Across a border, the same sources are chosen again.
            source = traced_from if traced_from in built_in_sources() else None
        elif (path.parent / traced_from).is_file():
            images = [path.parent / traced_from]
            check_preview(out, overwrite, images)
        else:
            write_preview(out, overwrite, result, area, None, path.name)
            notes += ("There is no imagery under the lines. Give an IMAGE or --source for some.",)
            return ViewResult(out, "", result.metadata.get("attribution", ""), notes)
    request = ImageryRequest(images, source, image_crs, image_bounds, bands, max_km2, True)
    grid = picture_grid(result.crs, area, *([LONGEST_SIDE_PX] if is_webpage(out) else []))
    where = Where(area=Outline(project_outline(area, result.crs, LONLAT)))
    with closing(open_ground(request, where, grid.pixel_m).imagery) as imagery:
        credit = joined_credits(imagery.attribution, result.metadata.get("attribution", ""))
        write_preview(
            out, overwrite, result.with_metadata(attribution=credit), area, imagery, path.name
        )
    return ViewResult(out, imagery.name, credit, notes)


def _extent(network: Network) -> shapely.Polygon:
    return (
        network.area.envelope if network.edges.empty else shapely.box(*network.edges.total_bounds)
    )


def _close_look(where: Where, extent: shapely.Polygon, crs: str) -> shapely.Polygon:
    outline = project_outline(extent, crs, LONLAT)
    box = where.polygon_lonlat(lambda box: box.intersection(outline).area / box.area)
    if not box.intersects(outline):
        raise SidewalkMapperError(
            f"--bbox is off the network ({format_bounds(outline.bounds)}). Give a box within it."
        )
    return project_outline(box.intersection(outline), LONLAT, crs).envelope
