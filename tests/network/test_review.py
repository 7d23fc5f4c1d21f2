import numpy as np
import shapely

from sidewalkmapper.network.conflate import conflate
from sidewalkmapper.network.finish import finish
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import CROSSING, SIDEWALK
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


def test_each_kind_of_fault_is_found_where_it_is():
    near_miss, wide_miss = [(50, 0), (50, 98)], [(400, 0), (400, 88)]
    island = [(100, 300), (200, 300)]
    faint = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.5)
    hole = shapely.box(300, 300, 320, 320)
    assert set(review(lines(MAIN, near_miss, wide_miss, island), faint, holes=[hole])) == {
        ("gap", 50, 99),
        ("crossing", 200, 110),
        ("gap", 400, 94),
        ("island", 150, 300),
        ("hole", 310, 310),
    }


def test_a_faint_link_that_all_trips_use_ranks_above_a_fainter_one_that_few_do():
    def ladder(x):
        rungs = ([(x, y), (x + 40, y)] for y in range(0, 501, 50))
        return lines(*([(at, y) for y in range(0, 501, 50)] for at in (x, x + 40)), *rungs)

    busy, quiet = [(140, 250), (160, 250)], [(200, 100), (230, 100)]
    links = lines(busy, quiet, confidence=[0.45, 0.35])
    assert review(ladder(100), ladder(160), links) == [("faint", 150, 250), ("faint", 215, 100)]


def test_a_long_break_a_bare_corner_a_viaduct_and_a_mid_block_crossing_are_listed():
    assert review(lines([(0, 100), (200, 100)], [(240, 100), (500, 100)])) == [("break", 220, 100)]
    corners = [(0, 93), (93, 93), (93, 0)], [(0, 107), (93, 107), (93, 500)]
    assert review(lines(*corners, kind=SIDEWALK, confidence=0.9)) == [("corner", 93, 100)]
    under = network_of(MAIN, [(50, 0), (50, 88)], bridge=["yes", None])
    assert places(under) == [("viaduct", 50, 88)]
    across = lines([(200, 100), (200, 120)], kind=CROSSING, confidence=0.6)
    assert review(lines(MAIN, [(0, 120), (200, 120), (500, 120)]), across) == [
        ("mid-block", 200, 110)
    ]


def test_what_was_seen_and_not_drawn_stays_listed_until_it_is_drawn():
    unsure = [(100, 200), (140, 200)]
    network = Network.of(lines(MAIN), CRS)
    network = finish(
        network.with_layers(coverage=network.table([AREA])), undrawn=lines(unsure, confidence=0.3)
    )
    assert places(network) == [("undrawn", 120, 200)]
    assert ("undrawn", 120, 200) not in places(network.with_edges(network_of(MAIN, unsure).edges))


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
