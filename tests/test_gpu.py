"""Needs no GDAL, so `pytest --noconftest tests/test_gpu.py` runs on a bare GPU machine."""

import pytest
import torch

from sidewalkmapper import train
from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.evaluation.scores import scores, tally
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import load_tracer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA card.")
SHORT = """
pretrained = false
data = {synthetic_scenes = 2, seeded_val_scenes = 1}
rollout = {max_steps = 20, seed_heat = 0.01}
maps = {epochs = 1, steps = 2, scenes = 2}
pre = {epochs = 1, steps = 2, scenes = 2}
grpo = {epochs = 1, steps = 2, scenes = 2}
"""


@pytest.mark.parametrize("settings", [{}, {"looks": 8, "restarts": 2}])
def test_a_gpu_draws_the_same_map(settings):
    tracers = [load_tracer("fast", RolloutSettings(**settings), one) for one in ("auto", "cpu")]
    scene = synthetic_scene(3, 160, tracers[0].pixel_m, plain=True)
    assert tracers[0].policy.device.type == "cuda"
    maps = [tracer.trace(scene.rgb, scene.valid) for tracer in tracers]
    assert scores(tally(*maps, quick=True))["f1"] > 0.97


@pytest.mark.parametrize("preset", ["fast", "paper-cpu"])
def test_every_stage_trains_on_a_gpu(preset, tmp_path):
    (tmp_path / "short.toml").write_text(SHORT)
    run = train(
        None, tmp_path / "run", preset=preset, config=tmp_path / "short.toml", device="cuda"
    )
    assert [entry["stage"] for entry in run.history][-2:] == ["pre", "local"]
    assert all(value.isfinite().all() for value in load_checkpoint(run.model).policy.parameters())
