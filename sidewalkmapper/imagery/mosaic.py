"""Many sheets as one seamless picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import LONLAT, Grid, project
from sidewalkmapper.imagery.bands import white_level
from sidewalkmapper.imagery.base import Imagery, Patch
from sidewalkmapper.imagery.raster import Raster, RasterHints

SUFFIXES = {
    ".tif",
    ".tiff",
    ".jp2",
    ".j2k",
    ".png",
    ".jpg",
    ".jpeg",
    ".img",
    ".webp",
    ".mbtiles",
    ".vrt",
}
MOST_SHEETS_SAMPLED = 64


class Mosaic(Imagery):
    """Where sheets overlap, the finest wins, and then the first."""

    def __init__(self, sheets: Sequence[Imagery]) -> None:
        self.sheets = sorted(sheets, key=lambda sheet: round(sheet.resolution_m, 2))
        outlines = [sheet.outline_lonlat for sheet in self.sheets]
        self.index = shapely.STRtree(outlines)
        self.outline_lonlat = shapely.union_all(outlines)
        self.name = f"{sheets[0].name} and {len(sheets) - 1} more"
        self.fingerprint = " ".join(sheet.fingerprint for sheet in sheets)
        self.resolution_m = self.sheets[-1].resolution_m
        self.attribution = "; ".join(sorted({sheet.attribution for sheet in sheets} - {""}))
        self.notes = tuple(note for sheet in sheets for note in sheet.notes)[:3]

    def read(self, grid: Grid) -> Patch:
        whole = Patch.blank(grid.shape)
        for index in np.sort(self.index.query(project(grid.box, grid.crs, LONLAT))):
            sheet = self.sheets[index]
            reach = project(sheet.outline_lonlat, LONLAT, grid.crs).buffer(1).intersection(grid.box)
            if not reach.area:
                continue
            part, where = grid.part(reach.bounds)
            if not whole.valid[where].all():
                rgb, valid = sheet.read(part)
                np.copyto(whole.rgb[where], rgb, where=(valid & ~whole.valid[where])[..., None])
                whole.valid[where] |= valid
        return whole


def open_sheets(paths: Sequence[Path], hints: RasterHints | None = None) -> Imagery:
    """Rasters, and folders of them, as one picture with one stretch."""
    files = [file for path in paths for file in _rasters_at(path)]
    if hints and hints.bounds and len(files) > 1:
        raise SidewalkMapperError("--image-bounds places one image. Give each sheet a world file.")
    sheets = [Raster(file, hints) for file in files]
    share_stretch(sheets)
    return sheets[0] if len(sheets) == 1 else Mosaic(sheets)


def share_stretch(sheets: Sequence[Raster]) -> None:
    if deep := [sheet for sheet in sheets if sheet.is_deep]:
        sampled = deep[:: len(deep) // MOST_SHEETS_SAMPLED + 1]
        white = white_level(np.concatenate([sheet.brightness_sample() for sheet in sampled]))
        for sheet in deep:
            sheet.white = white


def _rasters_at(path: Path) -> list[Path]:
    if not path.exists():
        raise SidewalkMapperError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    found = sorted(
        file for file in path.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."
    )
    if not found:
        raise SidewalkMapperError(
            f"The folder {path} holds no imagery. Give a folder of sheets, or of z/x/y tiles."
        )
    return found
