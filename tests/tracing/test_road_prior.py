import json

import numpy as np
import pandas
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK
from sidewalkmapper.network.roads import road_graph
from sidewalkmapper.tracing.road_prior import bridge_gaps, kind_odds, off_motorways
from tests.support.server import Reply, overpass_reply
from tests.support.town import assert_same, lines, write_shapes

EAST_WEST, NORTH_SOUTH = [(-99, 0), (99, 0)], [(0, -99), (0, 99)]


def roads(*paths, **tags):
    return road_graph(
        np.array([shapely.LineString(path) for path in paths]),
        pandas.DataFrame(tags, range(len(paths))),
    )


@pytest.mark.parametrize(
    ("tags", "survives"),
    [
        ({"highway": ["motorway_link", "primary"]}, False),
        ({"highway": ["motorway", "primary"], "bridge": [None, "yes"]}, True),
        ({"highway": ["motorway", "primary"], "tunnel": ["yes", None]}, True),
        ({"highway": [["primary", "trunk"], "primary"]}, True),
    ],
)
def test_a_path_crosses_a_motorway_only_on_a_bridge_or_over_a_tunnel(tags, survives):
    path = lines([(7, -40), (7, 40)]).densified(2)
    assert (
        off_motorways(path, roads(EAST_WEST, NORTH_SOUTH, **tags)).length_m == pytest.approx(80)
    ) == survives


@pytest.mark.parametrize(
    ("street", "hole_m", "added_m"),
    [(EAST_WEST, 0, 20), (EAST_WEST, 3, 0), (NORTH_SOUTH, 0, 0), ([(-99, 60), (99, 60)], 0, 0)],
)
def test_a_gap_is_bridged_only_beside_a_street_and_on_imagery(street, hole_m, added_m):
    broken = lines([(-50, 7), (-10, 7)], [(10, 7), (50, 7)]).densified(2)
    tips = np.flatnonzero(broken.degree == 1)
    bridged = bridge_gaps(broken, tips, roads(street), lambda xy: np.abs(xy[:, 0]) < hole_m)
    assert bridged.length_m == pytest.approx(80 + added_m)


def test_kinds_are_weighed_by_the_nearest_street():
    odds = kind_odds(
        lines([(0, 6), (2, 6)], [(9, -1), (9, 1)], [(0, 50), (2, 50)]), roads(EAST_WEST)
    )
    assert odds.argmax(axis=1).tolist() == [SIDEWALK, CROSSING, FOOTWAY]


def test_roads_from_a_file_or_from_overpass_keep_paths_off_a_motorway(
    town, clean, trace, server, tmp_path, monkeypatch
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


def test_roads_somewhere_else_are_an_error(town, trace, tmp_path):
    path = write_shapes(tmp_path / "roads.gpkg", [shapely.LineString([(5e5, 4e6), (5e5, 4.1e6)])])
    with pytest.raises(SidewalkMapperError, match="No road"):
        trace(town.image, roads=path)
