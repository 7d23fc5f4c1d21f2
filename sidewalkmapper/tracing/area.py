"""Traces an area of any size: its windows side by side, stitched as they come."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import shapely
import torch

from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.table import Edges
from sidewalkmapper.tracing.job import Traced, WindowJob
from sidewalkmapper.tracing.resume import SavedWindows
from sidewalkmapper.tracing.stitch import stitch
from sidewalkmapper.tracing.windows import PREFETCHED_WINDOWS, Window

Progress = Callable[[int, int], None]
"""Called with the windows done, and their total."""

# Walking holds the interpreter's lock, so more threads add memory and little speed.
MOST_DEFAULT_WORKERS = 4


class TracedArea(NamedTuple):
    edges: Edges
    holes: Any


def trace_area(
    job: WindowJob,
    windows: Sequence[Window],
    *,
    workers: int | None = None,
    min_confidence: float = 0.0,
    saved: SavedWindows | None = None,
    progress: Progress | None = None,
) -> TracedArea:
    holes = []

    def graphs(results: Iterator[Traced]) -> Iterator[tuple[Window, Graph]]:
        for done, (window, traced) in enumerate(zip(windows, results, strict=True), 1):
            holes.append(traced.holes)
            if progress:
                progress(done, len(windows))
            yield window, traced.graph

    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with closing(
        _in_threads(job, windows, workers or min(cores, MOST_DEFAULT_WORKERS), saved)
    ) as results:
        edges = Edges.join(list(stitch(graphs(results), min_confidence)))
    return TracedArea(edges, shapely.union_all(holes))


def _in_threads(
    job: WindowJob, windows: Sequence[Window], workers: int, saved: SavedWindows | None
) -> Any:
    def work(window: Window) -> Traced:
        if saved and (traced := saved.load(window)):
            return traced
        traced = job(window)
        if saved:
            saved.save(window, traced)
        return traced

    # One thread to a window: the arithmetic, and so the map, is the same for any number of workers.
    threads_before = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    running: deque[Future[Traced]] = deque()
    try:
        for window in windows:
            if not (saved and saved.has(window)):
                job.imagery.prefetch(window.grid)
            running.append(pool.submit(work, window))
            if len(running) >= workers + PREFETCHED_WINDOWS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        torch.set_num_threads(threads_before)
