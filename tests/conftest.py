import os
import socket
from pathlib import Path

import pytest

from tests.support.server import Server
from tests.support.town import Town, quick_infer, read_network


def pytest_configure():
    # The workers share the cores, and torch's idle threads would spin on them.
    os.environ["OMP_WAIT_POLICY"] = "passive"


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIDEWALKMAPPER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SIDEWALKMAPPER_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    """No test may reach a real service. Those marked `hub` fetch pretrained weights."""
    if request.node.get_closest_marker("hub"):
        return
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **named):
        assert host in ("127.0.0.1", "localhost", "::1", None), f"a test looked up {host}"
        return resolve(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("SIDEWALKMAPPER_DATA")
    if not folder:
        pytest.skip("needs the real labelled sites: set SIDEWALKMAPPER_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return Town(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def clean(town):
    """The network of the clean input, which every other form of it must match."""
    return read_network(quick_infer(town.image, town.folder / "clean.gpkg").path)


@pytest.fixture
def trace(tmp_path):
    def run(*images, **options):
        run.result = quick_infer(images, tmp_path / "out.gpkg", overwrite=True, **options)
        return read_network(run.result.path)

    return run


@pytest.fixture
def server():
    with Server() as running:
        yield running
