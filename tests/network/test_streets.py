import geopandas
import numpy as np
import pytest
import shapely

from sidewalkmapper import convert
from sidewalkmapper.network.kinds import SIDEWALK
from sidewalkmapper.network.sight import is_visible, packed
from sidewalkmapper.network.streets import Stations, street_totals_km, survey, with_streets
from sidewalkmapper.tracing.visibility import visible_cells
from tests.support.town import AWKWARD, QUICK, network_of, quick_infer, run_cli, table, write_shapes

AREA = shapely.box(-200, -200, 200, 200)
EASTWARD = [(-100, 0), (100, 0)]


def surveyed(roads, *paths, hidden=None, kind="sidewalk", **fields):
    network = network_of(*paths, kind=kind, **fields)
    y, x = np.mgrid[199:-200:-2, -199:200:2]
    sight = network.table([AREA], cells=[packed(~shapely.contains_xy(hidden, x, y))])
    network = network.with_layers(coverage=network.table([AREA]), sight=sight)
    network = with_streets(network, roads)
    network = survey(network, Stations(network))
    return network.edges, network.layers["streets"]


def states(streets):
    return streets[["left", "right"]].to_numpy().tolist()


@pytest.mark.parametrize("seed", range(6))
def test_sides_and_shares_hold_at_any_angle(seed):
    rng = np.random.default_rng(seed)
    angle, share, away_m = rng.uniform(0, 7), rng.uniform(0.3, 0.7), rng.uniform(3, 17)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    left, right = [(100, away_m), (-100, away_m)], [(-100, -away_m), (200 * share - 100, -away_m)]
    edges, streets = surveyed(table(EASTWARD @ turn, name=["Elm"]), left @ turn, right @ turn)
    assert edges.side.tolist() == ["left", "right"]
    assert edges.street.tolist() == ["Elm", "Elm"]
    assert (streets.left_share[0], streets.right_share[0]) == pytest.approx([1, share], abs=0.03)
    assert states(streets) == [["present", "partial"]]


def test_none_is_told_from_not_seen():
    _, streets = surveyed(table(EASTWARD), hidden=shapely.box(-90, 2, 90, 30))
    assert states(streets) == [["not seen", "none"]]
    assert street_totals_km(streets)["not seen"] == 0.2
    assert street_totals_km(surveyed(table(EASTWARD))[1])["neither side"] == 0.2


def test_only_a_sidewalk_along_the_street_counts():
    far, across, beyond = [(-99, 30), (99, 30)], [(0, 3), (0, 19)], [(106, 6), (150, 6)]
    along, kinds = [(-99, 6), (99, 6)], ["sidewalk"] * 3 + ["crossing", "footway"]
    edges, streets = surveyed(table(EASTWARD), far, across, beyond, along, along, kind=kinds)
    assert edges.street_id.isna().all()
    assert (streets.left_share[0], streets.right_share[0]) == (0, 0)


def test_a_divided_road_lacks_nothing_on_its_median_and_a_motorway_is_no_street():
    other_way, motorway = [(100, 14), (-100, 14)], [(-100, 99), (100, 99)]
    roads = table(EASTWARD, other_way, motorway, highway=["primary", "primary", "motorway"])
    _, streets = surveyed(roads, [(-100, -6), (100, -6)], [(-100, 20), (100, 20)])
    assert states(streets) == [["median", "present"]] * 2
    assert street_totals_km(streets)["both sides"] == 0.4


@pytest.mark.parametrize("seed", range(4))
def test_visible_cells_come_back_from_their_text(seed):
    rng = np.random.default_rng(seed)
    cells = rng.random(rng.integers(1, 40, 2)) < 0.5
    rows, columns = np.indices(cells.shape).reshape(2, -1)
    box, xy = shapely.box(0, -len(cells), cells.shape[1], 0), np.column_stack([columns, -rows - 1])
    assert np.array_equal(is_visible([box], [packed(cells)], xy + 0.5), cells.ravel())


def test_leaves_and_deep_shadow_hide_the_ground_and_a_lawn_does_not():
    rng = np.random.default_rng(0)
    plain = [(150, 150, 150), (80, 110, 60), (12, 14, 22), (60, 90, 45)]
    noise = np.repeat([2, 2, 2, 22], 64)[:, None] * rng.normal(size=(64, 256, 1))
    rgb = (np.repeat(plain, 64, axis=0) + noise).clip(0, 255).astype(np.uint8)
    visible = visible_cells(rgb, np.ones((64, 256), bool))
    assert visible[4, 4::8].tolist() == [True, True, False, False]


def test_a_sliver_of_imagery_between_the_cells_shows_no_ground():
    valid = np.zeros((64, 64), bool)
    valid[:, 2:5] = True
    assert not visible_cells(np.full((64, 64, 3), 99, np.uint8), valid).any()


def test_the_streets_layer_follows_the_map_and_its_edits(town, tmp_path):
    paths = town.truth.keep(town.truth["kind"] == SIDEWALK)
    longest = max(paths.chain_lines(paths.chains()), key=lambda line: line.length)
    roads = write_shapes(tmp_path / "roads.shp", [longest.offset_curve(-5)], NAME=[AWKWARD])
    done = run_cli("infer", *QUICK, town.image, "--roads", roads, "--out", tmp_path / "out.gpkg")
    assert "km both sides" in done.stdout
    edges, streets = (
        geopandas.read_file(tmp_path / "out.gpkg", layer=name) for name in ("edges", "streets")
    )
    assert (streets.name[0], streets.left[0]) == (AWKWARD, "present")
    assert set(edges[edges.street == AWKWARD].kind) == {"sidewalk"}

    edges[edges.side != "left"].to_file(tmp_path / "out.gpkg", layer="edges")
    edited = convert(tmp_path / "out.gpkg", tmp_path / "edited.gpkg").path
    assert geopandas.read_file(edited, layer="streets").left[0] == "none"
    assert list(geopandas.read_file(edited, layer="edges")) == list(edges)

    write_shapes(edited, [town.grid.box], layer="mine")
    quick_infer(town.image, edited, overwrite=True)
    assert geopandas.read_file(edited, layer="streets").empty
