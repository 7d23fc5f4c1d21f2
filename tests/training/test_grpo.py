import math

import numpy as np
import pytest
import shapely
import torch

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.training.grpo import (
    group_advantages,
    nearly_greedy,
    shaped_advantages,
    step_losses,
)
from sidewalkmapper.training.recipe import PRESETS
from sidewalkmapper.training.rewards import Scorer, Truth
from tests.support.town import lines

PAPER = PRESETS["paper"].grpo


def truth_of(paths):
    return Truth(
        Scene("", np.zeros((256, 256, 3), np.uint8), np.ones((256, 256), bool), 0.25, paths), 1.0
    )


def test_group_advantages_by_hand():
    root5 = math.sqrt(5)
    found = group_advantages(np.array([0.2, 0.4, 0.6, 0.8]), PAPER)
    assert found == pytest.approx([-3 / root5, -1 / root5, 1 / root5, 3 / root5], rel=1e-4)


def test_a_tiny_spread_is_not_blown_up():
    assert group_advantages(np.array([0.5, 0.5002]), PAPER) == pytest.approx([-0.1, 0.1], rel=0.01)


def test_advantages_are_clipped():
    assert group_advantages(np.array([0.0] * 49 + [1]), PAPER)[[0, -1]] == pytest.approx(
        [-1 / 7, 5], rel=1e-4
    )


def test_shaping_by_hand_and_its_clip():
    assert shaped_advantages(0.5, np.array([1.0, 0, 1, 0]), PAPER) == pytest.approx(
        [0.6, 0.4, 0.6, 0.4], rel=1e-4
    )
    assert shaped_advantages(1.0, np.array([1.0] * 25 + [0]), PAPER)[[0, -1]] == pytest.approx(
        [1.02, 0.7], rel=1e-4
    )
    assert shaped_advantages(1.0, np.array([0.0]), PAPER) == [1]


def test_loss_and_kl_by_hand():
    policy, reference = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.25, 0.75]]).log()
    loss, kl = step_losses(policy, reference, torch.tensor([1]), torch.tensor([2.0]), 0.05)
    assert kl.item() == pytest.approx(0.5 * math.log(4 / 3), rel=1e-5)
    assert loss.item() == pytest.approx(2 * math.log(2) + 0.05 * 0.143841, rel=1e-5)


@pytest.mark.parametrize(("stop", "taken"), [(0.55, 0), (0.65, 2)])
def test_cold_sampling_walks_as_tracing_does(stop, taken):
    logits = torch.tensor([[0.6 * (1 - stop), 0.4 * (1 - stop), stop]]).log()
    assert nearly_greedy(logits, 0.01, 0.6).softmax(dim=1)[0, taken] > 0.999
    assert torch.equal(nearly_greedy(logits, 1, 0.6), logits)


@pytest.mark.parametrize("share", [0.1, 0.2, 0.5, 0.9])
def test_a_step_beats_stop_only_if_it_raises_the_iou(share):
    scorer = Scorer(truth_of(lines([(2, 30), (62, 30)])))
    scorer.step((2, 30), (32, 30))
    before, stop = scorer.iou(), scorer.break_even()
    off_m = 2 * (1 - share)
    assert (
        (scorer.step((40, 30 + off_m), (55, 30 + off_m)) > stop)
        == (scorer.iou() > before)
        == (share > 0.3)
    )


@pytest.mark.parametrize("seed", range(6))
def test_fast_rewards_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    route = shapely.LineString(rng.uniform(5, 59, (4, 2)))
    steps = shapely.get_coordinates(route.segmentize(8))
    steps += rng.normal(0, 0.8, steps.shape)
    scorer, true, drawn = Scorer(truth_of(lines(route.coords))), route.buffer(1), shapely.Polygon()
    for start, end in zip(steps[:-1].tolist(), steps[1:].tolist(), strict=True):
        added = shapely.LineString([start, end]).buffer(1) - drawn
        drawn |= added
        assert scorer.step(start, end) == pytest.approx(
            (added & true).area / added.area, abs=0.03 + 0.3 / added.area
        )
    assert scorer.iou() == pytest.approx((drawn & true).area / (drawn | true).area, abs=0.01)


def test_on_pathless_ground_drawing_less_scores_more():
    scorer = Scorer(truth_of(lines()))
    assert scorer.iou(20) == pytest.approx(1)
    scorer.step((10, 10), (18.4, 10))
    assert scorer.iou(20) == pytest.approx(0.5, abs=0.02)


def test_a_gap_costs_links():
    truth = truth_of(lines([(2, 30), (62, 30)]))
    assert truth.linked_share(lines([(2, 31), (62, 31)])) == 1
    assert truth.linked_share(lines([(2, 30), (31.9, 30)], [(32.1, 30), (62, 30)])) < 0.4
