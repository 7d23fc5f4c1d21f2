import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from sidewalkmapper import SidewalkMapperError, infer, thresholds
from sidewalkmapper.tracing.cluster import own_device
from sidewalkmapper.tracing.saved_windows import SavedWindows
from sidewalkmapper.tracing.window_job import WindowJob
from tests.support.town import command, read_network, run_cli


@pytest.fixture(scope="module")
def strip(town, tmp_path_factory):
    """Imagery across a dozen windows, and its network from an unbroken run in one thread."""
    folder = tmp_path_factory.mktemp("strip")
    image = town.save(
        folder / "strip.tif",
        np.pad(town.bands[:, :240], ((0, 0), (0, 0), (0, 21_000)), "symmetric"),
    )
    return image, read_network(infer(image, folder / "whole.gpkg", workers=1, quality="fast").path)


def test_a_changed_number_never_reuses_a_saved_window(monkeypatch):
    folders = {SavedWindows("same").folder}
    for name in filter(str.isupper, dir(thresholds)):
        monkeypatch.setattr(thresholds, name, getattr(thresholds, name) + 1)
        assert SavedWindows("same").folder not in folders
        folders.add(SavedWindows("same").folder)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_continues_to_the_same_network(
    strip, trace, cache, tmp_path, monkeypatch, stop
):
    image, whole = strip
    (tmp_path / "out.gpkg").write_text("earlier")
    words = command(
        "infer",
        image,
        "--out",
        tmp_path / "out.gpkg",
        "--overwrite",
        "--workers",
        1,
        "--quality=fast",
    )
    run = subprocess.Popen(
        words,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while run.poll() is None and len(list(cache.glob("*/*/*.npz"))) < 2:
        time.sleep(0.005)
    run.send_signal(stop)
    assert b"Traceback" not in run.communicate()[1]
    assert run.returncode != 0
    assert (tmp_path / "out.gpkg").read_text() == "earlier"
    finished, traced, totals, call = len(list(cache.glob("*/*/*.npz"))), [], [], WindowJob.__call__
    monkeypatch.setattr(
        WindowJob, "__call__", lambda job, window: traced.append(window) or call(job, window)
    )
    assert np.array_equal(
        trace(image, progress=lambda done, total: totals.append(total)).xy, whole.xy
    )
    assert len(traced) == totals[0] - finished
    assert not list(cache.glob("*/*/*.npz"))


def test_a_full_disk_is_a_clear_error_and_loses_nothing(strip, trace, cache, tmp_path):
    image, whole = strip
    (tmp_path / "out.gpkg").write_text("earlier")
    done = run_cli(
        "infer", image, "--out", tmp_path / "out.gpkg", "--overwrite", "--quality=fast",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)),
    )  # fmt: skip
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "free space" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    assert len(list(cache.glob("*/*/*.npz"))) >= 12
    assert np.array_equal(trace(image).xy, whole.xy)


def test_a_cluster_that_loses_a_worker_gives_the_same_network(strip, trace, monkeypatch):
    image, whole = strip
    monkeypatch.setenv("SIDEWALKMAPPER_TIMEOUT", "1")
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(SidewalkMapperError, match="no workers"):
            trace(image, scheduler=address)
        monkeypatch.delenv("SIDEWALKMAPPER_TIMEOUT")
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host=127.0.0.1"]
        start += ["--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen(start, cwd=os.sep) for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            monkeypatch.chdir(image.parent)
            network = trace(
                image.name,
                scheduler=address,
                progress=lambda done, _: done == 3 and workers[0].kill(),
            )
            assert workers[0].wait(10) == -signal.SIGKILL
        finally:
            for worker in workers:
                worker.kill()
    assert np.array_equal(network.xy, whole.xy)


def test_workers_take_the_gpus_of_their_machine_in_turn():
    addresses = ("tcp://a:1", "tcp://a:2", "tcp://a:3", "tcp://b:1")
    assert [own_device("auto", one, addresses, 2) for one in addresses] == [
        "cuda:0",
        "cuda:1",
        "cuda:0",
        "cuda:0",
    ]
    assert own_device("auto", addresses[1], addresses, 0) == "auto"
