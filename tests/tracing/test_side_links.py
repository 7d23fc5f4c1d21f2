import numpy as np
import pytest
import shapely

from sidewalkmapper.tracing.side_links import with_side_links
from tests.support.town import lines

TWO = [(0, 0), (60, 0)], [(0, 6), (60, 6)]


def linked(drawn, *seen):
    ground = shapely.MultiLineString([*drawn, *seen])

    def heat_at(xy):
        return np.exp(-0.5 * (shapely.distance(ground, shapely.points(xy)) / 0.9) ** 2)

    graph = lines(*drawn).densified(2.0)
    return with_side_links(graph, heat_at).length_m - graph.length_m


def test_lines_are_linked_only_where_a_path_is_seen_between_them():
    assert linked(TWO) == 0
    assert linked(TWO, [(30, 0), (30, 6)]) == pytest.approx(6)
    assert linked(TWO, [(30, 0), (30, 2)]) == 0


def test_a_wide_pavement_gets_one_link_and_no_ladder():
    assert linked(TWO, *([(0, y), (60, y)] for y in range(1, 6))) == pytest.approx(6)


def test_no_link_is_added_beside_one_that_is_drawn():
    halves = [[(x, y), (30, y)] for x in (0, 60) for y in (0, 6)]
    assert linked([*halves, [(30, 0), (30, 6)]], [(35, 0), (35, 6)]) == 0
