import datetime
import json
import re
import zipfile
from xml.etree import ElementTree

import geopandas
import networkx
import numpy as np
import osmnx
import pandas
import pyogrio
import pytest
import shapely
from PIL import Image

from sidewalkmapper import SidewalkMapperError, convert, view
from sidewalkmapper.formats.palette import KIND_COLOURS
from sidewalkmapper.geo.windows import WINDOW_M
from tests.support.programs import in_browser, osw_errors
from tests.support.town import (
    AWKWARD,
    CRS,
    north_up,
    quick_infer,
    read_network,
    run_cli,
    write_shapes,
)

ORIGIN = np.array([329_500, 4_691_000])


def drawn(path, *paths, **columns):
    return write_shapes(path, [shapely.LineString(ORIGIN + xy) for xy in paths], **columns)


def edges_of(path):
    return geopandas.read_file(path, layer="edges")


@pytest.fixture
def traced(town, clean):
    return town.folder / "clean.gpkg"


@pytest.fixture
def awkward(tmp_path):
    """Two sidewalks and a crossing, with fields that each format has its own use for."""
    return drawn(
        tmp_path / "city.gpkg",
        [(0, 0), (20, 0), (40, 0)],
        [(0, 12), (20, 12), (40, 12)],
        [(20, 0), (20, 12)],
        kind=["sidewalk", "sidewalk", "crossing"],
        ID=["a", "b", None],
        length=["long", "long", "short"],
        oneway="no",
        width=[1.5, np.nan, np.inf],
        lanes=pandas.array([2, None, 2**53 + 1], "Int64"),
        seen=datetime.datetime(2024, 5, 1),
        **{AWKWARD: AWKWARD + "\x0b"},
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.parquet"])
def test_an_unedited_output_comes_back_the_same(traced, tmp_path, name):
    convert(convert(traced, tmp_path / name).path, tmp_path / "back.gpkg")
    before, after = edges_of(traced), edges_of(tmp_path / "back.gpkg")
    assert after.geom_equals_exact(before, 0.002).all()
    pandas.testing.assert_frame_equal(
        after.drop(columns="geometry"), before.drop(columns="geometry"), atol=0.011
    )
    said = [
        pyogrio.read_info(path, 0)["layer_metadata"] for path in (traced, tmp_path / "back.gpkg")
    ]
    assert said[0] == said[1]


@pytest.mark.parametrize("name", ["a;b.gpkg", "new!/a.gpkg", "a#b?c%20[1].gpkg"])
def test_a_path_is_not_taken_for_a_url(traced, tmp_path, name):
    (tmp_path / "new!").mkdir()
    first = convert(traced, tmp_path / name)
    assert convert(first.path, tmp_path / "new!/b;c.geojson").edges == first.edges
    assert convert(tmp_path / "new!/b;c.geojson", first.path, overwrite=True).edges == first.edges
    assert len([file for file in tmp_path.rglob("*") if file.is_file()]) == 2


@pytest.mark.parametrize("suffix", ["geojson", "parquet", "zip", "osm", "graphml"])
def test_infer_writes_every_format_from_several_parts_some_of_them_empty(town, tmp_path, suffix):
    bands = np.pad(town.bands, ((0, 0), (1500, 0), (0, 0)))
    place = north_up(WINDOW_M * 1030, WINDOW_M * 14660 + 455)
    image = town.save(tmp_path / "in.tif", bands, transform=place, nodata=0)
    line = shapely.LineString(np.add([(0, -425), (160, -475)], (place.c, place.f)))
    known = write_shapes(tmp_path / "known.gpkg", [line], name=[AWKWARD], lanes=[2])
    result = quick_infer(image, tmp_path / f"a.{suffix}", existing=known, roads=known)
    assert result.edges > 20
    if suffix == "zip":
        assert osw_errors(result.path) == []
    elif suffix == "osm":
        assert len(ElementTree.parse(result.path).findall("way")) == result.edges
    elif suffix == "graphml":
        graph = osmnx.load_graphml(result.path)
        assert (len(graph), len(graph.edges)) == (result.nodes, 2 * result.edges)
    else:
        assert read_network(result.path).length_m == pytest.approx(
            sum(result.km.values()) * 1000, rel=1e-4
        )


def test_geoparquet_is_read_by_geopandas(traced, tmp_path):
    table = geopandas.read_parquet(convert(traced, tmp_path / "a.parquet", crs="EPSG:2249").path)
    assert table.crs == "EPSG:2249"
    assert table.to_crs(CRS).geom_equals_exact(edges_of(traced), 0.002).all()


def test_edits_made_without_snapping_are_noded(tmp_path):
    ours = {"id": [1, 1, None, None, 9], "u": 1, "v": 2, "length_m": 0, "component": 1}
    edited = drawn(
        tmp_path / "edited.gpkg",
        [(0, 0), (60, 0)],
        [(10, 20), (10, 0.3)],
        [(30, 20), (30, -20)],
        [(50, 20), (50, -0.3)],
        [(40, 20), (40, -20)],
        kind=["sidewalk", "crossing", None, "footway", "footway"],
        confidence=[0.5, 0.6, None, None, 1],
        bridge=[None, None, None, "no", "yes"],
        **ours,
    )
    done = run_cli("export", edited, "--out", tmp_path / "out.gpkg")
    assert "9 edges and 11 nodes in 2 piece(s)" in done.stdout
    edges = edges_of(tmp_path / "out.gpkg")
    assert edges.id.is_unique
    assert edges.confidence.tolist() == [0.5] * 4 + [0.6] + [1] * 4
    assert edges.length_m.tolist() == [10, 20, 20, 10, 20, 20, 20, 20, 40]
    assert convert(edited, tmp_path / "apart.gpkg", snap=0).components == 3


def test_a_users_fields_keep_their_values_and_types(awkward, tmp_path):
    table = pyogrio.read_arrow(convert(awkward, tmp_path / "out.gpkg").path, "edges")[1]
    first, *_, last = table.to_pylist()
    assert (first["source_ID"], first["width"], first["seen"].year) == ("a", 1.5, 2024)
    assert (last["lanes"], last[AWKWARD]) == (2**53 + 1, AWKWARD + "\x0b")
    text = convert(awkward, tmp_path / "out.geojson").path.read_text("utf-8")
    assert (
        json.loads(text, parse_constant=pytest.fail)["features"][-1]["properties"]["width"] is None
    )


def test_opensidewalks_is_valid_and_crosses_from_kerb_to_kerb(traced, awkward, tmp_path):
    sliver = [(0, 0), (9, 0)], [(9, 0), (9.001, 0)], [(9.001, 0), (9, 9)]
    wiggle = [(x / 2, 30 + x % 2) for x in range(4500)]
    for at, source in enumerate((traced, drawn(tmp_path / "odd.gpkg", *sliver, wiggle), awkward)):
        path = convert(source, tmp_path / f"my edges {at}.zip").path
        assert osw_errors(path) == []
    edges = geopandas.read_file(f"/vsizip/{path}/sidewalks.edges.geojson").fillna({"footway": ""})
    ends = {kind: {*rows["_u_id"], *rows["_v_id"]} for kind, rows in edges.groupby("footway")}
    assert not ends["crossing"] & ends["sidewalk"]
    assert ends[""] - ends["sidewalk"] == ends["crossing"]
    assert edges[edges.footway != "sidewalk"]["length"].tolist() == [1.5, 9, 1.5]


def test_steps_stay_steps_in_a_file_from_osmnx_that_mixes_words_and_lists(tmp_path):
    features = [
        {
            "type": "Feature",
            "properties": {"highway": highway},
            "geometry": {
                "type": "LineString",
                "coordinates": [[-71, 42], [-71.001, 42 + at / 999]],
            },
        }
        for at, highway in enumerate(["path", ["footway", "steps"]])
    ]
    (tmp_path / "in.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    path = convert(tmp_path / "in.geojson", tmp_path / "out.zip").path
    edges = geopandas.read_file(f"/vsizip/{path}/sidewalks.edges.geojson")
    assert (edges.highway.tolist(), edges["ext:highway"][0]) == (["footway", "steps"], "path")


def test_the_validator_can_fail(traced, tmp_path):
    good = zipfile.ZipFile(convert(traced, tmp_path / "good.zip").path)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b'"_u_id": "1"', b'"_u_id": "none"'))
    assert osw_errors(tmp_path / "bad.zip")


@pytest.mark.parametrize("name", ["a.graphml", "a.osm"])
def test_osmnx_loads_it_and_routes_on_it(traced, tmp_path, name):
    path, edges = convert(traced, tmp_path / name).path, edges_of(traced)
    is_osm = name == "a.osm"
    graph = (
        osmnx.graph_from_xml(path, simplify=False, retain_all=True)
        if is_osm
        else osmnx.load_graphml(path)
    )
    ours = networkx.from_pandas_edgelist(edges, "u", "v", "length_m", networkx.MultiGraph)
    start = int(edges[edges.component == 1].u.iloc[0])
    end, metres = networkx.shortest_path_length(ours, start, weight="length_m").popitem()
    for ends in ((start, end), (end, start)):
        route = osmnx.shortest_path(graph, *(-node if is_osm else node for node in ends))
        steps = osmnx.routing.route_to_gdf(graph, route).to_crs(CRS)
        assert steps["length"].sum() == pytest.approx(metres, rel=0.005)
        line = shapely.line_merge(shapely.multilinestrings(steps.geometry), directed=True)
        assert line.geom_type == "LineString"
        assert line.length == pytest.approx(metres, rel=0.005)


def test_awkward_text_stays_text_in_xml(awkward, tmp_path):
    expected = AWKWARD + "\N{REPLACEMENT CHARACTER}"
    root = ElementTree.parse(convert(awkward, tmp_path / "a.osm").path).getroot()
    assert root.get("upload") == "never"
    assert all(int(one.get("id")) < 0 for one in (*root.iter("node"), *root.iter("way")))
    tags = {tag.get("k"): tag.get("v") for tag in root.findall("way")[-1].iter("tag")}
    assert (tags[AWKWARD], tags["highway"], tags["footway"]) == (expected, "footway", "crossing")
    graph = osmnx.load_graphml(convert(awkward, tmp_path / "a.graphml").path)
    for *_, values in graph.edges(data=True):
        assert (values[AWKWARD], values["source_oneway"]) == (expected, "no")


def test_the_web_page_draws_offline_and_awkward_text_stays_text(awkward, tmp_path):
    network = awkward.rename(tmp_path / "<i>&'道.gpkg")
    page = view(network, out=tmp_path / "map.html")
    assert not re.search(r"https?://", page.path.read_text("utf-8"))
    shot = f"--screenshot={tmp_path / 'shot.png'}"
    document = in_browser(page.path.as_uri() + "#edge=5", tmp_path / "profile", shot)
    shown = document[document.index("<aside>") : document.index("</aside>")]
    escaped = AWKWARD.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert f"<th>{escaped}</th><td>{escaped}" in shown
    assert "<h1>&lt;i&gt;&amp;'道.gpkg</h1>" in shown
    pixels = np.asarray(Image.open(tmp_path / "shot.png").convert("RGB"), int)[:, 300:]
    assert (np.abs(pixels - KIND_COLOURS["sidewalk"]).max(axis=2) < 12).sum() > 300


def test_view_finds_the_imagery_beside_the_network(town, traced, tmp_path):
    assert "image.tif" in run_cli("view", traced, "--out", tmp_path / "a.png").stdout
    moved = convert(traced, tmp_path / "moved.geojson").path
    assert "no imagery" in view(moved, out=tmp_path / "b.png").notes[0]
    view(moved, town.image, out=tmp_path / "c.png")
    found, bare, given = (np.asarray(Image.open(tmp_path / f"{n}.png"), float) for n in "abc")
    assert np.abs(found - given).mean() < 1 < 20 < np.abs(found - bare).mean()


def test_a_users_layer_with_one_of_our_names_is_never_replaced(traced, tmp_path):
    out = drawn(tmp_path / "out.gpkg", [(0, 0), (9, 9)], layer="Review")
    before = out.read_bytes()
    with pytest.raises(SidewalkMapperError, match="layer of yours named review"):
        convert(traced, out, overwrite=True)
    assert out.read_bytes() == before
    out = drawn(tmp_path / "other.gpkg", [(0, 0), (9, 9)], layer="streets")
    for _ in range(2):
        convert(traced, out, overwrite=True)
    assert read_network(f"{out}|layername=streets").length_m == pytest.approx(9 * 2**0.5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("missing.parquet", {}, "does not exist"),
        ("notes.parquet", {}, "damaged"),
        ("empty.gpkg", {}, "holds no lines"),
        ("stray.gpkg", {}, "stray line"),
        ("good.gpkg", {"format": "dwg"}, "no format 'dwg'"),
        ("good.gpkg", {"format": "osm", "crs": "EPSG:2263"}, "longitude and latitude"),
        ("good.gpkg", {"snap": 50}, "in metres"),
    ],
)
def test_bad_input_to_export_is_named(tmp_path, source, options, message):
    (tmp_path / "notes.parquet").write_text("mine")
    drawn(tmp_path / "empty.gpkg")
    drawn(tmp_path / "good.gpkg", [(0, 0), (9, 9)])
    drawn(tmp_path / "stray.gpkg", [(0, 0), (9, 9)], [(2e6, 0), (2e6, 9)])
    with pytest.raises(SidewalkMapperError, match=message):
        convert(tmp_path / source, tmp_path / "out.gpkg", **options)
    assert not (tmp_path / "out.gpkg").exists()
