import geopandas
import numpy as np
import pandas
import pytest
import shapely

from sidewalkmapper import convert, infer
from sidewalkmapper.network.graph import CROSSING, SIDEWALK
from sidewalkmapper.network.roads import named_streets
from sidewalkmapper.network.streets import StreetSurvey
from sidewalkmapper.network.table import Edges
from sidewalkmapper.tracing.visibility import visible_cells
from tests.benchmarks.streets import agreement
from tests.support.town import AWKWARD, lines, run_cli, write_shapes

AREA = shapely.box(-200, -200, 200, 200)
EASTWARD = [(-100, 0), (100, 0)]


def survey(*paths, hidden=None, **tags):
    shapes = np.array([shapely.LineString(path) for path in paths])
    found = StreetSurvey.within(
        named_streets(shapes, pandas.DataFrame(tags, range(len(paths)))), AREA
    )
    found.look(AREA, lambda xy: ~shapely.contains_xy(hidden, xy[..., 0], xy[..., 1]))
    return found


def sidewalks(*paths, kind=SIDEWALK):
    return Edges.of(lines(*paths, kind=kind))


@pytest.mark.parametrize("seed", range(6))
def test_sides_and_shares_hold_at_any_angle(seed):
    rng = np.random.default_rng(seed)
    angle, share, away_m = rng.uniform(0, 7), rng.uniform(0.3, 0.7), rng.uniform(3, 17)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    street = survey(EASTWARD @ turn, name=["Elm"])
    left, right = [(100, away_m), (-100, away_m)], [(-100, -away_m), (200 * share - 100, -away_m)]
    fields = street.label(sidewalks(left @ turn, right @ turn)).fields
    assert fields["side"].to_pylist() == ["left", "right"]
    assert fields["street"].to_pylist() == ["Elm", "Elm"]
    assert street.result().share[0] == pytest.approx([1, share], abs=0.03)
    assert street.result().states.tolist() == [["present", "partial"]]


def test_none_is_told_from_not_seen():
    streets = survey(EASTWARD, hidden=shapely.box(-90, 2, 90, 30)).result()
    assert streets.states.tolist() == [["not seen", "none"]]
    assert streets.totals_km()["not seen"] == 0.2
    assert survey(EASTWARD).result().totals_km()["neither side"] == 0.2


def test_only_a_sidewalk_along_the_street_counts():
    street = survey(EASTWARD)
    far, across, beyond = [(-99, 30), (99, 30)], [(0, 3), (0, 19)], [(106, 6), (150, 6)]
    assert street.label(sidewalks(far, across, beyond)).fields["street_id"].null_count == 3
    street.label(sidewalks([(-99, 6), (99, 6)], kind=CROSSING))
    assert not street.result().share.any()


def test_a_divided_road_lacks_nothing_on_its_median_and_a_motorway_is_no_street():
    other_way, motorway = [(100, 14), (-100, 14)], [(-100, 99), (100, 99)]
    road = survey(EASTWARD, other_way, motorway, highway=["primary", "primary", "motorway"])
    road.label(sidewalks([(-100, -6), (100, -6)], [(-100, 20), (100, 20)]))
    assert road.result().states.tolist() == [["median", "present"]] * 2
    assert road.result().totals_km()["both sides"] == 0.4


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
    paths = town.truth.keep(town.truth.kind == SIDEWALK)
    longest = max(paths.chain_lines(paths.chains()), key=lambda line: line.length)
    roads = write_shapes(tmp_path / "roads.shp", [longest.offset_curve(-5)], NAME=[AWKWARD])
    done = run_cli("infer", town.image, "--roads", roads, "--out", tmp_path / "out.gpkg")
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
    infer(town.image, edited, overwrite=True)
    assert geopandas.read_file(edited, layer="streets").empty


def test_streets_agree_with_the_labels_on_the_suburbs(data, tmp_path):
    # The figure is 0.85, give or take a side or two by how the processor rounds.
    assert agreement(data / "sites/val/usgs-suburbs", tmp_path)["agree"] >= 0.83
