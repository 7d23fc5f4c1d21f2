"""Traces an area of any size: its windows propose, and the whole is then pruned."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import shapely

from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, Window, plan_windows
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.network import inland
from sidewalkmapper.network.prune import prune
from sidewalkmapper.network.roads import under_viaducts
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.saved_windows import SavedWindows
from sidewalkmapper.tracing.stitch import stitch
from sidewalkmapper.tracing.tracer import NO_HINTS, Tracer
from sidewalkmapper.tracing.window_job import Traced, WindowJob
from sidewalkmapper.tracing.workers import Workers, threads

Progress = Callable[[int, int], None] | None
# Holes are outlined on cells of about a metre.
RIM_M = 1.5


class TracedArea(NamedTuple):
    """`undrawn` is what was proposed and then pruned, and `holes` the part with no imagery.

    `sight` has each window's packed visible cells.
    """

    graph: Graph
    undrawn: Graph
    holes: Any
    sight: list[str]


def trace_area(
    workers: Workers,
    windows: Sequence[Window],
    area: Any,
    hints: Hints,
    saved: SavedWindows | None = None,
    progress: Progress = None,
) -> TracedArea:
    """`progress` is told how many windows are done, of how many."""
    holes, sight = [shapely.Polygon()], []

    def proposals() -> Iterator[tuple[Window, Graph]]:
        for done, (window, traced) in enumerate(_in_order(workers, windows, saved), 1):
            holes.append(traced.holes)
            sight.append(traced.sight)
            if progress:
                progress(done, len(windows))
            yield window, traced.graph

    @cache
    def inner() -> Any:
        return inland(area, shapely.union_all(holes), RIM_M)

    # The stitched graph has no name here, so that pruning can free it.
    graph, undrawn = prune(
        stitch(proposals()), lambda xy: ~shapely.contains_xy(inner(), *xy.T), hints.seeds
    )
    return TracedArea(under_viaducts(graph, hints.roads), undrawn, shapely.union_all(holes), sight)


def trace_imagery(
    tracer: Tracer,
    imagery: Imagery,
    area: Any,
    crs: str,
    hints: Hints = NO_HINTS,
    shift_m: float = 0.0,
    progress: Progress = None,
) -> TracedArea:
    """In threads, with nothing saved. `shift_m` moves the window grid."""
    windows = plan_windows(area, crs, tracer.pixel_m, shift_m)
    with threads(WindowJob(imagery, tracer, hints)) as workers:
        return trace_area(workers, windows, area, hints, progress=progress)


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
