"""Tiles, from a service or a folder, as one picture."""

import threading
import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import shapely
from PIL import Image

from sidewalkmapper.arrays import Bools, Floats, Pixels
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Imagery, Patch
from sidewalkmapper.imagery.filler import BLACK, WHITE, read_without_filler
from sidewalkmapper.imagery.levels import Level, Tile
from sidewalkmapper.imagery.resample import Mapping, resample
from sidewalkmapper.imagery.served import ServedTiles, has_imagery
from sidewalkmapper.imagery.tile_cache import digest
from sidewalkmapper.web import CONNECTIONS, Failed, Rejected

# Imagery this much coarser than the model's pixel is as good, at a quarter of the download.
GOOD_ENOUGH = 1.25
FINER_LEVELS_TRIED = 2
COARSEST_TRIED_M = 2.5
# Wider than a burnt-out roof.
NEARBY_PX = 64
LATTICE = (np.mgrid[:5, :5].reshape(2, -1).T + 0.5) / 5


class TileSupply(Protocol):
    def get(self, address: str) -> Pixels | None:
        """RGBA, or None where there is no such tile."""

    def close(self) -> None: ...


def sample_places(area: Any) -> Floats:
    """A place in the middle of an area, and then those of a lattice that are inside it."""
    corner, far_corner = np.reshape(area.bounds, (2, 2))
    places = corner + LATTICE * (far_corner - corner)
    middle = shapely.get_coordinates(area.representative_point())
    return np.concatenate([middle, places[shapely.contains_xy(area, places)]])


class Tiled(Imagery):
    """Reads the level that suits the model, out of those that have imagery in the area.

    `detail_m` is the size of the photograph's own pixels, where that is known.
    """

    def __init__(
        self,
        name: str,
        levels: Sequence[Level],
        supply: TileSupply,
        area_lonlat: Any,
        pixel_m: float,
        detail_m: float = 0,
    ) -> None:
        self.name, self.supply, self.outline_lonlat = name, supply, area_lonlat
        self._pool, self._lock = ThreadPoolExecutor(CONNECTIONS), threading.Lock()
        self._downloads: dict[Tile, Future[None]] = {}
        self._places, wanted_m = sample_places(area_lonlat), max(pixel_m * GOOD_ENOUGH, detail_m)
        try:
            self.level = level = self._choose_level(levels, wanted_m)
            sample = self._sample(level)
            if isinstance(supply, ServedTiles):
                self.notes = supply.vouch(level, level.tiles_in(area_lonlat), sample)
            # A "latest" layer keeps its address when it is flown again.
            sums = list(self._pool.map(self._checksum, sample))
        except BaseException:
            self.close()
            raise
        self.fingerprint = digest(f"{level.identity} {sums}")
        level_m = level.resolution_m(self._places[0])
        self.resolution_m = max(level_m, detail_m)
        if level_m > wanted_m:
            self.notes = (
                f"{name} has nothing finer here than {level.label} ({level_m:.2f} m a pixel), so "
                "that was used.",
                *self.notes,
            )

    def prefetch(self, grid: Grid) -> None:
        if isinstance(self.supply, ServedTiles):
            with self._lock:
                for tile in filter(self.level.has, self.level.tiles_under(grid)):
                    if tile not in self._downloads:
                        self._downloads[tile] = self._pool.submit(self._download, self.supply, tile)

    def read(self, grid: Grid) -> Patch:
        return read_without_filler(self._read, grid, (BLACK, WHITE))

    def shows(self, places_lonlat: Floats) -> Bools:
        """Whether there is imagery at each place, or very near it."""
        level, shown = self.level, []
        tile_of = lru_cache(1)(lambda tile: self._tile(level, tile))
        for place in places_lonlat:
            (column, x), (row, y) = map(divmod, level.pixel_at(place), level.size_px)
            nearby = tuple(slice(max(0, at - NEARBY_PX), at + NEARBY_PX) for at in (y, x))
            rgba = tile_of((column, row))
            shown.append(rgba is not None and has_imagery(rgba[nearby]))
        return np.array(shown, bool)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.supply.close()

    def _read(self, grid: Grid) -> Patch:
        self.prefetch(grid)
        level, tiles = self.level, list(self.level.tiles_under(grid))
        (left, top), (right, bottom), (width, height) = tiles[0], tiles[-1], level.size_px
        source = Patch.blank(((bottom - top + 1) * height, (right - left + 1) * width))
        for column, row in tiles:
            if download := self._downloads.get((column, row)):
                download.result()
                self._downloads.pop((column, row), None)
            rgba = self._tile(level, (column, row))
            if rgba is not None:
                if rgba.shape[:2] != (height, width):
                    rgba = np.asarray(Image.fromarray(rgba).resize((width, height)))
                y, x = (row - top) * height, (column - left) * width
                source.rgb[y : y + height, x : x + width] = rgba[..., :3]
                source.valid[y : y + height, x : x + width] = rgba[..., 3] > 0
        mapping = Mapping.fit(grid, level.crs, level.to_world)
        return resample(source, mapping.within(left * width, top * height))

    def _tile(self, level: Level, tile: Tile) -> Pixels | None:
        return self.supply.get(level.address(level, tile)) if level.has(tile) else None

    def _checksum(self, tile: Tile) -> int:
        rgba = self._tile(self.level, tile)
        return 0 if rgba is None else zlib.crc32(rgba.tobytes())

    def _download(self, supply: ServedTiles, tile: Tile) -> None:
        supply.download(self.level.address(self.level, tile))

    def _sample(self, level: Level) -> list[Tile]:
        return list(filter(level.has, dict.fromkeys(map(level.tile_at, self._places))))

    def _choose_level(self, levels: Sequence[Level], wanted_m: float) -> Level:
        rejection = None
        for level in self._in_order_of_merit(levels, wanted_m):
            try:
                found = self._probe(level)
            except Rejected as error:
                # Some services answer 400 to a zoom that they lack.
                rejection = rejection or error
                continue
            if found is None:
                continue
            size_px = found.shape[1], found.shape[0]
            if size_px != level.size_px:
                return (
                    self._choose_level([one.with_tile_size(size_px) for one in levels], wanted_m)
                    if size_px[0] > level.size_px[0]
                    else level.with_tile_size(size_px)
                )
            return level
        raise rejection or Failed(
            f"{self.name} has no imagery here: every tile tried is missing or blank",
            "Check the area and the order of {x} and {y}, or give another --source.",
        )

    def _in_order_of_merit(self, levels: Sequence[Level], wanted_m: float) -> list[Level]:
        """The coarsest that is good enough, then a few finer ones, then the coarser ones."""
        sized = sorted((level.resolution_m(self._places[0]), at) for at, level in enumerate(levels))
        fine = [at for metres, at in sized if metres <= wanted_m][::-1]
        coarse = [at for metres, at in sized if wanted_m < metres <= COARSEST_TRIED_M]
        return [levels[at] for at in fine[: 1 + FINER_LEVELS_TRIED] + coarse or [sized[0][1]]]

    def _probe(self, level: Level) -> Pixels | None:
        """Any tile of the sample that has imagery. The first alone settles it for most."""
        sample = self._sample(level)
        for tiles in (sample[:1], sample[1:]):
            found = list(self._pool.map(lambda tile: self._tile(level, tile), tiles))
            if (rgba := next((one for one in found if one is not None), None)) is not None:
                return rgba
        return None
