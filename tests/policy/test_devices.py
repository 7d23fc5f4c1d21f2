from types import SimpleNamespace

import pytest
import torch

from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.tracing.workers import threads


@pytest.mark.skipif(
    torch.cuda.is_available() or torch.backends.mps.is_available(), reason="needs no GPU"
)
@pytest.mark.parametrize(("kind", "backend"), [("cuda", torch.cuda), ("mps", torch.backends.mps)])
def test_auto_passes_over_a_gpu_that_is_announced_but_cannot_compute(
    monkeypatch, caplog, kind, backend
):
    monkeypatch.setattr(backend, "is_available", lambda: True)
    assert choose_device("auto") == torch.device("cpu")
    assert f"Not using {kind}" in caplog.text


@pytest.mark.parametrize(("kind", "count"), [("mps", 1), ("cuda", 4), ("cpu", 4)])
def test_apples_gpu_gets_one_thread_whatever_is_asked(kind, count):
    policy = SimpleNamespace(device=torch.device(kind))
    with threads(SimpleNamespace(tracer=SimpleNamespace(policy=policy)), 4) as workers:
        assert workers.count == count
