import numpy as np
import shapely

from sidewalkmapper.network.conflate import conflate
from sidewalkmapper.network.finish import finish
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING
from sidewalkmapper.network.network import Network
from tests.support.town import CRS, lines, network_of

AREA = shapely.box(0, 0, 500, 500)
MAIN = [(0, 100), (100, 100), (200, 100), (300, 100), (500, 100)]


def places(network, holes=()):
    network = network.with_layers(coverage=network.table([AREA]), nodata=network.table(holes))
    return [
        (one.issue, one.geometry.x, one.geometry.y)
        for one in finish(network).layers["review"].itertuples()
    ]


def review(*graphs, holes=()):
    return places(Network.of(Graph.stack(graphs).welded(), CRS), holes)


def test_a_sound_network_has_nothing_to_review():
    spur, to_the_rim = [(100, 100), (100, 108)], [(400, 300), (400, 499)]
    sure = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.8)
    assert review(lines(MAIN, spur, to_the_rim), sure) == []


def test_each_kind_of_fault_is_found_where_it_is_and_ranked():
    near_miss, wide_miss = [(50, 0), (50, 98)], [(400, 0), (400, 88)]
    island = [(100, 300), (200, 300)]
    faint = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.5)
    hole = shapely.box(300, 300, 320, 320)
    assert review(lines(MAIN, near_miss, wide_miss, island), faint, holes=[hole]) == [
        ("gap", 50, 99),
        ("crossing", 200, 110),
        ("gap", 400, 94),
        ("island", 150, 300),
        ("hole", 310, 310),
    ]


def test_two_dead_ends_that_face_each_other_are_one_place():
    found = review(lines([(0, 100), (200, 100)], [(204, 101), (500, 130)], [(203, 97), (203, 0)]))
    assert [issue for issue, *_ in found] == ["gap"]


def test_a_gap_between_a_new_line_and_a_known_one_is_found():
    network = conflate(lines([(50, 0), (50, 94)]), network_of(MAIN))
    assert places(network) == [("gap", 50, 97)]


def test_an_unchecked_crossing_is_still_listed_once_it_is_a_known_line():
    known = network_of([(200, 0), (200, 20)], kind="crossing", confidence=0.4)
    assert places(conflate(lines(MAIN), known)) == [("crossing", 200, 10)]


def test_a_dead_end_above_a_tunnel_or_below_a_bridge_is_no_gap():
    assert places(network_of(MAIN, [(50, 0), (50, 98)], tunnel=["yes", None])) == []
    aloft = np.column_stack([MAIN, np.full(5, 9)])
    assert places(network_of(aloft, [(50, 0, 0), (50, 98, 0)])) == []
