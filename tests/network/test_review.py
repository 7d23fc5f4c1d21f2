import numpy as np
import pytest
import shapely

from sidewalkmapper.network.graph import CROSSING, Graph
from sidewalkmapper.network.review import places_to_review
from sidewalkmapper.network.spool import Network
from sidewalkmapper.network.table import Edges, Settled
from tests.support.town import lines

AREA = shapely.box(0, 0, 500, 500)
MAIN = [(0, 100), (100, 100), (200, 100), (300, 100), (500, 100)]


def review(*graphs, holes=None):
    network = Network.of(Edges.of(Graph.stack(graphs).welded()))
    return places_to_review(network, AREA, holes or shapely.Polygon())


def test_a_sound_network_has_nothing_to_review():
    spur, to_the_rim = [(100, 100), (100, 108)], [(400, 300), (400, 499)]
    sure = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.8)
    assert review(lines(MAIN, spur, to_the_rim), sure) == []


def test_each_kind_of_fault_is_found_where_it_is_and_ranked():
    near_miss, wide_miss = [(50, 0), (50, 98)], [(400, 0), (400, 88)]
    island = [(100, 300), (200, 300)]
    faint = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.5)
    hole = shapely.box(300, 300, 320, 320)
    places = review(lines(MAIN, near_miss, wide_miss, island), faint, holes=hole)
    assert [(place.issue, place.x, place.y) for place in places] == [
        ("gap", 50, 99),
        ("crossing", 200, 110),
        ("gap", 400, 94),
        ("island", 150, 300),
        ("hole", 310, 310),
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_a_gap_between_two_parts_is_found(step):
    parts = [Settled(Edges.of(lines(path))) for path in (MAIN, [(50, 0), (50, 98)])][::step]
    places = places_to_review(Network(parts), AREA, shapely.Polygon())
    assert np.array([(place.x, place.y) for place in places]).tolist() == [[50, 99]]
