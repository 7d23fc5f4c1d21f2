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


def ago(seconds: float) -> float:
    return time.time() - seconds


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Store:
    """Entries are named by a hash, so no key in a URL reaches the disk."""

    def __init__(self) -> None:
        self.folder = cache_part("tiles")

    def remember(
        self, request: str, fetch: Callable[[], bytes | None], since: float = 0
    ) -> bytes | None:
        """The answer kept at that time or later, or a fetched one. None is "no such thing"."""
        if (content := self.kept(request, since)) is not None:
            return content or None
        fetched = fetch()
        self.keep(request, fetched or b"")
        return fetched

    def kept(self, request: str, since: float) -> bytes | None:
        # Another thread or run may forget a damaged entry at any moment.
        with suppress(FileNotFoundError):
            return self._path(request).read_bytes() if self.kept_at(request, since) else None
        return None

    def kept_at(self, request: str, since: float) -> float | None:
        """When the answer was kept, unless there is none or it is out of date."""
        with suppress(FileNotFoundError):
            entry = self._path(request).stat()
            if entry.st_mtime >= (since if entry.st_size else max(since, ago(ABSENCE_LASTS_S))):
                return entry.st_mtime
        return None

    def keep(self, request: str, content: bytes) -> float:
        """By a rename, so that another run never reads half an entry. Returns its time."""
        path = self._path(request)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        kept_at = os.stat(draft.name).st_mtime
        os.replace(draft.name, path)
        return kept_at

    def forget(self, request: str) -> None:
        self._path(request).unlink(missing_ok=True)

    def _path(self, request: str) -> Path:
        name = digest(request)
        return self.folder / name[:2] / name[2:]
