import json
import time

import numpy as np
import pytest
import shapely
from pyproj import Geod, Transformer

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.cli.main import join_boxes
from sidewalkmapper.geo.where import Where, parse_box
from sidewalkmapper.imagery.catalogue import covered_share
from sidewalkmapper.osm import highways_around
from tests.support.server import Reply, overpass_reply
from tests.support.town import (
    CRS,
    assert_same,
    f1,
    north_up,
    quick_infer,
    read_network,
    write_shapes,
)

BOX = (-71.0724, 42.3518, -71.0667, 42.3561)


@pytest.mark.parametrize(
    "words",
    [
        ["-71.0724,42.3518,-71.0667,42.3561"],
        ["-71.0724 42.3518 -71.0667 42.3561"],
        ["-71.0724", "42.3518", "-71.0667", "42.3561"],
        ["-71.0724,", "42.3518,", "-71.0667,", "42.3561"],
        ["[-71.0724,", "42.3518,", "-71.0667,", "42.3561]"],
        ["(-71.0724, 42.3518, -71.0667, 42.3561)"],
        ["-71.0724,-71.0667,42.3518,42.3561", "[EPSG:4326]"],
    ],
)
def test_every_way_to_type_a_box(words):
    joined = join_boxes(["infer", "--bbox", *words, "2023.tif", "--out", "a.gpkg"])
    assert joined[2:] == ["2023.tif", "--out", "a.gpkg"]
    assert parse_box(joined[1].removeprefix("--bbox="), "--bbox")[0] == BOX


@pytest.mark.parametrize("order", [(1, 0, 3, 2), (0, 2, 1, 3), (0, 3, 2, 1)])
def test_a_misordered_box_is_refused_with_the_corrected_one(town, trace, order):
    with pytest.raises(
        SidewalkMapperError, match=r"use --bbox -71\.0724,42\.3518,-71\.0667,42\.3561"
    ):
        Where([BOX[at] for at in order]).polygon_lonlat(covered_share)
    for imagery in ({"source": "http://127.0.0.1:9/{z}/{x}/{y}"}, {"source": str(town.image)}):
        with pytest.raises(SidewalkMapperError, match=r"use --bbox -71\.07\d+,42\.35"):
            trace(bbox=[town.bbox[at] for at in order], **imagery)


@pytest.mark.parametrize(
    ("bbox", "message"),
    [
        ("329500,4691140,329660,4691300", "--bbox-crs"),
        ("-71.07,42.35,-71.07,42.36", "no area"),
        ("2.34,48.85,2.35,48.86", r"\(2\.34,48\.85,2\.35,48\.86\) is off the imagery \(-71\.07"),
        ("-71,07 42,35 -71,06 42,36", "four numbers"),
        ("nan,1,2,3", "four numbers"),
    ],
)
def test_bad_boxes(town, trace, bbox, message):
    with pytest.raises(SidewalkMapperError, match=message):
        trace(town.image, bbox=bbox)


def test_a_box_in_another_crs_crops(town, clean, trace):
    west, south, east, north = town.grid.box.buffer(-30).bounds
    expected = clean.clipped(shapely.box(west, south, east, north))
    assert f1(trace(town.image, bbox=(west, south, east, north), bbox_crs=CRS), expected) > 0.97
    (x1, x2), (y1, y2) = Transformer.from_crs(CRS, 2249, always_xy=True).transform(
        [west, east], [south, north]
    )
    assert_same(trace(town.image, bbox=f"{x1},{x2},{y1},{y2} [EPSG:2249]"), expected)


def test_a_box_partly_off_the_image_gives_the_overlap_and_a_note(town, clean, trace):
    box = shapely.affinity.translate(town.grid.box, 80)
    assert_same(trace(town.image, bbox=box.bounds, bbox_crs=CRS), clean.clipped(box))
    assert "50% of the area is off the imagery" in trace.result.notes[0]


@pytest.mark.parametrize(
    ("lon", "lat", "zone"), [(-72.0005, 42.3, 32619), (151.2, -33.9, 32756), (19, 70, 32634)]
)
def test_lengths_and_places_are_right_anywhere(town, tmp_path, lon, lat, zone):
    local = f"+proj=tmerc +lat_0={lat} +lon_0={lon} +datum=WGS84"
    path = town.save(tmp_path / "in.tif", crs=local, transform=north_up(0, 0))
    result = quick_infer(path, tmp_path / "out.gpkg")
    truth = town.scene.paths.moved(town.scene.paths.xy * [1, -1])
    assert_same(read_network(result.path, local), truth)
    ends = read_network(result.path, "EPSG:4326").ends.reshape(-1, 4)
    assert sum(result.km.values()) * 1000 == pytest.approx(
        Geod(ellps="WGS84").inv(*ends.T)[2].sum(), rel=1e-3
    )
    assert np.allclose(
        read_network(result.path, None).xy, read_network(result.path, f"EPSG:{zone}").xy
    )


@pytest.mark.parametrize("name", ["area.geojson", "area.gpkg", "area.shp"])
def test_only_the_inside_of_an_area_is_traced(town, clean, trace, tmp_path, name):
    at = lambda x, y, r: shapely.Point(town.grid.west + x, town.grid.north - y).buffer(r)  # noqa: E731
    area = shapely.MultiPolygon([at(60, 60, 55) - at(60, 60, 20), at(130, 130, 25)])
    network = trace(town.image, area=write_shapes(tmp_path / name, [area], to_crs=4326))
    assert network.clipped(area.buffer(0.05)).length_m == pytest.approx(network.length_m)
    assert_same(network, clean.clipped(area))


def test_two_ways_to_say_where_are_refused(town, trace):
    with pytest.raises(SidewalkMapperError, match="only one of"):
        trace(town.image, bbox=town.bbox, place="Boston")


def as_json(value):
    return Reply(json.dumps(value).encode(), headers={"Content-Type": "application/json"})


@pytest.fixture
def nominatim(server, monkeypatch):
    monkeypatch.setenv("SIDEWALKMAPPER_NOMINATIM_URL", server.url)
    return server


def test_a_place_is_looked_up_once(town, clean, trace, nominatim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    west, south, east, north = town.bbox
    outline = shapely.box(west, south, (west + east) / 2, north)
    found = {
        "geojson": outline.__geo_interface__,
        "boundingbox": [south, north, west, east],
        "importance": 1,
        "lat": north,
        "lon": west,
    }
    nominatim.answer = lambda request: as_json([found])
    for _ in range(2):
        network = trace(town.image, place="Old Town & Co")
    assert 0.3 < network.length_m / clean.length_m < 0.7
    assert [request.query["q"] for request in nominatim.requests] == ["Old Town & Co"]
    assert nominatim.requests[0].headers["user-agent"].startswith("sidewalkmapper/")
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("reply", "message", "asked"), [(as_json([]), "no boundary", 1), (Reply(status=429), "429", 3)]
)
def test_a_failed_look_up_ends(town, trace, nominatim, reply, message, asked):
    nominatim.answer = lambda request: reply
    with pytest.raises(SidewalkMapperError, match=message):
        trace(town.image, place="Nowhere")
    assert len(nominatim.requests) == asked


@pytest.mark.parametrize(
    ("reply", "pause_s"),
    [
        (Reply(status=429), 30),
        (Reply(status=504), 30),
        (Reply(status=429, headers={"Retry-After": 45}), 45),
        (as_json({"elements": [], "remark": "runtime error: Query timed out"}), 30),
    ],
)
def test_overpass_is_left_alone_after_a_refusal(server, town, monkeypatch, reply, pause_s):
    monkeypatch.setenv("SIDEWALKMAPPER_OVERPASS_URL", server.url)
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    street = overpass_reply([([town.lonlat(9, 9), town.lonlat(99, 99)], {"highway": "primary"})])
    server.answer = lambda request: street if len(server.requests) > 1 else reply
    assert len(highways_around(shapely.box(*town.bbox))) == 1
    assert (sum(pauses), len(server.requests)) == (pause_s, 2)
