"""A folder of z/x/y tiles on disk."""

import glob
import os
import re
from pathlib import Path

import mercantile
import shapely

from sidewalkmapper.arrays import Pixels
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.imagery.levels import PLACEHOLDER, template_levels
from sidewalkmapper.imagery.patchwork import block_outline
from sidewalkmapper.imagery.served import decode
from sidewalkmapper.imagery.tile_cache import digest
from sidewalkmapper.imagery.tiles import Tiled

TILE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


class FiledTiles:
    def get(self, address: str) -> Pixels | None:
        if not Path(address).exists():
            return None
        try:
            return decode(Path(address).read_bytes())
        except OSError:
            raise SidewalkMapperError(
                f"{address} is cut short or not an image. Copy it again."
            ) from None

    def close(self) -> None:
        pass


def folder_template(folder: Path) -> str | None:
    """The template of a folder of tiles, or None if it is some other folder."""
    tiles = (
        file
        for file in folder.glob("[12][0-9]/[0-9]*/[0-9]*.*")
        if file.suffix.lower() in TILE_SUFFIXES and (file.parent.name + file.stem).isdigit()
    )
    if (tile := next(tiles, None)) is None:
        return None
    # gdal2tiles counts rows from the south unless told otherwise, and then leaves this file.
    row = "{-y}" if (folder / "tilemapresource.xml").exists() else "{y}"
    return f"{folder.as_posix()}/{{z}}/{{x}}/{row}{tile.suffix}"


def open_tile_folder(template: str, pixel_m: float) -> Imagery:
    template = Path(os.path.abspath(template.replace("\\", "/"))).as_posix()
    levels = template_levels(template)
    pieces = PLACEHOLDER.split(template)
    fixed, names = pieces[::2], [name.lower().replace("zoom", "z") for name in pieces[1::2]]
    pattern = re.compile(r"(\d+)".join(map(re.escape, fixed)))
    tiles, stamps = [], []
    for file in sorted(glob.glob("*".join(map(glob.escape, fixed)))):
        if match := pattern.fullmatch(file.replace("\\", "/")):
            place = dict(zip(names, map(int, match.groups()), strict=True))
            row = place["y"] if "y" in place else 2 ** place["z"] - 1 - place["-y"]
            tiles.append(mercantile.Tile(place["x"], row, place["z"]))
            stamps.append((file, Path(file).stat().st_mtime_ns))
    if not tiles:
        raise SidewalkMapperError("No file matches the template. Check its path and extension.")
    finest = max(tile.z for tile in tiles)
    boxes = [shapely.box(*mercantile.bounds(tile)) for tile in tiles if tile.z == finest]
    outline = block_outline([shapely.union_all(boxes, grid_size=1e-9).simplify(0)])
    imagery = Tiled(
        Path(fixed[0] + "_").absolute().parent.name, levels, FiledTiles(), outline, pixel_m
    )
    imagery.fingerprint = digest(f"{imagery.fingerprint} {stamps}")
    return imagery
