"""A service's tiles, through a cache that holds one flight of its imagery at a time."""

import io
import json
import math
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from sidewalkmapper.arrays import Pixels
from sidewalkmapper.imagery.filler import COLLAR_TOLERANCE
from sidewalkmapper.imagery.levels import Level, Tile
from sidewalkmapper.imagery.tile_cache import DAY_S, Store, ago
from sidewalkmapper.web import Transient, Web

PLACEHOLDER_SHARE = 0.85
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF")
# A service's tiles expire together, so that old ones never lie beside new ones.
FLIGHT_LASTS_S = 30 * DAY_S
# Of the tiles that earlier runs sampled, nearest first, these are fetched again to compare.
COMPARED = np.s_[:25:8]
# The mean change in grey levels that a moving watermark or another encoder stays under.
SAME_PICTURE = 2.0


def decode(content: bytes) -> Pixels | None:
    rgba = np.asarray(Image.open(io.BytesIO(content), formats=FORMATS).convert("RGBA"))
    return rgba if has_imagery(rgba) else None


def has_imagery(rgba: Pixels) -> bool:
    """Not if it is clear, black, white, or the flat grey of a "no data" notice."""
    sample = rgba[::4, ::4].reshape(-1, 4).astype(np.int16)
    sample = sample[sample[:, 3] > 0, :3]
    if not len(sample):
        return False
    grey = int(np.median(sample))
    change = np.abs(sample - grey).max(axis=1)
    if min(grey, 255 - grey) <= COLLAR_TOLERANCE:
        return bool(change.max() > COLLAR_TOLERANCE)
    return bool((change <= 1).mean() < PLACEHOLDER_SHARE)


def imagery_in(web: Web, response: Any) -> bytes | None:
    """The image in an answer, or None if it is blank."""
    content = web.body(response)
    try:
        return content if content and decode(content) is not None else None
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise web.rejected("sent a page or an error message in place of an image") from None
    except OSError:
        raise Transient("sent an image that is cut short") from None


class ServedTiles:
    """Only tiles cached at `since` or later count. That is the time of the `flight` entry."""

    def __init__(self, web: Web, levels: Sequence[Level]) -> None:
        self.web, self.store, self.flight = web, Store(), f"flight {levels[0].identity}"
        self.since = self.store.kept_at(self.flight, ago(FLIGHT_LASTS_S)) or math.inf
        self.has_fetched = False

    def get(self, address: str) -> Pixels | None:
        content = self.download(address)
        try:
            return decode(content) if content else None
        except OSError:
            self.store.forget(address)
            content = self.download(address)
            return decode(content) if content else None

    def download(self, address: str) -> bytes | None:
        return self.store.remember(address, lambda: self._fetch(address), self.since)

    def vouch(self, level: Level, needed: Iterable[Tile], sample: list[Tile]) -> tuple[str, ...]:
        """Before new tiles join cached ones, start afresh if the service's picture has changed.

        Later runs compare this run's `sample` with the service. Returns notes for the user.
        """
        name, entry = self.web.name, f"sampled {level.identity}"
        earlier, notes = self._sampled(entry), []
        if earlier:
            day = date.fromtimestamp(self.since)
            addresses = (level.address(level, tile) for tile in needed if level.has(tile))
            if not self.has_fetched and all(map(self._is_cached, addresses)):
                return (
                    f"The tiles of {name} are from the cache of {day}. If it has been flown "
                    "again since, run `sidewalkmapper cache --clear`.",
                )
            earlier.sort(key=lambda tile: math.dist(tile, sample[0]))
            addresses = (level.address(level, tile) for tile in earlier)
            if any(map(self._has_changed, [*filter(self._is_cached, addresses)][COMPARED])):
                self.since, earlier = self.store.keep(self.flight, b"."), []
                notes.append(f"{name} has changed since {day}, so its cached tiles were not used.")
        self.store.keep(entry, json.dumps(sorted({*earlier, *sample})).encode())
        return tuple(notes)

    def close(self) -> None:
        self.web.close()

    def _sampled(self, entry: str) -> list[Tile]:
        try:
            return [(x, y) for x, y in json.loads(self.store.kept(entry, self.since) or b"[]")]
        except ValueError:
            self.since = self.store.keep(self.flight, b".")
            return []

    def _is_cached(self, address: str) -> bool:
        return bool(self.store.kept_at(address, self.since))

    def _has_changed(self, address: str) -> bool:
        old, content = self.get(address), self._fetch(address)
        new = decode(content) if content else None
        if old is None or new is None or old.shape != new.shape:
            return old is not new
        return bool(np.abs(old.astype(np.int16) - new)[..., :3].mean() > SAME_PICTURE)

    def _fetch(self, address: str) -> bytes | None:
        content = self.web.get(address, lambda response: imagery_in(self.web, response))
        if self.since == math.inf:
            self.since = self.store.keep(self.flight, b".")
        self.has_fetched = True
        return content
