"""Who traces the windows. On one machine, that is a pool of threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from sidewalkmapper.geo.windows import Window
from sidewalkmapper.tracing.window_job import WindowJob

# Walking holds the interpreter's lock, so more threads add memory and little speed.
MOST_DEFAULT_THREADS = 4


@dataclass(frozen=True)
class Workers:
    """`submit` starts a window, and gives a future of its result."""

    submit: Callable[[Window], Any]
    count: int


@contextmanager
def threads(job: WindowJob, count: int | None = None) -> Iterator[Workers]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = count or min(cores or 1, MOST_DEFAULT_THREADS)
    if job.tracer.policy.device.type == "mps":
        # Two threads on Apple's GPU at once kill the process (pytorch/pytorch#197805).
        count = 1
    threads_before = torch.get_num_threads()
    pool = ThreadPoolExecutor(count)

    def submit(window: Window) -> Any:
        job.imagery.prefetch(window.grid)
        return pool.submit(job, window)

    try:
        yield Workers(submit, count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        torch.set_num_threads(threads_before)
