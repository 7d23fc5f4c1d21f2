import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from sidewalkmapper.network import tidy
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import attach, close_gaps, join_loose_ends, node_crossings
from sidewalkmapper.network.kinds import CROSSING, KINDS, SIDEWALK
from sidewalkmapper.network.network import Network, line_ends
from sidewalkmapper.network.prune import drop_weak_links, label_kinds
from tests.support.town import CRS, lines

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    count = draw(st.integers(2, 14))
    pairs = rng.integers(count, size=(draw(st.integers(0, 16)), 2))
    return Graph.of(
        rng.uniform(0, 60, (count, 2)),
        pairs,
        kind=rng.integers(3, size=len(pairs)),
        confidence=rng.random(len(pairs)),
    ).welded()


def pieces(graph):
    return len(set(graph.component.tolist()))


def never_anchored(xy):
    return np.zeros(len(xy), bool)


@quick
@given(graphs())
def test_densifying_keeps_length_and_pieces(graph):
    dense = graph.densified(1.5)
    assert dense.length_m == pytest.approx(graph.length_m)
    assert pieces(dense) == pieces(graph)
    assert (dense.lengths_m <= 1.5 + 1e-9).all()


@quick
@given(graphs())
def test_edges_hold_each_segment_once_and_end_on_their_nodes(graph):
    network = Network.of(graph, CRS)
    ends, node_xyz = network.junctions
    assert np.array_equal(node_xyz[ends, :2], line_ends(network.lines)[..., :2])
    assert pieces(network.graph) == pieces(graph)
    for kind, name in enumerate(KINDS):
        assert network.edges.length[network.edges.kind == name].sum() == pytest.approx(
            graph.lengths_m @ (graph["kind"] == kind)
        )


@quick
@given(graphs())
def test_simplifying_agrees_with_shapely_and_keeps_the_mean_of_a_column(graph):
    graph = graph.densified(3.0)
    wobble = np.random.default_rng(0).normal(0, 0.2, graph.xy.shape)
    graph = graph.moved(graph.xy + wobble).having(kind=0)
    simple = tidy.simplify(graph, "kind")
    theirs = shapely.simplify(graph.chain_lines(graph.chains()), 0.2, preserve_topology=False)
    assert simple.length_m == pytest.approx(shapely.length(theirs).sum(), rel=1e-3)
    assert simple.lengths_m @ simple["confidence"] == pytest.approx(
        graph.lengths_m @ graph["confidence"], rel=0.01
    )


@quick
@given(graphs())
def test_short_walks_agree_with_scipy(graph):
    for source in range(len(graph.xy)):
        within = np.flatnonzero(dijkstra(graph.ways.matrix(), indices=source) <= 50)
        assert graph.ways.reach(source, 50) == set(within.tolist())


@quick
@given(graphs())
def test_segments_are_found_alike_in_bands(graph):
    wide = graph.moved(graph.xy * 100)
    found = wide.touching(wide.ends, within_m=300).T.tolist()
    assert sorted(found) == sorted(
        shapely.STRtree(wide.lines).query(wide.lines, "dwithin", 300).T.tolist()
    )


@quick
@given(graphs())
def test_clipping_agrees_with_shapely(graph):
    area = shapely.Point(30, 30).buffer(22) - shapely.box(25, 25, 35, 35)
    assert graph.clipped(area).length_m == pytest.approx(
        shapely.length(shapely.intersection(graph.lines, area)).sum()
    )


@quick
@given(graphs())
def test_after_noding_lines_meet_only_at_vertices(graph):
    noded = node_crossings(graph)
    assert noded.length_m == pytest.approx(graph.length_m)
    assert not shapely.STRtree(noded.lines).query(noded.lines, "crosses").size


@quick
@given(graphs())
def test_dropping_doubles_and_spare_links_never_splits_a_network(graph):
    graph = node_crossings(graph)
    assert pieces(tidy.drop_doubles(graph)) <= pieces(graph)
    assert pieces(drop_weak_links(graph, 0.6, 3)) <= pieces(graph)


@quick
@given(graphs())
def test_absorbing_a_shifted_copy_adds_no_line_twice(graph):
    graph = node_crossings(graph)
    added_m = (
        Graph.stack(attach(graph, graph.moved(graph.xy + 0.7), 2)).welded().length_m
        - graph.length_m
    )
    assert -1e-6 < added_m <= 1e-6 + 5 * (graph.degree == 1).sum()


def test_a_doubled_line_loses_its_weaker_side():
    graph = lines(
        [(-9, 0), (0, 0), (30, 0), (39, 0)], [(0, 0), (15, 2), (30, 0)], confidence=[0.9, 0.5]
    )
    assert tidy.drop_doubles(graph).length_m == 48


def test_stubs_go_unless_they_lead_out_of_sight():
    graph = lines(
        [(0, 0), (10, 0), (20, 0), (40, 0)],
        [(10, 0), (10, 3)],
        [(20, 0), (20, -3)],
        [(0, 9), (4, 9)],
    )
    assert tidy.drop_stubs(graph, never_anchored).length_m == 40
    assert tidy.drop_stubs(graph, lambda xy: xy[:, 1] < 0).length_m == 43


def test_a_weak_link_stays_only_if_it_spares_a_detour():
    def ladder(rung_apart_m):
        far = rung_apart_m
        return lines(
            [(0, 0), (0, 10)],
            [(-9, 0), (0, 0), (far, 0), (far, 10), (0, 10), (-9, 10)],
            confidence=[0.2, 0.9],
        )

    assert drop_weak_links(ladder(8), 0.3, 3).length_m == ladder(8).length_m - 10
    assert drop_weak_links(ladder(80), 0.3, 3).length_m == ladder(80).length_m


def test_gaps_close_but_a_line_does_not_join_itself():
    graph = lines([(0, 0), (20, 0)], [(22, 0), (40, 0)]).densified(1)
    closed = close_gaps(graph, np.flatnonzero(graph.degree == 1), 3)
    assert (pieces(closed), closed.length_m) == (1, 40)


def test_a_flicker_of_kind_is_smoothed_and_a_real_change_is_kept():
    graph = lines([(x, 0) for x in range(0, 41, 2)])
    chance = np.tile([0.9, 0.05, 0.05], (20, 1))
    chance[3] = chance[10:16] = [0.3, 0.65, 0.05]
    chance[11:15] = [0.05, 0.9, 0.05]
    assert (
        label_kinds(graph.having(**dict(zip(KINDS, chance.T, strict=True))))["kind"].tolist()
        == [SIDEWALK] * 10 + [CROSSING] * 6 + [SIDEWALK] * 4
    )


def test_labels_that_end_on_a_middle_or_within_ten_centimetres_are_joined():
    graph = lines([(0, 0), (20, 0)], [(7, 0), (7, 9)], [(20.08, 0), (30, 0)], [(12, 0.3), (12, 9)])
    assert (pieces(graph), pieces(join_loose_ends(graph))) == (4, 2)
