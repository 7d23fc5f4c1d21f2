import json
import os
import time

import numpy as np
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.kinds import KINDS
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.prune import prune
from sidewalkmapper.network.roads import off_motorways, road_graph, under_viaducts, weighed_by_roads
from tests.support.server import Reply, overpass_reply
from tests.support.town import CRS, assert_same, lines, table, write_shapes

EAST_WEST, NORTH_SOUTH = [(-99, 0), (99, 0)], [(0, -99), (0, 99)]


def roads(*paths, **tags):
    return road_graph(table(*paths, **tags))


@pytest.mark.parametrize(
    ("tags", "survives"),
    [
        ({"highway": ["motorway_link", "primary"]}, False),
        ({"highway": ["motorway", "primary"], "bridge": [None, "yes"]}, True),
        ({"highway": ["motorway", "primary"], "tunnel": ["yes", None]}, True),
        ({"highway": ['["primary", "trunk"]', "primary"]}, True),
    ],
)
def test_a_path_crosses_a_motorway_only_on_a_bridge_or_over_a_tunnel(tags, survives):
    path = lines([(7, -40), (7, 40)]).densified(2)
    assert (
        off_motorways(path, roads(EAST_WEST, NORTH_SOUTH, **tags)).length_m == pytest.approx(80)
    ) == survives


def test_a_faint_line_stays_beside_a_road_and_a_surer_one_goes_from_its_middle():
    beside, middle, far = ([(-60, y), (60, y)] for y in (7, 0.5, 50))
    lines_seen = lines(
        beside,
        middle,
        far,
        confidence=np.array([0.35, 0.7, 0.35]),
        sidewalk=1.0,
        crossing=0.0,
        footway=0.0,
    )

    def kept(streets):
        graph = prune(weighed_by_roads(lines_seen, streets), lambda xy: np.ones(len(xy), bool))[0]
        return set(graph.xy[:, 1])

    assert kept(roads(EAST_WEST)) == {7}
    assert kept(roads(NORTH_SOUTH)) == kept(Graph.empty()) == {0.5}
    assert 7 not in kept(roads(EAST_WEST, highway=["motorway"]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_road_vouches_only_for_its_sidewalks(kind):
    chances = {name: float(name == kind) for name in KINDS}
    faint = lines([(-9, 7), (9, 7)], confidence=1 / 3, **chances)
    weighed = weighed_by_roads(faint, roads(EAST_WEST))["confidence"]
    assert weighed == pytest.approx(1 / 2 if kind == "sidewalk" else 1 / 3)


def test_a_path_passes_under_a_motorway_viaduct_but_not_along_it():
    viaduct = roads(EAST_WEST, highway=["motorway"], bridge=["yes"])
    paths = lines([(7, -40), (7, 40)], [(-60, 3), (60, 3)])
    assert off_motorways(paths, viaduct).length_m == pytest.approx(80)


@pytest.mark.parametrize(
    "under", [[[(7, -40), (7, 6), (7, 40)]], [[(7, -40), (7, -14)], [(7, 12), (7, 40)]]]
)
def test_a_sidewalk_carries_on_under_a_viaduct_and_is_not_joined_to_the_one_on_top(under):
    paths = lines([(-120, 6), (7, 6), (120, 6)], *under)
    network = identify(Network.of(under_viaducts(paths, roads(EAST_WEST, bridge=["yes"])), CRS))
    assert network.edges.groupby("component").length_m.sum().tolist() == pytest.approx(
        [240, 80], abs=0.1
    )
    assert network.edges.length_m[network.edges.bridge == "yes"].sum() == pytest.approx(182, abs=4)


def test_roads_from_a_file_or_from_overpass_keep_paths_off_a_motorway(
    town, clean, trace, server, tmp_path, monkeypatch, cache
):
    ends = [town.lonlat(-20, 80), town.lonlat(180, 80)]
    motorway = shapely.LineString(town.grid.to_world(np.array([[-20, 80], [180, 80]])))
    assert clean.clipped(motorway.buffer(5)).length_m > 0
    from_file = trace(
        town.image, roads=write_shapes(tmp_path / "roads.gpkg", [motorway], highway=["motorway"])
    )
    assert from_file.clipped(motorway.buffer(5)).length_m == 0
    assert_same(from_file, clean.clipped(town.grid.box - motorway.buffer(7)))

    monkeypatch.setenv("SIDEWALKMAPPER_OVERPASS_URL", server.url)
    monkeypatch.setattr("sidewalkmapper.osm.OVERPASS_PAUSE_S", 0)
    as_json = {"Content-Type": "application/json"}
    gave_up = json.dumps({"elements": [], "remark": "runtime error: Query timed out"}).encode()
    for reply, message in (
        (Reply(status=504), "504"),
        (Reply(gave_up, headers=as_json), "gave up"),
    ):
        server.answer = lambda request, reply=reply: reply
        with pytest.raises(SidewalkMapperError, match=message):
            trace(town.image, roads="osm")
    server.requests.clear()
    server.answer = lambda request: overpass_reply([(ends, {"highway": "motorway"})])
    for _ in range(2):
        assert trace(town.image, roads="osm").length_m == pytest.approx(
            from_file.length_m, rel=0.01
        )
    assert len(server.requests) == 1
    assert "ODbL" in trace.result.attribution
    for answer in cache.rglob("*.json"):
        os.utime(answer, (time.time() - 8 * 86_400,) * 2)
    trace(town.image, roads="osm")
    assert len(server.requests) == 2


def test_roads_somewhere_else_are_an_error(town, trace, tmp_path):
    path = write_shapes(tmp_path / "roads.gpkg", [shapely.LineString([(5e5, 4e6), (5e5, 4.1e6)])])
    with pytest.raises(SidewalkMapperError, match="No road"):
        trace(town.image, roads=path)
