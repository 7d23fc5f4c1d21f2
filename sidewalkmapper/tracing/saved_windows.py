"""Finished windows, kept on disk until the run that needs them has written its output."""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from sidewalkmapper import thresholds
from sidewalkmapper.cache import cache_part
from sidewalkmapper.files import atomic
from sidewalkmapper.geo.windows import MARGIN_M, WINDOW_M, Window
from sidewalkmapper.imagery.tile_cache import digest
from sidewalkmapper.tracing.window_job import Traced


class SavedWindows:
    """`identity` is everything that a window's result depends on. Other work is never reused."""

    def __init__(self, *identity: object) -> None:
        numbers = {name: value for name, value in vars(thresholds).items() if name.isupper()}
        self.folder = cache_part("work") / digest(repr([identity, numbers, WINDOW_M, MARGIN_M]))

    def load(self, window: Window) -> Traced | None:
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return Traced.from_bytes(self._path(window).read_bytes())
        return None

    def save(self, window: Window, traced: Traced) -> None:
        # The same command, run twice at once, may finish and take the folder away.
        with suppress(FileNotFoundError):
            self.folder.mkdir(exist_ok=True)
            with atomic(self._path(window)) as draft:
                draft.write_bytes(traced.to_bytes())

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, window: Window) -> Path:
        return self.folder / f"{window.row}_{window.column}.npz"
