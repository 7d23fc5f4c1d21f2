"""Finds the orthophotos among files and folders, and opens them as one picture."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.bands import NotImagery, white_level
from sidewalkmapper.imagery.base import Imagery, is_too_coarse
from sidewalkmapper.imagery.patchwork import Patchwork
from sidewalkmapper.imagery.raster import Raster, RasterHints
from sidewalkmapper.limits import COARSEST_M

SUFFIXES = ".tif .tiff .jp2 .j2k .png .jpg .jpeg .img .webp .mbtiles .vrt".split()  # noqa: SIM905
MOST_SHEETS_SAMPLED = 64
MOST_NAMED = 5
# Neighbouring sheets share less of their ground than this, and copies of one sheet share more.
COPY_SHARE = 0.5


def open_sheets(
    paths: Sequence[Path], hints: RasterHints | None = None, allow_coarse: bool = False
) -> Imagery:
    """Where sheets overlap, the finest wins, and then the first."""
    files = list({file.resolve(): file for path in paths for file in _rasters_at(path)}.values())
    if hints and hints.bounds and len(files) > 1:
        raise SidewalkMapperError("--image-bounds places one image. Give each sheet a world file.")
    sheets: list[Raster] = []
    left_out: dict[str, list[str]] = {}
    for file in files:
        try:
            sheets.append(Raster(file, hints))
        except NotImagery as error:
            if file == files[-1] and not sheets:
                raise
            left_out.setdefault(error.args[1], []).append(file.name)

    def leave_out(why: str, is_unfit: Callable[[Raster], bool]) -> None:
        """Unless nothing would be left."""
        unfit = set(filter(is_unfit, sheets))
        if 0 < len(unfit) < len(sheets):
            left_out.setdefault(why, []).extend(one.name for one in sheets if one in unfit)
            sheets[:] = [one for one in sheets if one not in unfit]

    leave_out("one band, not colour", lambda sheet: sheet.may_be_heights)
    if not allow_coarse:
        leave_out(f"coarser than {COARSEST_M} m", is_too_coarse)
    leave_out("one band, not colour", lambda sheet: sheet.is_grey)
    leave_out("colour infrared", _infrared_copies(sheets).__contains__)
    notes = prepare(sheets)
    name = f"{sheets[0].name} and {len(sheets) - 1} more"
    sheets.sort(key=lambda sheet: round(sheet.resolution_m, 2))
    imagery = Patchwork(name, sheets) if len(sheets) > 1 else sheets[0]
    imagery.notes = notes + tuple(
        f"Left out ({why}): {_listed(names)}." for why, names in left_out.items()
    )
    return imagery


def prepare(sheets: Sequence[Raster]) -> tuple[str, ...]:
    """Gives the sheets one stretch. Returns notes on colours that the model does not expect."""
    if deep := [sheet for sheet in sheets if sheet.is_deep]:
        sampled = deep[:: len(deep) // MOST_SHEETS_SAMPLED + 1]
        white = white_level(np.concatenate([sheet.sample().ravel() for sheet in sampled]))
        for sheet in deep:
            sheet.white = white
    if sheets[0].is_grey:
        return (f"{sheets[0].name} is grey. The model expects colour, and finds less without it.",)
    sampled = list(sheets[:: len(sheets) // MOST_NAMED + 1])
    if infrared := [sheet.name for sheet in sampled if sheet.is_infrared]:
        return (
            f"{infrared[0]} looks like colour infrared, with red trees, in which the model finds "
            "less. If it has a blue band too, name its red, green and blue with --bands.",
        )
    return ()


def _infrared_copies(sheets: list[Raster]) -> set[Raster]:
    """Only sheets that show the same ground are looked at, since that means reading them."""
    outlines = np.array([sheet.outline_lonlat for sheet in sheets])
    pairs = shapely.STRtree(outlines).query(outlines)
    one, other = pairs[:, pairs[0] != pairs[1]]
    shared = shapely.area(shapely.intersection(outlines[one], outlines[other]))
    is_copy = shared > COPY_SHARE * shapely.area([outlines[one], outlines[other]]).min(axis=0)
    return {
        sheets[at]
        for at, twin in zip(one[is_copy], other[is_copy], strict=True)
        if sheets[at].is_infrared and not sheets[twin].is_infrared
    }


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _rasters_at(path: Path) -> list[Path]:
    if not path.exists():
        raise SidewalkMapperError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    # Unlike Path.rglob, this skips hidden files and follows links to folders.
    inside = (path / name for name in glob.glob("**", root_dir=path, recursive=True))
    found = sorted(one for one in inside if one.suffix.lower() in SUFFIXES and not one.is_dir())
    if not found:
        raise SidewalkMapperError(
            f"The folder {path} holds no imagery. Give a folder of sheets, or of z/x/y tiles."
        )
    return found
