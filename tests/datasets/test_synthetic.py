import numpy as np
import pytest
import shapely

from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.network.graph import is_among
from sidewalkmapper.network.kinds import CROSSING, SIDEWALK


@pytest.mark.parametrize("seed", range(12))
def test_any_town_is_repeatable_and_its_crossings_end_on_sidewalks(seed):
    scene = synthetic_scene(seed, 96)
    assert np.array_equal(scene.rgb, synthetic_scene(seed, 96).rgb)
    paths = scene.paths
    crossings = paths.keep(paths["kind"] == CROSSING)
    ends = crossings.xy[crossings.degree == 1]
    ends = ends[shapely.contains_xy(scene.box.buffer(-0.01), *ends.T)]
    assert is_among(ends, paths.keep(paths["kind"] == SIDEWALK).xy).all()
