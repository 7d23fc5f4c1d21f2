"""Tiles, from a service or a folder, as one picture."""

import io
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import shapely
from PIL import Image, UnidentifiedImageError

from sidewalkmapper.arrays import Pixels
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Imagery, Patch
from sidewalkmapper.imagery.levels import Level, Tile
from sidewalkmapper.imagery.resample import COLLAR_TOLERANCE, Mapping, resample
from sidewalkmapper.imagery.tile_cache import Store, digest
from sidewalkmapper.web import CONNECTIONS, Rejected, Transient, Web

# Imagery this much coarser than the model's pixel is as good, at a quarter of the download.
GOOD_ENOUGH = 1.25
FINER_LEVELS_TRIED = 2
COARSEST_TRIED_M = 2.5
PROBE_LATTICE = 5
PLACEHOLDER_SHARE = 0.85
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF")


class TileSupply(Protocol):
    def get(self, address: str) -> Pixels | None:
        """RGBA, or None where there is no such tile."""

    def close(self) -> None: ...


def decode(content: bytes) -> Pixels | None:
    """None for a tile that is clear, black, white, or the flat grey of a "no data" notice."""
    rgba = np.asarray(Image.open(io.BytesIO(content), formats=FORMATS).convert("RGBA"))
    sample = rgba[::4, ::4].reshape(-1, 4).astype(np.int16)
    sample = sample[sample[:, 3] > 0, :3]
    if not len(sample):
        return None
    grey = int(np.median(sample))
    is_black_or_white = min(grey, 255 - grey) <= COLLAR_TOLERANCE
    flat = (
        (np.abs(sample - grey) <= (COLLAR_TOLERANCE if is_black_or_white else 1)).all(axis=1).mean()
    )
    return None if flat >= (1 if is_black_or_white else PLACEHOLDER_SHARE) else rgba


class ServedTiles:
    def __init__(self, web: Web) -> None:
        self.web, self.store = web, Store()

    def get(self, address: str) -> Pixels | None:
        content = self.download(address)
        try:
            return decode(content) if content else None
        except OSError:
            self.store.forget(address)
            content = self.download(address)
            return decode(content) if content else None

    def download(self, address: str) -> bytes | None:
        return self.store.remember(address, lambda: self.web.get(address, self._imagery_in))

    def close(self) -> None:
        self.web.close()

    def _imagery_in(self, response: Any) -> bytes | None:
        content = self.web.body(response)
        try:
            return content if content and decode(content) is not None else None
        except (UnidentifiedImageError, Image.DecompressionBombError):
            raise self.web.rejected(
                "sent a page or an error message in place of an image"
            ) from None
        except OSError:
            raise Transient("sent an image that is cut short") from None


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


class Tiled(Imagery):
    """Reads the level that suits the model, out of those that have imagery in the area."""

    def __init__(
        self,
        name: str,
        levels: Sequence[Level],
        supply: TileSupply,
        area_lonlat: Any,
        pixel_m: float,
    ) -> None:
        self.name, self.supply, self.outline_lonlat = name, supply, area_lonlat
        self._pool, self._lock = ThreadPoolExecutor(CONNECTIONS), threading.Lock()
        self._downloads: dict[Tile, Future[None]] = {}
        self._centre = shapely.get_coordinates(area_lonlat.representative_point())[0]
        try:
            self.level = self._choose_level(levels, pixel_m)
        except BaseException:
            self.close()
            raise
        self.resolution_m = self.level.resolution_m(self._centre)
        self.fingerprint = digest(f"{self.level.address(self.level, (0, 0))} {self.level.unit}")
        if self.resolution_m > pixel_m * GOOD_ENOUGH:
            self.notes = (
                f"{name} has nothing finer here than {self.level.label} ({self.resolution_m:.2f} "
                "m a pixel), so that was used.",
            )

    def prefetch(self, grid: Grid) -> None:
        if isinstance(self.supply, ServedTiles):
            with self._lock:
                for tile in self.level.tiles_under(grid):
                    if tile not in self._downloads:
                        self._downloads[tile] = self._pool.submit(self._download, self.supply, tile)

    def read(self, grid: Grid) -> Patch:
        self.prefetch(grid)
        level, tiles = self.level, list(self.level.tiles_under(grid))
        (left, top), (right, bottom), (width, height) = tiles[0], tiles[-1], level.size_px
        source = Patch.blank(((bottom - top + 1) * height, (right - left + 1) * width))
        for column, row in tiles:
            if download := self._downloads.get((column, row)):
                download.result()
                self._downloads.pop((column, row), None)
            rgba = self.supply.get(level.address(level, (column, row)))
            if rgba is not None:
                if rgba.shape[:2] != (height, width):
                    rgba = np.asarray(Image.fromarray(rgba).resize((width, height)))
                y, x = (row - top) * height, (column - left) * width
                source.rgb[y : y + height, x : x + width] = rgba[..., :3]
                source.valid[y : y + height, x : x + width] = rgba[..., 3] > 0
        mapping = Mapping.fit(grid, level.crs, level.to_world)
        return resample(source, mapping.within(left * width, top * height))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.supply.close()

    def _download(self, supply: ServedTiles, tile: Tile) -> None:
        supply.download(self.level.address(self.level, tile))

    def _choose_level(self, levels: Sequence[Level], pixel_m: float) -> Level:
        rejection = None
        for level in self._in_order_of_merit(levels, pixel_m):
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
                    self._choose_level([one.with_tile_size(size_px) for one in levels], pixel_m)
                    if size_px[0] > level.size_px[0]
                    else level.with_tile_size(size_px)
                )
            return level
        raise rejection or SidewalkMapperError(
            f"{self.name} has no imagery here: every tile tried is missing or blank. Check the "
            "area and the order of {x} and {y}, or give another --source."
        )

    def _in_order_of_merit(self, levels: Sequence[Level], pixel_m: float) -> list[Level]:
        """The coarsest that is good enough, then a few finer ones, then the coarser ones."""
        sized = sorted(((level.resolution_m(self._centre), at) for at, level in enumerate(levels)))
        fine = [at for metres, at in sized if metres <= pixel_m * GOOD_ENOUGH][::-1]
        coarse = [at for metres, at in sized if pixel_m * GOOD_ENOUGH < metres <= COARSEST_TRIED_M]
        return [levels[at] for at in fine[: 1 + FINER_LEVELS_TRIED] + coarse]

    def _probe(self, level: Level) -> Pixels | None:
        """Any tile with imagery: from the middle of the area, or else from a lattice over it."""
        middle = level.tile_at(self._centre)
        found = self.supply.get(level.address(level, middle))
        if found is not None:
            return found
        west, south, east, north = self.outline_lonlat.bounds
        shares = (np.arange(PROBE_LATTICE) + 0.5) / PROBE_LATTICE
        places = [
            np.array([west + (east - west) * x, south + (north - south) * y])
            for x in shares
            for y in shares
        ]
        addresses = [
            level.address(level, tile) for tile in sorted({*map(level.tile_at, places)} - {middle})
        ]
        return next(
            (rgba for rgba in self._pool.map(self.supply.get, addresses) if rgba is not None), None
        )
