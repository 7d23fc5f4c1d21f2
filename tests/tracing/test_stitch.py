import numpy as np
import pytest
import shapely

from sidewalkmapper.geo.windows import WINDOW_M as W
from sidewalkmapper.geo.windows import plan_windows
from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.tidy import drop_stubs
from sidewalkmapper.thresholds import OVERLAP_M
from sidewalkmapper.tracing.stitch import stitch
from tests.support.town import CRS, assert_sound, f1, lines, loops

AREA = shapely.box(0, 0, 3 * W, 3 * W)


def stitched(truth, seed):
    """Each window sees the truth a little to one side, as separate walks do."""
    rng, traced = np.random.default_rng(seed), []
    for window in plan_windows(AREA, CRS, 0.25):
        seen = truth.moved(truth.xy + rng.uniform(-0.5, 0.5, 2))
        traced.append((window, seen.clipped(window.core.buffer(OVERLAP_M, join_style="mitre"))))
    return identify(Network.of(drop_stubs(stitch(traced), lambda xy: xy[:, 0] < 0), CRS))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "path",
    [
        [(20, 30), (3 * W - 20, 3 * W - 50)],
        [(20, 20), (3 * W - 20, 3 * W - 20)],
        [(W, 20), (W, 3 * W - 20)],
        [(20, 2 * W + 2), (3 * W - 20, 2 * W + 2)],
        [(20, W - 9), (3 * W - 20, W + 9)],
    ],
    ids=["across", "through corners", "along a seam", "along the overlap's edge", "grazing"],
)
def test_a_path_over_window_borders_has_no_gap_and_no_double(path, seed):
    truth = lines(path)
    network = stitched(truth, seed)
    assert network.edges.groupby("component").length_m.sum().tolist() == pytest.approx(
        [truth.length_m], rel=0.02
    )


@pytest.mark.parametrize("seed", range(16))
def test_a_street_grid_keeps_its_junctions_and_its_blocks(seed):
    rng = np.random.default_rng(seed)
    places = np.mgrid[0:12, 0:12].transpose(1, 2, 0) * 75.0 + 60 + rng.uniform(-22, 22, (12, 12, 2))
    truth = lines(*places, *places.transpose(1, 0, 2))
    network = stitched(truth, seed)
    assert f1(network.graph, truth) > 0.995
    assert (network.edges.component.max(), loops(network)) == (1, 11 * 11)
    assert (network.layers["nodes"].degree > 2).all()
    assert_sound(network)


def test_a_path_down_many_rows_of_windows_is_one_line():
    truth = lines([(100, 10), (140, 30 * W - 10)]).densified(25)
    windows = plan_windows(shapely.box(0, 0, W, 30 * W), CRS, 0.25)
    graph = stitch((one, truth.clipped(one.core.buffer(OVERLAP_M))) for one in windows)
    assert (graph.degree == 1).sum() == 2
    assert graph.length_m == pytest.approx(truth.length_m)
