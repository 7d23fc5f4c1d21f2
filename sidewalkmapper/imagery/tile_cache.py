"""Answers from a service, kept in the cache so that a repeated run makes no request."""

import hashlib
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sidewalkmapper.cache import cache_part

DAY_S = 86_400
# That a tile is absent is believed for a day only, since a service may just have been down.
ABSENCE_LASTS_S = DAY_S


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Store:
    """Entries are named by a hash, so no key in a URL reaches the disk."""

    def __init__(self) -> None:
        self.folder = cache_part("tiles")

    def remember(
        self, request: str, fetch: Callable[[], bytes | None], lasts_s: float = float("inf")
    ) -> bytes | None:
        """The kept answer, or a fetched one. An empty file keeps None: no such thing."""
        path = self._path(request)
        # Another thread or run may forget a damaged entry at any moment.
        with suppress(FileNotFoundError):
            content = path.read_bytes()
            if time.time() - path.stat().st_mtime < (lasts_s if content else ABSENCE_LASTS_S):
                return content or None
        fetched = fetch()
        _write(path, fetched or b"")
        return fetched

    def forget(self, request: str) -> None:
        self._path(request).unlink(missing_ok=True)

    def _path(self, request: str) -> Path:
        name = digest(request)
        return self.folder / name[:2] / name[2:]


def _write(path: Path, content: bytes) -> None:
    """By a rename, so that another run on the same cache never reads half an entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    os.replace(draft.name, path)
