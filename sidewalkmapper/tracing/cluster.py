"""Traces windows on a Dask cluster. Each worker opens the imagery for itself."""

import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from distributed import Client, WorkerPlugin, get_worker
from distributed.comm import get_address_host

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.where import Outline, Where
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import load_tracer
from sidewalkmapper.tracing.window_job import Traced, WindowJob
from sidewalkmapper.tracing.workers import Workers
from sidewalkmapper.web import timeout_s

_opening = threading.Lock()


# No repr: Dask logs what it runs, and the request may hold a key.
@dataclass(repr=False)
class Order(WorkerPlugin):
    """What a worker needs to make the window job. Dask gives it to late joiners too."""

    request: ImageryRequest
    area_lonlat: Any
    fingerprint: str
    model: bytes
    settings: RolloutSettings
    device: str
    hints: Hints
    addresses: tuple[str, ...] = ()
    job: WindowJob | None = None

    def open(self, address: str) -> WindowJob:
        with _opening:
            self.job = self.job or self._make_job(address)
            return self.job

    def _make_job(self, address: str) -> WindowJob:
        gpus = torch.cuda.device_count() * (choose_device(self.device).type == "cuda")
        device = own_device(self.device, address, self.addresses, gpus)
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "model").write_bytes(self.model)
            tracer = load_tracer(Path(folder) / "model", self.settings, device)
        where = Where(area=Outline(self.area_lonlat))
        imagery = open_ground(self.request, where, tracer.pixel_m).imagery
        if imagery.fingerprint != self.fingerprint:
            raise SidewalkMapperError(
                f"A worker has other imagery than {imagery.name} as it is here. "
                "Put the files on a disk that all machines share, at the same path."
            )
        return WindowJob(imagery, tracer, self.hints)

    def teardown(self, worker: Any) -> None:
        if self.job:
            self.job.imagery.close()


def own_device(wanted: str, address: str, addresses: tuple[str, ...], gpus: int) -> str:
    """The workers of a machine take its GPUs in turn."""
    if wanted not in ("auto", "cuda") or not gpus:
        return wanted
    host = get_address_host(address)
    neighbours = sorted(one for one in {*addresses, address} if get_address_host(one) == host)
    return f"cuda:{neighbours.index(address) % gpus}"


@contextmanager
def cluster(scheduler: str, order: Order) -> Iterator[Workers]:
    try:
        client = Client(scheduler, timeout=timeout_s(), set_as_default=False)
    except (OSError, ValueError):
        raise SidewalkMapperError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout_s())
        except TimeoutError:
            raise SidewalkMapperError(
                f"The scheduler has no workers. Start some with `dask worker {scheduler}`."
            ) from None
        name, thread_counts = f"sidewalkmapper-{uuid.uuid4().hex}", client.nthreads()
        order.addresses = tuple(thread_counts)
        client.register_plugin(order, name)
        try:
            yield Workers(
                lambda window: client.submit(_trace, name, window, pure=False),
                sum(thread_counts.values()),
            )
        finally:
            # A worker that has just died cannot answer, and has nothing left to free.
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(name)


def _trace(name: str, window: Window) -> Traced:
    worker = get_worker()
    order: Any = worker.plugins[name]
    return order.open(worker.address)(window)
