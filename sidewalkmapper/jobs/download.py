"""`download`: imagery for an area, saved as a cloud-optimised GeoTIFF."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import check_output
from sidewalkmapper.formats.outline import read_outline
from sidewalkmapper.geo.where import Where
from sidewalkmapper.imagery.cog import write_cog
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from sidewalkmapper.limits import MAX_KM2
from sidewalkmapper.policy.model_file import ModelFile


@dataclass(frozen=True)
class DownloadResult:
    path: Path
    imagery: str
    attribution: str
    nodata_share: float
    notes: tuple[str, ...]


def download(
    out: str | Path,
    *,
    bbox: str | Sequence[float] | None = None,
    bbox_crs: str | None = None,
    area: str | Path | None = None,
    place: str | None = None,
    max_km2: float = MAX_KM2,
    source: str | None = None,
    allow_coarse: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> DownloadResult:
    """Save an area's imagery at the shipped model's resolution, in the area's UTM zone."""
    out = Path(out)
    check_output(out, overwrite, [source, area])
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise SidewalkMapperError(f"{out.name} will be a GeoTIFF. End its name in .tif.")
    pixel_m = ModelFile.find("default").pixel_m
    request = ImageryRequest(source=source, max_km2=max_km2, allow_coarse=allow_coarse)
    ground = open_ground(request, Where(bbox, bbox_crs, read_outline(area), place), pixel_m)
    with closing(ground.imagery) as imagery:
        nodata_share = write_cog(out, ground, pixel_m, progress, overwrite)
    notes = ground.notes
    if nodata_share > 0.0005:
        notes += (
            f"{nodata_share:.1%} of the area has no imagery, and is transparent in the file.",
        )
    return DownloadResult(out, imagery.name, imagery.attribution, nodata_share, notes)
