"""A city's own layer goes through `export` and `--existing`, and loses nothing."""

import json
import zipfile
from xml.etree import ElementTree

import geopandas
import numpy as np
import osmnx
import pandas
import pyogrio
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError, convert
from sidewalkmapper.geo.windows import WINDOW_M
from sidewalkmapper.network.kinds import CROSSING, KINDS
from sidewalkmapper.tracing.window_job import WindowJob
from tests.support.programs import osw_errors
from tests.support.town import AWKWARD, CRS, north_up, quick_infer, table

EASTWARD, NORTHWARD = [(0, 0), (60, 0)], [(30, -20), (30, 20)]


def placed(*paths, **fields):
    lines = table(*paths, **fields)
    return lines.set_geometry(lines.translate(329_500, 4_691_200))


def layer(path, name="edges"):
    return geopandas.read_file(path, layer=name)


@pytest.fixture
def export(tmp_path):
    def run(lines, name="city.gpkg", out="out.gpkg", **writing):
        lines.to_file(tmp_path / name, **writing)
        return convert(tmp_path / name, tmp_path / out, overwrite=True)

    return run


@pytest.mark.parametrize(
    ("name", "key", "writing"),
    [
        ("city.gdb", "OBJECTID", {"driver": "OpenFileGDB"}),
        ("city.gpkg", "asset_id", {"layer_options": {"FID": "asset_id"}}),
        ("city.gpkg", "fid", {}),
        ("city.geojson", "id", {"layer_options": {"ID_FIELD": "id"}}),
    ],
)
def test_the_key_is_in_the_output_and_stays_there(export, tmp_path, name, key, writing):
    lines = placed(EASTWARD, NORTHWARD, **{key: np.array([70, 812], "int32")})
    first = export(lines, name, **writing).path
    kept = f"source_{key}" if key.endswith("fid") or key == "id" else key
    for path in (first, convert(first, tmp_path / "again.gpkg").path):
        assert layer(path)[kept].tolist() == [70, 70, 812, 812]
    assert list(layer(tmp_path / "again.gpkg")) == list(layer(first))


def test_a_shapefile_with_no_encoding_is_utf8_or_an_error(town, tmp_path, monkeypatch):
    def saved(encoding):
        placed(EASTWARD, název=["Příčná"]).to_file(tmp_path / "city.shp", encoding=encoding)
        (tmp_path / "city.cpg").unlink()
        return tmp_path / "city.shp"

    assert layer(convert(saved("utf-8"), tmp_path / "a.gpkg").path).název[0] == "Příčná"
    monkeypatch.setattr(WindowJob, "__call__", lambda *_: pytest.fail("tracing began"))
    for option in ("existing", "roads"):
        with pytest.raises(SidewalkMapperError, match=r"not UTF-8.*city\.cpg"):
            quick_infer(town.image, tmp_path / "b.gpkg", **{option: saved("cp1250")})
    (tmp_path / "city.cpg").write_text("CP1250")
    assert layer(convert(tmp_path / "city.shp", tmp_path / "c.gpkg").path).název[0] == "Příčná"


@pytest.mark.parametrize(
    ("field", "value", "pieces"),
    [
        ("BRIDGE", "yes", 2), ("Bridge", "Viaduct", 2), ("bridge", "T", 2), ("tunnel", "true", 2),
        ("TUNNEL", True, 2), ("layer", -1, 2), ("layer", "1", 2), ("indoor", "yes", 2),
        ("bridge", "F", 1), ("BRIDGE", "No", 1), ("tunnel", False, 1), ("layer", 0, 1),
        ("Layer", "SIDEWALKS", 1),
    ],
)  # fmt: skip
def test_a_bridge_or_a_tunnel_is_not_joined_however_it_is_spelt(export, field, value, pieces):
    tagged = pandas.array([None, value])
    assert export(placed(EASTWARD, NORTHWARD, **{field: tagged})).components == pieces


def test_a_dead_end_is_not_snapped_to_a_tunnel_but_a_portal_is_to_the_ground(export):
    dead_end = [(30, 20), (30, 0.3)]
    assert export(placed(EASTWARD, dead_end, tunnel=["yes", None])).components == 2
    assert export(placed(EASTWARD, dead_end, tunnel=[None, "yes"])).components == 1


@pytest.mark.parametrize("ground", [0, 240])
@pytest.mark.parametrize("cut", ["no vertex", "a vertex", "ends"])
@pytest.mark.parametrize(("above", "pieces"), [(9, 2), (0.2, 1)])
def test_lines_apart_in_height_are_not_joined_and_heights_are_kept(
    export, tmp_path, ground, cut, above, pieces
):
    low = np.array([(0, 0, ground - 1), (30, 0, ground), (60, 0, ground + 1)])
    high = np.array([(30, -20, ground + 3), (30, 0, ground), (30, 20, ground - 3)]) + np.array(
        [0, 0, above]
    )
    paths = {
        "no vertex": [low[::2], high[::2]],
        "a vertex": [low, high],
        "ends": [low[:2], low[1:], high[:2], high[1:]],
    }[cut]
    first = export(placed(*paths))
    again = convert(convert(first.path, tmp_path / "a.geojson").path, tmp_path / "b.gpkg")
    for result in (first, again):
        heights = layer(result.path).get_coordinates(include_z=True).z.round(6)
        assert result.components == pieces
        assert set(np.concatenate(paths)[:, 2]) <= set(heights) <= {*low[:, 2], *high[:, 2]}
    assert osw_errors(convert(first.path, tmp_path / "c.zip").path) == []
    assert (
        osmnx.load_graphml(convert(first.path, tmp_path / "d.graphml").path).nodes[1]["elevation"]
        == ground - 1
    )


def test_a_line_drawn_with_no_height_meets_those_that_have_one(export):
    flat = [(30, -20, 0), (30, 20, 0)]
    result = export(placed([(0, 0, 240), (60, 0, 242)], flat))
    assert result.components == 1
    assert layer(result.path).get_coordinates(include_z=True).z.dropna().min() == 240


def test_a_line_drawn_twice_is_counted(export):
    result = export(placed(EASTWARD, EASTWARD[::-1], NORTHWARD))
    assert result.edges == 4
    assert "1 line(s) that only repeat" in result.notes[0]


@pytest.fixture
def surveyed():
    return placed(
        *([(0, y), (20, y)] for y in range(0, 50, 10)),
        kind=["sidewalk", "crossing", "steps", None, "footway"],
        HIGHWAY=["footway", "footway", None, "cycleway", "path"],
        footway=["crossing", None, None, None, "sidewalk"],
        Width=["1,8 m", None, "6 ft", None, "narrow"],
        incline=["5%", "-0.02", "up", None, None],
        SURFACE=["Asphalt", None, "sett", None, None],
        foot=["yes", None, None, "no", None],
        NAME=[AWKWARD, None, None, None, None],
        **{"crossing:markings": [None, "zebra", None, None, None]},
    )


def test_opensidewalks_has_the_users_values_under_its_own_names(export, surveyed):
    path = export(surveyed, out="out.zip").path
    assert osw_errors(path) == []
    edges = json.loads(zipfile.ZipFile(path).read("sidewalks.edges.geojson"))["features"]
    ours = (
        "_id",
        "_u_id",
        "_v_id",
        "length",
        "ext:confidence",
        "ext:component",
        "ext:no_kind",
        "ext:source_fid",
    )
    assert [{k: v for k, v in one["properties"].items() if k not in ours} for one in edges] == [
        {"highway": "footway", "footway": "sidewalk", "width": 1.8, "incline": 0.05}
        | {"surface": "asphalt", "foot": "yes", "name": AWKWARD},
        {
            "highway": "footway",
            "footway": "crossing",
            "incline": -0.02,
            "crossing:markings": "zebra",
        },
        {"highway": "steps", "width": 1.829, "ext:incline": "up", "ext:surface": "sett"},
        {"ext:highway": "cycleway", "foot": "no"},
        {"highway": "footway", "ext:highway": "path", "ext:width": "narrow"},
    ]


def test_osm_and_graphml_have_them_too(export, surveyed):
    ways = ElementTree.parse(export(surveyed, out="out.osm").path).findall("way")
    found = [
        {
            t.get("k"): t.get("v")
            for t in way.iter("tag")
            if not t.get("k").startswith(("sidewalkmapper", "source_fid"))
        }
        for way in ways
    ]
    assert found == [
        {"highway": "footway", "footway": "sidewalk", "width": "1.8", "incline": "5%"}
        | {"surface": "asphalt", "foot": "yes", "name": AWKWARD},
        {
            "highway": "footway",
            "footway": "crossing",
            "incline": "-2%",
            "crossing:markings": "zebra",
        },
        {"highway": "steps", "width": "1.829", "incline": "up", "surface": "sett"},
        {"highway": "cycleway", "foot": "no"},
        {"highway": "path", "width": "narrow"},
    ]
    graph = osmnx.load_graphml(export(surveyed, out="out.graphml").path)
    slopes = [graph[u][v][0]["incline"] for u, v in ((1, 2), (2, 1), (4, 3), (6, 5))]
    assert slopes == ["5%", "-5%", "2%", "down"]


def test_roads_may_have_their_class_in_fclass_and_lines_may_have_no_kind(town, tmp_path):
    roads, paths = town.scene.roads, town.truth
    streets = roads.moved(town.grid.to_world(roads.xy)).chain_lines(roads.chains())
    walks = paths.chain_lines(paths.chains(by="kind"))
    classes = ["residential"] * len(streets) + ["footway"] * len(walks)
    everything = geopandas.GeoDataFrame({"fclass": classes}, geometry=[*streets, *walks], crs=CRS)
    everything.to_file(tmp_path / "geofabrik.shp")
    everything[: len(streets)][["geometry"]].to_file(tmp_path / "plain.gpkg")
    everything[len(streets) :][["geometry"]].to_file(tmp_path / "paths.gpkg")
    plain = quick_infer(town.image, tmp_path / "a.gpkg", roads=tmp_path / "plain.gpkg")
    assert "no highway or fclass field" in plain.notes[0]
    assert plain.street_km["both sides"] > 0.8 * sum(plain.street_km.values())
    given = {"roads": tmp_path / "geofabrik.shp", "existing": tmp_path / "paths.gpkg"}
    result = quick_infer(town.image, tmp_path / "b.gpkg", **given)
    assert result.street_km == pytest.approx(plain.street_km, abs=0.02)
    assert convert(result.path, tmp_path / "c.gpkg").street_km == result.street_km


@pytest.mark.parametrize("crs", [None, "EPSG:2249"])
def test_export_of_an_unedited_file_changes_nothing(data, tmp_path, crs):
    site = data / "sites/val/cambridge-harvard-south"
    truth = geopandas.read_file(site / "truth.gpkg", layer="paths")
    truth[::9].to_file(tmp_path / "known.gpkg")
    given = {"roads": site / "roads.gpkg", "existing": tmp_path / "known.gpkg", "crs": crs}
    first = quick_infer(site / "image.tif", tmp_path / "a.gpkg", **given)
    second = convert(first.path, tmp_path / "b.gpkg", crs=crs)
    assert second.area_km2 == pytest.approx(first.area_km2)
    assert pyogrio.list_layers(second.path).tolist() == pyogrio.list_layers(first.path).tolist()
    for name in (name for name, shape in pyogrio.list_layers(first.path) if shape):
        before, after = layer(first.path, name), layer(second.path, name)
        assert len(before)
        assert after.geom_equals_exact(before, 1e-4).all(), name
        pandas.testing.assert_frame_equal(
            *(one.drop(columns="geometry") for one in (after, before)), obj=name
        )


def test_fields_added_to_any_layer_are_kept(town, tmp_path):
    bands = town.bands.copy()
    bands[:, :200, :200] = 0
    placed([(0, 0), (160, 0)]).to_file(tmp_path / "roads.gpkg")
    image = town.save(tmp_path / "in.tif", bands, nodata=0)
    path = quick_infer(image, tmp_path / "a.gpkg", roads=tmp_path / "roads.gpkg").path
    names = ("edges", "nodes", "review", "streets", "nodata", "coverage")
    for name in names:
        rows = layer(path, name)
        rows.assign(note=[f"{AWKWARD} {at}" for at in rows.index], visits=rows.index).to_file(
            path, layer=name
        )
    again = convert(path, tmp_path / "b.gpkg").path
    for name in names:
        pandas.testing.assert_frame_equal(
            *(layer(one, name)[["note", "visits"]] for one in (path, again))
        )


@pytest.mark.parametrize("name", ["out.gpkg", "out.png"])
def test_a_file_that_appears_during_the_run_is_spared_and_the_work_is_kept(
    town, tmp_path, monkeypatch, name
):
    image = town.save(tmp_path / "in.tif", transform=north_up(WINDOW_M * 1030, WINDOW_M * 14660))
    with pytest.raises(SidewalkMapperError, match="appeared during the run"):
        quick_infer(
            image, tmp_path / "out.gpkg", preview=tmp_path / "out.png",
            progress=lambda *_: (tmp_path / name).write_text("mine"),
        )  # fmt: skip
    assert (tmp_path / name).read_text() == "mine"
    monkeypatch.setattr(WindowJob, "__call__", lambda *_: pytest.fail("it was traced again"))
    assert quick_infer(image, tmp_path / "other.gpkg").edges > 20


def test_arcs_are_read_as_lines(tmp_path):
    csv = 'WKT,a\n"CIRCULARSTRING (329500 4691200,329510 4691210,329520 4691200)",1\n'
    (tmp_path / "arc.csv").write_text(csv)
    about, arcs = pyogrio.read_arrow(tmp_path / "arc.csv")
    pyogrio.write_arrow(
        arcs,
        tmp_path / "arc.gpkg",
        geometry_name=about["geometry_name"] or "wkb_geometry",
        geometry_type="Unknown",
        crs=CRS,
    )
    line = layer(convert(tmp_path / "arc.gpkg", tmp_path / "out.gpkg").path).geometry[0]
    assert shapely.length(line) == pytest.approx(10 * np.pi, rel=0.01)


def test_a_known_line_gets_a_width_and_markings_only_where_it_has_none(town, tmp_path):
    chains = town.truth.chains(by="kind")
    values = town.truth.values_at(chains.first_segments)
    lines = geopandas.GeoDataFrame(geometry=town.truth.chain_lines(chains), crs=CRS)
    is_given, is_crossing = lines.index % 2 == 0, values["kind"] == CROSSING
    lines = lines.assign(
        kind=np.array(KINDS)[values["kind"]],
        true_m=values["width_m"],
        WIDTH=np.where(is_given & ~is_crossing, "9 m", None),
        markings=np.where(is_given & is_crossing, "no", None),
        is_given=is_given,
    )
    lines.to_file(tmp_path / "city.gpkg")
    edges = layer(
        quick_infer(town.image, tmp_path / "a.gpkg", existing=tmp_path / "city.gpkg").path
    )
    given, blank = (edges[(edges.is_given == one) & (edges.length > 6)] for one in (True, False))
    assert given.width_m.isna().all()
    assert set(given.markings[given.kind == "crossing"]) == {"no"}
    assert (blank.markings[blank.kind == "crossing"] == "yes").mean() > 0.8
    assert blank.width_m[blank.kind != "crossing"].notna().mean() > 0.6
    assert (blank.width_m - blank.true_m).abs().mean() < 0.4
