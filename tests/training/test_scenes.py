import numpy as np
import pytest

from sidewalkmapper.datasets.scene import Scene, labels
from sidewalkmapper.training.crops import CropSampler
from sidewalkmapper.training.validation import small_scenes
from tests.support.town import lines


def scene_of(paths, valid):
    return Scene("", np.zeros((*valid.shape, 3), np.uint8), valid, 0.25, labels(paths))


@pytest.mark.parametrize("seed", range(5))
def test_a_path_is_as_wide_as_its_scaled_crop_shows_it(seed):
    square = lines([(45, 45), (55, 45), (55, 55), (45, 55), (45, 45)], width_m=2.0)
    sampler = CropSampler([scene_of(square, np.ones((400, 400), bool))], 0, augment=True)
    paths = sampler.draw(400, np.random.default_rng(seed)).paths
    assert paths["width_m"] == pytest.approx(2 * paths.length_m / 40, rel=0.01)


def test_a_seeded_scene_has_only_the_chip_that_its_walker_is_on():
    valid = np.ones((240, 500), bool)
    valid[:, 240:260] = False
    sheet = scene_of(lines([(1, 30), (59, 30)], [(66, 30), (124, 30)]), valid)
    found = list(small_scenes([sheet], 12))
    assert len(found) == 12
    for scene in found:
        assert scene.paths.component.max() == 0
        assert scene.valid.sum() <= 240 * 240
        assert scene.paths.length_m > 48
