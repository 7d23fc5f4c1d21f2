import numpy as np
import pytest

from sidewalkmapper.policy.actions import ActionSpace

PAPER = ActionSpace(36, 10, 20.0)


def test_the_paper_has_361_actions():
    assert PAPER.stop == 360


@pytest.mark.parametrize(
    ("offset", "action", "decoded"),
    [
        ((0.5, 0), 0, (1, 0)),
        ((0, 7.9), 9 * 10 + 3, (0, 7)),
        ((-50, 0), 18 * 10 + 9, (-19, 0)),
        ((10.1, -0.8), 5, (11, 0)),
        ((10.1, -1.0), 35 * 10 + 5, (10.8329, -1.9101)),
    ],
)
def test_coding_by_hand(offset, action, decoded):
    assert PAPER.encode(np.array([offset])) == [action]
    assert PAPER.offsets_m[action] == pytest.approx(decoded, abs=1e-4)


@pytest.mark.parametrize("directions", [18, 36, 72])
def test_every_move_codes_back_to_itself(directions):
    space = ActionSpace(directions, 10, 20.0)
    assert (space.encode(space.offsets_m) == np.arange(space.stop)).all()


def test_blending_recovers_two_modes_more_finely_than_a_bin():
    space, wanted = ActionSpace(36, 10, 10.0), np.array([[8.1, 0.6], [-2.0, 5.2]])
    chance = np.append(np.array([0.7, 0.3]) @ space.spread(wanted), 0)
    offsets, mass = space.best_moves(chance[None], 2, blend=True)
    assert offsets[0] == pytest.approx(wanted, abs=0.15)
    assert mass[0] == pytest.approx([0.7, 0.3], abs=0.01)
