import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.policy.base import States
from sidewalkmapper.policy.checkpoint import build_policy, load_checkpoint
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.convnext import ConvNeXt
from sidewalkmapper.policy.devices import choose_device
from sidewalkmapper.policy.fast import View
from sidewalkmapper.policy.model_file import SHIPPED, ModelFile
from sidewalkmapper.policy.shown import as_shown, normalise
from sidewalkmapper.tracing.canvas import DistanceRasters


def states(policy, xy, traced_m=5.0):
    shape = (len(xy), *policy.probes_m.shape[:-1])
    return States(np.zeros(len(xy), int), np.array(xy, float), np.full(shape, traced_m))


@torch.no_grad()
def test_the_canvas_channel_starts_at_zero(town):
    policy = build_policy(PolicyConfig(kind="crop", backbone="resnet18"))
    view = policy.see(town.scene.rgb[None], town.scene.valid[None])
    blank, drawn = (policy.act(view, states(policy, [[80, 80]], metres)) for metres in (5, 0))
    assert blank.shape == (1, 361)
    assert torch.equal(blank, drawn)
    assert not torch.equal(blank, policy.act(view, states(policy, [[40, 80]])))


@torch.no_grad()
def test_the_papers_state_is_the_crop_round_the_walker_and_its_canvas(town):
    policy = build_policy(PolicyConfig(kind="crop", backbone="resnet18", crop_m=64))
    view, seen = policy.see(town.scene.rgb[None], town.scene.valid[None]), []
    policy.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    canvas = DistanceRasters(1, 160, 160)
    canvas.draw(0, (100, 50), (120, 50))
    image, xy = np.zeros(1, int), np.array([[100.0, 50]])
    policy.act(view, States(image, xy, canvas.read(image, xy, policy.probes_m)))
    assert torch.allclose(seen[0][:3], view[0, :, 72:328, 272:528], atol=1e-3)
    rows, columns = seen[0][3].nonzero().T
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (124, 131, 124, 209)


@torch.no_grad()
def test_the_fast_head_turns_with_the_image(town):
    policy = load_checkpoint().policy
    scene = town.scene.at(policy.config.pixel_m)
    view = policy.see(scene.rgb[None], scene.valid[None])
    half_turn = View(*(maps.flip(1, 2) for maps in view[:3]), None)
    upright = policy.act(view, states(policy, [[70.313, 60.171]]))[0, :-1].view(36, 10)
    turned = policy.act(half_turn, states(policy, [[160 - 70.313, 160 - 60.171]]))[0, :-1].view(
        36, 10
    )
    assert torch.allclose(upright, turned.roll(18, 0), atol=1e-2)


def test_the_shipped_weights_are_small_and_have_been_through_grpo():
    files = [ModelFile.find(name) for name in SHIPPED]
    assert sum(file.path.stat().st_size for file in files) < 50e6
    assert {file.notes["head"]["stage"] for file in files} <= {"global", "local"}


@pytest.mark.parametrize("size", ["convnext_atto", "convnext_tiny"])
def test_our_convnext_is_timms(size):
    theirs = timm.create_model(size, features_only=True, out_indices=(0, 1, 2), ls_init_value=0.5)
    ours, image = ConvNeXt(size, 3), torch.rand(2, 3, 224, 256)
    ours.load_state_dict(theirs.state_dict())
    for with_gradients in (True, False):
        with torch.set_grad_enabled(with_gradients):
            for one, other in zip(ours(image), theirs(image), strict=True):
                assert torch.allclose(one, other, atol=1e-3)


@pytest.mark.parametrize(("precision", "within"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_the_kernels_for_tracing_see_what_those_for_training_do(town, precision, within):
    if precision == torch.bfloat16 and not torch.cpu.get_capabilities().get("avx512_bf16"):
        pytest.skip("This processor has no bfloat16.")
    encoder = load_checkpoint("fast").policy.encoder
    image = normalise(torch.tensor(as_shown(town.scene.rgb, town.scene.valid, 0.3125)[None]))
    trained = encoder(image).heat.sigmoid()
    with torch.no_grad(), torch.autocast("cpu", enabled=precision == torch.bfloat16):
        traced = encoder(image).heat.sigmoid()
    assert trained.max() > 0.7
    assert torch.allclose(traced, trained, atol=within)


def test_tracing_with_a_shipped_model_does_not_import_timm(town, tmp_path):
    script = "import sys, sidewalkmapper as s; s.infer(*sys.argv[1:]); print('timm' in sys.modules)"
    words = [sys.executable, "-c", script, town.image, tmp_path / "a.gpkg"]
    assert subprocess.check_output(words, text=True) == "False\n"


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("damage", ["cut", "pickle", "foreign", "no weights"])
def test_a_bad_checkpoint_is_a_clear_error_and_runs_no_code(tmp_path, damage):
    path = tmp_path / "model.safetensors"
    if damage == "cut":
        path.write_bytes(ModelFile.find("default").path.read_bytes()[:-10])
    elif damage == "pickle":
        path.write_bytes(pickle.dumps(Bomb(tmp_path / "ran")))
    else:
        header = {"sidewalkmapper": json.dumps({"format": 1, "policy": {}, "notes": {}})}
        save_file({"a": torch.zeros(1)}, path, None if damage == "foreign" else header)
    with pytest.raises(SidewalkMapperError, match=r"model\.safetensors is cut short"):
        load_checkpoint(path)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_cannot_choose_what_is_downloaded(tmp_path):
    header = {"format": 1, "policy": {"backbone": "hf-hub:someone/model"}, "notes": {}}
    save_file({"a": torch.zeros(1)}, tmp_path / "m", {"sidewalkmapper": json.dumps(header)})
    with pytest.raises(SidewalkMapperError, match="backbone"):
        load_checkpoint(tmp_path / "m")


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_a_missing_device_is_a_clear_error(name):
    with pytest.raises(SidewalkMapperError, match="--device"):
        choose_device(name)


@pytest.mark.parametrize("looks", [2, 8])
def test_turned_looks_agree_with_the_upright_one(town, looks):
    policy, image = (
        load_checkpoint().policy,
        (town.scene.rgb[None, :500, :420], town.scene.valid[None, :500, :420]),
    )
    upright, averaged = policy.see(*image), policy.see(*image, range(looks))
    assert not torch.equal(upright.heat, averaged.heat)
    for one, other in (
        (upright.heat, averaged.heat),
        (upright.cells[..., :6], averaged.cells[..., :6]),
    ):
        assert np.corrcoef(one.flatten(), other.flatten())[0, 1] > 0.95


@pytest.mark.parametrize("blind", ["encoder", "partner"])
def test_a_path_that_only_one_encoder_sees_is_still_a_seed(town, blind):
    policy, scene = load_checkpoint().policy, town.scene.at(0.3125)
    image = scene.rgb[None, :300, :250], scene.valid[None, :300, :250]
    is_path = policy.see(*image).heat > 0.9
    getattr(policy, blind).out.bias.data -= 100
    assert is_path.sum() > 100
    assert 0.6 < policy.see(*image).heat[is_path].mean() < 0.71
