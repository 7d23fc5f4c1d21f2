"""The analyst's loop: trace, edit in place, export, and trace again a year later."""

import json
import shutil
import zipfile
from xml.etree import ElementTree

import geopandas
import numpy as np
import osmnx
import pandas
import pytest
import shapely
from rasterio.features import geometry_mask

from sidewalkmapper import convert, infer
from tests.support.programs import osw_errors
from tests.support.town import CRS, north_up, quick_infer, run_cli


def layer(path, name="edges"):
    return geopandas.read_file(path, layer=name)


def rejected(path):
    names = geopandas.list_layers(path).name.tolist()
    return layer(path, "rejected") if "rejected" in names else geopandas.GeoDataFrame(geometry=[])


@pytest.fixture
def traced(town, clean, tmp_path):
    return shutil.copy(town.folder / "clean.gpkg", tmp_path / "paths.gpkg")


@pytest.fixture
def edit(traced, tmp_path):
    def save(rows, name="edges"):
        rows.to_file(traced, layer=name)
        return convert(traced, tmp_path / "checked.gpkg", overwrite=True).path

    return save


def test_a_year_later_nothing_deleted_returns_and_a_lost_sidewalk_is_flagged(
    town, traced, edit, tmp_path
):
    traced.unlink()
    edges = layer(infer(town.image, traced).path)
    lost = edges[edges.kind == "sidewalk"].sort_values("length_m").iloc[-2]
    deleted = edges[(edges.length_m > 8) & (edges.distance(lost.geometry) > 1)].sample(
        10, random_state=0
    )
    checked = edit(edges.drop(deleted.index))
    assert set(rejected(checked).edge_id) == set(deleted.id)

    bands, grid = town.bands.copy(), town.grid
    paved = geometry_mask(
        [lost.geometry.buffer(2, cap_style="flat")], grid.shape, grid.transform, invert=True
    )
    bands[:, paved] = np.array([[84], [108], [64]])
    image = town.save(
        tmp_path / "later.tif", bands, transform=north_up(grid.west + 0.8, grid.north + 0.6)
    )
    done = run_cli("infer", image, "--existing", checked, "--out", tmp_path / "later.gpkg")
    before, after = layer(checked).set_index("id"), layer(tmp_path / "later.gpkg").set_index("id")
    returned = after[after.new].intersection(deleted.union_all().buffer(2.5)).length.sum()
    assert returned < 0.05 * deleted.length.sum()
    same = before.index.intersection(after.index)
    assert after.loc[same].geom_equals_exact(before.loc[same], 1e-6).sum() >= 0.9 * len(before)
    assert after.index[after.seen == 0].tolist() == [lost.id]
    assert after.seen[after.new].isna().all()
    assert (after.seen[~after.new] == 1).mean() > 0.75
    assert after.length_m[after.seen == 1].sum() > 0.8 * after.length_m.sum()
    places = layer(tmp_path / "later.gpkg", "review")
    assert places[places.issue == "gone"].distance(lost.geometry).tolist() == pytest.approx(
        [0], abs=0.01
    )
    assert f"{lost.length_m / 1000:.2f} km no longer seen" in done.stdout
    assert layer(tmp_path / "later.gpkg", "coverage").imagery.tolist() == ["image.tif", "later.tif"]
    assert len(rejected(tmp_path / "later.gpkg")) == 10


def test_deleting_a_line_from_rejected_lets_it_return_under_a_new_id(town, traced, edit, tmp_path):
    edges = layer(traced)
    longest = edges.length_m.idxmax()
    checked = edit(edges.drop(longest))
    rejected(checked)[:0].to_file(checked, layer="rejected")
    again = layer(quick_infer(town.image, tmp_path / "again.gpkg", existing=checked).path)
    assert again.length[again.new].sum() == pytest.approx(edges.length_m[longest], abs=3)
    assert again.id[again.new].min() > edges.id.max()


def test_a_hidden_line_or_one_off_the_imagery_is_not_gone(town, traced, tmp_path):
    bands = town.bands[:, :, :480].copy()
    bands[:, :240] = 12
    path = quick_infer(
        town.save(tmp_path / "dark.tif", bands), tmp_path / "a.gpkg", existing=traced
    ).path
    edges = layer(path).query("not new")
    unseen = (edges.bounds.miny > town.grid.north - 55) | (edges.bounds.minx > town.grid.west + 121)
    assert unseen.sum() > 10
    assert edges.seen[unseen].isna().all()
    assert not (edges.seen == 0).any()


def test_a_line_that_was_moved_or_redrawn_is_not_rejected_but_a_part_cut_off_is(traced, edit):
    edges = layer(traced).sort_values("length_m", ascending=False, ignore_index=True)
    moved, redrawn, cut = edges.geometry[:3]
    edges.loc[0, "geometry"] = shapely.affinity.translate(moved, 6, 6)
    edges.loc[1, ["id", "u", "v", "geometry"]] = [None, None, None, redrawn.offset_curve(1.5)]
    edges.loc[2, "geometry"] = shapely.ops.substring(cut, 0, cut.length - 20)
    found = rejected(edit(edges))
    assert (found.edge_id.tolist(), found.length.round().tolist()) == ([edges.id[2]], [20])


def test_a_district_that_was_clipped_off_is_not_rejected(town, traced, edit):
    west, south, east, north = town.grid.bounds
    checked = edit(layer(traced).clip((west, south, west + 70, north)).explode())
    assert rejected(checked).empty
    assert not layer(checked, "coverage").contains(shapely.Point(east - 30, north - 80)).any()


def test_ids_stay_in_every_format_and_parts_name_their_parent(traced, edit, tmp_path):
    edges, nodes = layer(traced), layer(traced, "nodes")
    whole, last = edges.loc[edges.length_m.idxmax()], edges.id.idxmax()
    middle = whole.geometry.interpolate(0.5, normalized=True)
    spur = geopandas.GeoDataFrame(
        geometry=[shapely.LineString([middle, (middle.x + 2, middle.y + 2)])], crs=CRS
    )
    checked = edit(pandas.concat([edges.drop(last), spur]))
    after = layer(checked)
    assert set(after.id) - set(edges.id) == {edges.id.max() + more for more in (1, 2, 3)}
    assert after.length[after.parent_id == whole.id].sum() == pytest.approx(
        whole.length_m, abs=0.01
    )
    kept = layer(checked, "nodes").merge(nodes, on="id")
    assert len(kept) >= len(nodes) - 2
    assert shapely.equals(kept.geometry_x, kept.geometry_y).all()
    ids = set(after.id)
    for name in ("a.geojson", "a.parquet", "a.shp", "a.gdb"):
        back = layer(
            convert(convert(checked, tmp_path / name).path, tmp_path / f"{name}.gpkg").path
        )
        assert back[["id", "u", "v"]].equals(after[["id", "u", "v"]]), name
    ways = ElementTree.parse(convert(checked, tmp_path / "a.osm").path).findall("way")
    assert {-int(way.get("id")) for way in ways} == ids
    graph = osmnx.load_graphml(convert(checked, tmp_path / "a.graphml").path)
    assert {osmid for *_, osmid in graph.edges(data="osmid")} == ids
    osw = geopandas.read_file(
        f"/vsizip/{convert(checked, tmp_path / 'a.zip').path}/sidewalks.edges.geojson"
    )
    assert {int(name) for name in osw["_id"] if name.isdigit()} == ids


def test_an_edge_that_is_pasted_twice_is_kept_once_with_its_id(traced, edit):
    edges = layer(traced)
    assert layer(edit(pandas.concat([edges, edges[:3]]))).id.tolist() == edges.id.tolist()


def test_a_junction_that_is_dragged_keeps_its_id_and_its_values(traced, edit):
    edges, nodes = layer(traced), layer(traced, "nodes")
    node = nodes[nodes.degree == 3].iloc[0]
    nodes.assign(note=np.where(nodes.id == node.id, "post", None)).to_file(traced, layer="nodes")
    place = np.array(node.geometry.coords[0])
    edges.geometry = edges.geometry.transform(
        lambda xy: np.where((xy == place).all(axis=1)[:, None], xy + 0.6, xy)
    )
    after = layer(edit(edges), "nodes").set_index("id")
    assert (after.note[node.id], after.geometry[node.id].x) == ("post", place[0] + 0.6)


def test_a_place_that_is_done_stays_done(town, traced, edit, tmp_path):
    edges = layer(traced)
    line = edges.geometry[edges.length_m.idxmax()]
    edges.loc[edges.length_m.idxmax(), "geometry"] = shapely.ops.substring(line, 2.9, line.length)
    shutil.copy(edit(edges), traced)
    places = layer(traced, "review")
    at_gap = places.distance(shapely.Point(line.coords[0])) < 5
    assert at_gap.sum() == 1
    checked = edit(places.assign(done=at_gap), "review")
    for path in (checked, quick_infer(town.image, tmp_path / "later.gpkg", existing=checked).path):
        after = layer(path, "review")
        assert after.done[after.distance(shapely.Point(line.coords[0])) < 5].tolist() == [True]
        assert after.done.iloc[-1]


def test_a_surveyed_kerb_reaches_routers_on_the_crossing_and_no_other_is_claimed(
    traced, edit, tmp_path
):
    edges, nodes = layer(traced), layer(traced, "nodes")
    crossings = edges[edges.kind == "crossing"]
    assert set(nodes.id[nodes.crossing_end]) <= {*crossings.u, *crossings.v}
    ends = pandas.concat([crossings.u, crossings.v]).drop_duplicates(keep=False)
    node = nodes[nodes.id.isin(ends) & nodes.id.isin(edges.u[edges.kind == "sidewalk"])].iloc[0]
    assert node.crossing_end
    checked = edit(nodes.assign(kerb=np.where(nodes.id == node.id, "Raised", None)), "nodes")
    path = convert(checked, tmp_path / "a.zip").path
    assert osw_errors(path) == []
    points = json.loads(zipfile.ZipFile(path).read("sidewalks.nodes.geojson"))["features"]
    (kerb,) = [one["properties"] for one in points if len(one["properties"]) > 1]
    assert (kerb["barrier"], kerb["kerb"]) == ("kerb", "raised")
    osw = geopandas.read_file(f"/vsizip/{path}/sidewalks.edges.geojson").fillna({"footway": ""})
    assert sorted(osw.footway[(osw["_u_id"] == kerb["_id"]) | (osw["_v_id"] == kerb["_id"])]) == [
        "",
        "crossing",
    ]
    root = ElementTree.parse(convert(checked, tmp_path / "a.osm").path)
    (kerb,) = root.findall("node[tag]")
    assert {tag.get("k"): tag.get("v") for tag in kerb} == {"barrier": "kerb", "kerb": "raised"}
    (way,) = root.findall(f"way/nd[@ref='{kerb.get('id')}']/..")
    assert way.find("tag[@k='footway']").get("v") == "crossing"
