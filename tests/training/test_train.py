import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from safetensors.torch import load_file

from sidewalkmapper import SidewalkMapperError, infer, train
from sidewalkmapper.policy.actions import ActionSpace
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.encoder import Logits
from sidewalkmapper.policy.looks import Chances
from sidewalkmapper.training.data import pack_scenes, real_scenes
from sidewalkmapper.training.map_lesson import MapLesson
from sidewalkmapper.training.map_loss import map_loss
from sidewalkmapper.training.recipe import PRESETS
from tests.support.town import Town, command, run_cli, write_shapes

TINY = """
pretrained = false
policy = {backbone = "convnext_atto", partner = ""}
data = {synthetic_scenes = 0, seeded_val_scenes = 1}
rollout = {max_steps = 40, seed_heat = 0.01}
maps = {epochs = 2, steps = 2, scenes = 2, scene_m = 40, average_with_epoch = 1}
pre = {epochs = 2, steps = 3, scenes = 2, scene_m = 40, states = 32}
grpo = {epochs = 2, steps = 2, scenes = 2, scene_m = 40, group = 3}
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("sites")
    for seed, split in enumerate(("train", "val")):
        (root / split / "a").mkdir(parents=True)
        town = Town(root / split / "a", seed)
    # Every epoch ends by tracing the whole validation site.
    middle = town.grid.box.buffer(-32, join_style="mitre")
    write_shapes(root / "val/a/truth.gpkg", [middle], layer="area")
    (root / "test" / "a").mkdir(parents=True)
    (root / "test" / "a" / "image.tif").write_text("Training must never open this.")
    return root


@pytest.fixture
def config(tmp_path):
    def write(text=TINY):
        (tmp_path / "config.toml").write_text(text)
        return tmp_path / "config.toml"

    return write


@pytest.fixture(scope="module")
def whole(dataset, tmp_path_factory):
    """A run that nothing stopped."""
    folder = tmp_path_factory.mktemp("whole")
    (folder / "config.toml").write_text(TINY)
    return train(dataset, folder / "run", config=folder / "config.toml")


def same_weights(one, other):
    one, other = load_file(one), load_file(other)
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def test_a_run_stopped_after_every_step_ends_as_an_unbroken_one(dataset, whole, config, tmp_path):
    out = whole.model.parent
    assert [entry["stage"] for entry in whole.history] == [
        "maps",
        "maps",
        "pre",
        "pre",
        "local",
        "local",
    ]
    assert json.loads((out / "log.jsonl").read_text().splitlines()[-1]) == whole.history[-1]
    assert (out / "curves.png").exists()
    runs = 1
    while not train(
        dataset, tmp_path / "broken", config=config(), resume=True, max_minutes=0
    ).finished:
        runs += 1
    assert runs > 12
    for name in ("last", "best"):
        assert same_weights(out / f"{name}.safetensors", tmp_path / f"broken/{name}.safetensors")
    with pytest.raises(SidewalkMapperError, match="--resume"):
        train(dataset, out, config=config())
    with pytest.raises(SidewalkMapperError, match="other settings"):
        train(dataset, out, config=config(), resume=True, seed=5)


def test_another_seed_gives_other_weights(dataset, config, tmp_path):
    for seed in (0, 1):
        train(dataset, tmp_path / str(seed), config=config(), seed=seed, max_minutes=0)
    assert not same_weights(tmp_path / "0/last.safetensors", tmp_path / "1/last.safetensors")


def test_the_encoder_ends_halfway_between_an_early_epoch_and_the_last(dataset, config, tmp_path):
    text = TINY.replace("pre = {epochs = 2", "pre = {epochs = 0")
    train(dataset, tmp_path / "mean", config=config(text), stage="pre")
    train(
        dataset,
        tmp_path / "late",
        config=config(text.replace("with_epoch = 1", "with_epoch = 0")),
        stage="pre",
    )
    mean, late = (load_file(tmp_path / name / "last.safetensors") for name in ("mean", "late"))
    early, late = mean["reference.encoder.out.weight"], late["policy.encoder.out.weight"]
    assert not torch.allclose(early, late)
    assert torch.allclose(mean["policy.encoder.out.weight"], (early + late) / 2, atol=1e-7)


def test_a_partner_learns_its_maps_and_is_then_frozen(dataset, config, tmp_path):
    text = TINY.replace('partner = ""', 'partner = "convnext_atto"')
    for epochs in (1, 2):
        settings = config(text.replace("maps = {epochs = 2", f"maps = {{epochs = {epochs}"))
        train(dataset, tmp_path / str(epochs), config=settings, stage="pre")
    short, maps, walked = (
        load_file(tmp_path / f"{name}.safetensors")["policy.partner.out.weight"]
        for name in ("1/maps", "2/maps", "2/pre")
    )
    assert not torch.equal(short, maps)
    assert torch.equal(maps, walked)


def test_a_named_backbone_comes_with_no_partner(dataset, config, tmp_path):
    text = TINY.replace('policy = {backbone = "convnext_atto", partner = ""}', "")
    train(dataset, tmp_path / "run", config=config(text), backbone="convnext_femto", max_minutes=0)
    policy = load_checkpoint(tmp_path / "run/last.safetensors").policy
    assert (policy.config.backbone, policy.partner) == ("convnext_femto", None)


def test_a_run_that_is_stopped_says_what_it_has_left(dataset, config, tmp_path):
    done = run_cli(
        "train",
        "--data",
        dataset,
        "--config",
        config(),
        "--out",
        tmp_path / "run",
        "--max-minutes",
        0,
    )
    assert "maps: 1/4" in done.stderr
    assert "Steps left: 3 of maps, then 6 of pre, then 4 of local." in done.stdout
    assert "--resume" in done.stdout


def test_a_pupil_is_drawn_to_its_teachers_maps_and_unknown_labels_teach_nothing(town):
    scene = town.scene.part(0, 0, 256, 256)

    def gradients(scene, taught=None):
        sizes = (128, 128), (6, 64, 64), (3, 64, 64), (3, 64, 64)
        maps = Logits(*(torch.zeros(1, *size, requires_grad=True) for size in sizes))
        map_loss(
            maps,
            MapLesson.of([scene], np.random.default_rng(0)),
            taught and Chances(*((one.detach() + taught).sigmoid() for one in maps[:4])),
        ).backward()
        return maps.heat.grad, maps.measures.grad

    assert gradients(scene, 9)[0].mean() < 0 < gradients(scene)[0].mean()
    wide = replace(scene, paths=scene.paths.having(marked=1.0, width_m=3.0))
    assert (gradients(wide)[1][0, :2].sum(dim=(1, 2)) < 0).all()
    unknown = replace(scene, paths=scene.paths.having(marked=np.nan, width_m=np.nan))
    assert not gradients(unknown)[1].any()


def test_resume_after_a_kill(dataset, whole, config, tmp_path):
    words = ["train", "--data", dataset, "--config", config(), "--out", tmp_path / "killed"]
    run = subprocess.Popen(command(*words))
    while run.poll() is None and not (tmp_path / "killed/last.safetensors").exists():
        time.sleep(0.02)
    run.kill()
    assert run.wait() == -signal.SIGKILL
    train(dataset, tmp_path / "killed", config=config(), resume=True)
    assert same_weights(
        whole.model.parent / "last.safetensors", tmp_path / "killed/last.safetensors"
    )


def test_two_processes_under_torchrun_on_synthetic_scenes(config, tmp_path, server):
    port = server.url.rpartition(":")[2]
    server.__exit__()
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    settings = config(TINY.replace("synthetic_scenes = 0", "synthetic_scenes = 1"))
    done = subprocess.run(
        [*launcher, *command("train", "--config", settings, "--out", tmp_path / "two")[1:]],
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("synthetic scenes only") == 1
    assert (
        load_checkpoint(tmp_path / "two/last.safetensors").notes["progress"]["history"][-1]["stage"]
        == "local"
    )


def test_grpo_raises_the_reward(dataset, config, tmp_path):
    """From the shipped encoder, with a head that has been made to act almost at random."""
    from sidewalkmapper.policy.checkpoint import save_checkpoint

    policy = load_checkpoint("fast").policy
    with torch.no_grad():
        for layer in (policy.move, policy.stop[-1]):
            layer.weight *= 0.2
    save_checkpoint(tmp_path / "vague.safetensors", policy)
    text = "data = {synthetic_scenes = 0, augment = false}\nrollout.max_steps = 40\n"
    text += "grpo = {epochs = 4, steps = 9, scenes = 3, learning_rate = 2e-3, kl = 0.0}"
    history = train(
        dataset,
        tmp_path / "run",
        config=config(text),
        stage="local",
        start_from=tmp_path / "vague.safetensors",
    ).history
    assert history[-1]["reward"] > history[0]["reward"] * 1.1


@pytest.mark.hub
@pytest.mark.parametrize(
    "backbone",
    [
        "resnet18.a1_in1k",
        "vit_small_patch16_224.augreg_in21k_ft_in1k",
        "swin_tiny_patch4_window7_224.ms_in1k",
    ],
)
def test_the_papers_backbones_train_save_load_and_trace(dataset, town, config, tmp_path, backbone):
    text = "data.seeded_val_scenes = 1\nrollout.max_steps = 3\n"
    text += "pre = {epochs = 1, steps = 2, states = 2}\n"
    text += "grpo = {epochs = 1, steps = 1, scenes = 1, group = 2}"
    result = train(
        dataset, tmp_path / "run", preset="paper", config=config(text), backbone=backbone
    )
    policy = load_checkpoint(result.model).policy
    first = policy.backbone.get_submodule(policy.backbone.pretrained_cfg["first_conv"])
    assert 0 < first.weight[:, 3].abs().max() < 0.01 < first.weight[:, :3].abs().max()
    corner = town.save(tmp_path / "corner.tif", town.bands[:, 200:280, 200:280])
    assert infer(corner, tmp_path / "out.gpkg", model=result.model).path.exists()
    for file in (tmp_path / "run").glob("*.safetensors"):
        file.unlink()


def test_the_papers_policy_learns_where_the_paths_lie_on_a_cpu(dataset, config, tmp_path):
    text = "pretrained = false\ndata = {synthetic_scenes = 0, seeded_val_scenes = 1}\n"
    text += "rollout.max_steps = 10\npre = {epochs = 2, steps = 5, scenes = 3, states = 24}\n"
    text += "grpo = {steps = 1, scenes = 1}"
    result = train(dataset, tmp_path / "run", preset="paper-cpu", config=config(text))
    first, second, local = result.history
    assert second["loss"] < first["loss"]
    assert local["stage"] == "local"
    policy = load_checkpoint(result.model).policy
    assert policy.actions == ActionSpace(36, 10, 20)
    assert policy.backbone.bn1.running_mean.any()
    assert policy.paths[0].bias.std() > 0


def test_packed_scenes_train_with_no_gdal(dataset, config, tmp_path):
    pack_scenes(dataset, tmp_path / "packed")
    assert np.array_equal(
        real_scenes(tmp_path / "packed", 0.3125)[0][0].rgb, real_scenes(dataset, 0.3125)[0][0].rgb
    )
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'pyogrio', 'geopandas', "
        "'pyproj']));"
        "import sidewalkmapper; assert sidewalkmapper.train(*sys.argv[1:3], "
        "config=sys.argv[3]).finished"
    )
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "packed", tmp_path / "run", config()], check=True
    )


def test_one_site_is_split_by_area(town):
    (train_part,), (val_part,) = real_scenes(town.folder, 0.25)
    assert np.array_equal(np.hstack([train_part.rgb, val_part.rgb]), town.scene.rgb)
    assert train_part.paths.length_m + val_part.paths.length_m == pytest.approx(
        town.truth.length_m, rel=1e-3
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pre]\nlerning_rate = 1", "pre.lerning_rate is not a setting; use learning_rate"),
        ("policy.directions = 0", "policy.directions = 0 is not allowed"),
        ("policy.backbone = 'resnet19'", "no backbone"),
        ("policy.backbone = 'vit_small_patch16_224'", "--preset paper"),
        ("policy.backbone = 'swin_tiny_patch4_window7_224'", "--preset paper"),
        ("[pre", "is not TOML"),
        ("stages = ['local']", "--from"),
    ],
)
def test_bad_settings_stop_before_any_training(dataset, config, tmp_path, text, message):
    with pytest.raises(SidewalkMapperError, match=message):
        train(dataset, tmp_path / "run", config=config(text))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (None, "has no labels"),
        ([], "no labelled paths"),
        ([shapely.LineString([(5e5, 4e6), (5e5, 4.1e6)])], "off its imagery"),
    ],
)
def test_bad_labels_stop_before_any_training(town, config, tmp_path, shapes, message):
    (tmp_path / "site").mkdir()
    town.save(tmp_path / "site/image.tif")
    if shapes is not None:
        write_shapes(tmp_path / "site/truth.gpkg", shapes, layer="paths")
    with pytest.raises(SidewalkMapperError, match=message):
        train(tmp_path / "site", tmp_path / "run", config=config())
    assert not (tmp_path / "run").exists()


def test_the_paper_preset_has_the_published_values():
    recipe = PRESETS["paper"]
    policy, pre, grpo = recipe.policy, recipe.pre, recipe.grpo
    assert (policy.directions, policy.distances, policy.reach_m, policy.crop_m, policy.crop_px) == (
        36,
        10,
        20,
        50,
        256,
    )
    assert (
        pre.epochs,
        pre.states,
        pre.learning_rate,
        pre.weight_decay,
        pre.noise_m,
        pre.gradient_clip,
    ) == (50, 16, 1e-4, 1e-4, 2, 1)
    assert (grpo.epochs, grpo.scenes, grpo.group, grpo.learning_rate, grpo.shaping, grpo.kl) == (
        15,
        8,
        4,
        3e-5,
        0.1,
        0.05,
    )
