"""A cloud-optimised GeoTIFF at a URL. GDAL reads it through our client and cache."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.raster import Raster, RasterHints
from sidewalkmapper.imagery.tile_cache import DAY_S, Store, ago, digest
from sidewalkmapper.web import Web

BLOCK = 2**19
STAND_IN = "remote.tif"
VERSION_LASTS_S = DAY_S


class RemoteRaster(Raster):
    def __init__(self, url: str, web: Web, hints: RasterHints) -> None:
        self.url, self.web, self.store = url, web, Store()
        self.failure: SidewalkMapperError | None = None
        about = self.store.remember(
            url, lambda: web.get(url, self._version, {"Range": "bytes=0-0"}), ago(VERSION_LASTS_S)
        )
        if about is None:
            raise web.rejected("has no such file")
        self.version, self.size = about.decode(), int(about.split()[0])
        super().__init__(Path(web.name), hints)

    def block(self, index: int) -> bytes:
        last = min((index + 1) * BLOCK, self.size) - 1
        wanted = {"Range": f"bytes={index * BLOCK}-{last}", "Accept-Encoding": "identity"}
        content = self.store.remember(
            f"{self.url} {self.version} {index}", lambda: self.web.get(self.url, self._part, wanted)
        )
        if content is None:
            raise self.web.rejected("no longer has the file")
        return content

    def close(self) -> None:
        self.web.close()

    def _fingerprint(self, dataset: Any) -> str:
        return digest(f"{self.url} {self.version}")

    def _dataset(self) -> Any:
        def opener(path: str, mode: str = "rb") -> io.RawIOBase:
            if path != STAND_IN:
                raise FileNotFoundError(path)
            return _RangedFile(self)

        return rasterio.open(STAND_IN, driver="GTiff", opener=opener)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """An error cannot pass through GDAL, so it is kept, and raised on this side."""
        try:
            with super()._open() as dataset:
                yield dataset
        finally:
            if self.failure:
                raise self.failure from None

    def _version(self, response: Any) -> bytes:
        """The file's size, and whatever tells this copy of it from a later one."""
        headers = self._ranged(response).headers
        stamp = headers.get("etag") or headers.get("last-modified", "")
        return f"{headers['content-range'].rpartition('/')[2]} {stamp}".encode()

    def _part(self, response: Any) -> bytes:
        if self._version(response).decode() != self.version:
            self.store.forget(self.url)
            raise SidewalkMapperError(
                f"The file at {self.web.name} has changed. Run again to read the new one."
            )
        return self.web.body(response)

    def _ranged(self, response: Any) -> Any:
        if not response.headers.get("content-range", "").rpartition("/")[2].isdigit():
            raise self.web.rejected("does not serve parts of this file, so download it first")
        return response


class _RangedFile(io.RawIOBase):
    def __init__(self, raster: RemoteRaster) -> None:
        self.raster, self.position = raster, 0
        self.held: tuple[int, bytes] = (-1, b"")

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.raster.size)[whence]
        return self.position

    def tell(self) -> int:
        return self.position

    def read(self, size: int = -1) -> bytes:
        end = self.raster.size if size < 0 else min(self.position + size, self.raster.size)
        content = b""
        while self.position < end and not self.raster.failure:
            index, start = divmod(self.position, BLOCK)
            try:
                self.held = (
                    self.held if self.held[0] == index else (index, self.raster.block(index))
                )
            except SidewalkMapperError as error:
                self.raster.failure = error
                break
            piece = self.held[1][start : start + end - self.position]
            if not piece:
                break
            content, self.position = content + piece, self.position + len(piece)
        return content
