"""What a release wrote still opens whole. `released/` holds its outputs for a synthetic town."""

import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
import torch

from sidewalkmapper import convert, infer
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.policy.shown import normalise
from sidewalkmapper.training.data import real_scenes

OLD = Path(__file__).parent / "released/0.2.0"


def layer(path, name):
    return geopandas.read_file(path, layer=name)


def test_a_checkpoint_gives_the_maps_that_it_gave(town, tmp_path):
    encoder = load_checkpoint(OLD / "model.safetensors").policy.encoder
    rgb = torch.arange(64 * 64 * 3).reshape(1, 64, 64, 3) % 256
    maps = encoder(normalise(torch.nn.functional.pad(rgb, (0, 1)))[:, :3])
    assert maps.heat[0, 5, 5:8].tolist() == pytest.approx([-3.0409, -2.9846, -3.0409], abs=1e-4)
    assert maps.kind[0, :, 3, 3].tolist() == pytest.approx([-3.0100, -3.0877, -2.9883], abs=1e-4)
    assert infer(town.image, tmp_path / "a.gpkg", model=OLD / "model.safetensors").edges == 0


def test_a_geopackage_keeps_its_ids_shapes_fields_and_layers(tmp_path):
    old = Path(shutil.copy(OLD / "paths.gpkg", tmp_path))
    new = convert(old, tmp_path / "new.gpkg").path
    for name, changed in {
        "edges": ["kind", "street", "side", "street_id"],
        "nodes": [],
        "streets": ["left_share", "right_share"],
        "nodata": [],
    }.items():
        before, after = (layer(path, name) for path in (old, new))
        if "id" in before:
            before, after = (one.set_index("id").sort_index() for one in (before, after))
        assert after.geom_equals_exact(before, 1e-9).all()
        same = before.columns.drop(["geometry", *changed])
        pandas.testing.assert_frame_equal(after[same], before[same], atol=0.011, check_dtype=False)
    before, after = layer(old, "edges"), layer(new, "edges")
    assert after.kind.tolist() == before.kind.mask(before.source_kind == "steps", "steps").tolist()
    assert (after.street_id.fillna(0) == before.street_id.fillna(0)).mean() > 0.9
    said = [pyogrio.read_info(path, "edges")["layer_metadata"] for path in (old, new)]
    assert said[0].items() <= said[1].items()


def test_a_geopackage_is_a_network_to_add_to(town, tmp_path):
    old = Path(shutil.copy(OLD / "paths.gpkg", tmp_path))
    edges = layer(infer(town.image, tmp_path / "new.gpkg", existing=old).path, "edges")
    assert edges.length[~edges.new].sum() == pytest.approx(layer(old, "edges").length.sum())


@pytest.mark.parametrize(("folder", "path_m"), [("dataset", 270), ("packed", 129.1)])
def test_a_dataset_keeps_its_paths_and_its_pixels(town, folder, path_m):
    scenes = [scene for split in real_scenes(OLD / folder, 0.3125) for scene in split]
    assert sum(scene.paths.length_m for scene in scenes) == pytest.approx(path_m, rel=0.04)
    assert {scene.pixel_m for scene in scenes} == {0.3125}
    assert all(scene.rgb[scene.valid].std() > 10 for scene in scenes)
    assert np.isnan(scenes[0].paths["width_m"]).all()
