"""Traces an area of any size: its windows side by side, stitched as they come."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, Window
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.table import Settled
from sidewalkmapper.tracing.job import Traced
from sidewalkmapper.tracing.resume import SavedWindows
from sidewalkmapper.tracing.stitch import stitch
from sidewalkmapper.tracing.workers import Workers


def trace_area(
    workers: Workers,
    windows: Sequence[Window],
    *,
    min_confidence: float = 0.0,
    saved: SavedWindows | None = None,
    watch: Callable[[Window, Traced], None] = lambda window, traced: None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[Settled]:
    """`watch` is shown each window as it is done, and `progress` how many are, of how many."""

    def graphs() -> Iterator[tuple[Window, Graph]]:
        for done, (window, traced) in enumerate(_in_order(workers, windows, saved), 1):
            watch(window, traced)
            if progress:
                progress(done, len(windows))
            yield window, traced.graph

    return stitch(graphs(), min_confidence)


def _in_order(
    workers: Workers, windows: Sequence[Window], saved: SavedWindows | None
) -> Iterator[tuple[Window, Traced]]:
    """Only a few windows are ever handed out ahead, which bounds memory and downloads."""
    waiting: deque[tuple[Window, Any]] = deque()

    def oldest() -> tuple[Window, Traced]:
        window, work = waiting.popleft()
        if isinstance(work, Traced):
            return window, work
        traced = work.result()
        if saved:
            saved.save(window, traced)
        return window, traced

    for window in windows:
        waiting.append((window, (saved and saved.load(window)) or workers.submit(window)))
        if len(waiting) >= 2 * workers.count + PREFETCHED_WINDOWS:
            yield oldest()
    while waiting:
        yield oldest()
