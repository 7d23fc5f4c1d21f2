import numpy as np
import pytest

from sidewalkmapper.network.kinds import CROSSING, MARKED
from sidewalkmapper.network.prune import prune
from tests.support.town import lines

STREET_M, SIDE_M = 12, 60


def crossing_m(confidence, marked, *, far_side=True, rim_y=99, vouched=None):
    """What is left of a crossing from one sure sidewalk, towards another if there is one."""
    sides = [[(-SIDE_M, y), (0, y), (SIDE_M, y)] for y in (0, STREET_M)[: 1 + far_side]]
    is_crossing = np.array([1.0] + [0.0] * len(sides))
    seen = {} if marked is None else {MARKED: marked}
    graph = lines(
        [(0, 0), (0, STREET_M)], *sides, confidence=np.where(is_crossing, confidence, 0.9),
        crossing=is_crossing, sidewalk=1 - is_crossing, footway=0.0, **seen,
    )  # fmt: skip
    kept, undrawn = prune(graph, lambda xy: xy[:, 1] >= rim_y, vouched)
    assert kept.length_m + undrawn.length_m == pytest.approx(graph.length_m)
    return kept.keep(kept["kind"] == CROSSING).length_m


@pytest.mark.parametrize(
    ("confidence", "marked", "expected_m"),
    [
        (0.38, 1.0, 0),
        (0.42, 1.0, STREET_M),
        (0.42, 0.0, 0),
        (0.5, 0.0, STREET_M),
        (0.42, None, STREET_M),
    ],
)
def test_a_crossing_with_no_paint_must_be_surer(confidence, marked, expected_m):
    assert crossing_m(confidence, marked) == expected_m


def test_a_crossing_that_leads_to_no_path_stays_only_if_sure_seeded_or_cut_off():
    assert crossing_m(0.5, 1.0, far_side=False) == 0
    assert crossing_m(0.6, 1.0, far_side=False) == STREET_M
    assert crossing_m(0.5, 1.0, far_side=False, rim_y=STREET_M) == STREET_M
    assert crossing_m(0.5, 1.0, far_side=False, vouched=np.array([[0, 6.0]])) == STREET_M
