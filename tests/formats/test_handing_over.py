import csv
import re

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image

from sidewalkmapper import SidewalkMapperError, convert, view
from sidewalkmapper.formats.palette import GAP_COLOURS, STATE_COLOURS
from tests.support.programs import in_browser
from tests.support.town import AWKWARD, CRS, table, write_shapes

NAMES = ["=HYPERLINK(1)", " +1", "@a", "-b", AWKWARD]


@pytest.fixture
def surveyed(tmp_path):
    """Five streets, each with a sidewalk on its left."""
    streets = table(
        *([(329_500, y), (329_600, y)] for y in 4_691_000 + 50 * np.arange(5)), name=NAMES
    )
    streets.to_file(tmp_path / "roads.gpkg")
    paths = streets.assign(
        geometry=streets.translate(0, 6), OBJECTID=[7, 7, 8, 9, 2**40], a_long_field_name=1.5
    )
    paths.to_file(tmp_path / "paths.gpkg")
    return convert(
        tmp_path / "paths.gpkg", tmp_path / "surveyed.gpkg", roads=tmp_path / "roads.gpkg"
    ).path


def test_street_names_stay_text_in_the_totals(surveyed, tmp_path):
    with convert(surveyed, tmp_path / "a.csv").path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["street"] for row in rows} == {"'=HYPERLINK(1)", "' +1", "'@a", "'-b", AWKWARD}
    assert {(row["kind"], row["edges"], row["length_m"]) for row in rows} == {
        ("sidewalk", "1", "100.0")
    }


@pytest.mark.parametrize("name", ["a.b.shp", "a;b.gdb"])
def test_esri_formats_hold_the_edges_and_their_values(surveyed, tmp_path, name):
    result = convert(surveyed, tmp_path / name, crs="EPSG:2249")
    back = geopandas.read_file(convert(result.path, tmp_path / "back.gpkg").path, layer="edges")
    assert back.name.str.strip().tolist() == [one.strip() for one in NAMES]
    assert back.OBJECTID.tolist() == [7, 7, 8, 9, 2**40]
    assert back.geom_equals_exact(geopandas.read_file(surveyed, layer="edges"), 0.001).all()
    assert any("a_long_field_name" in note for note in result.notes) == name.endswith("shp")


def test_an_esri_output_replaces_nothing_by_surprise(surveyed, tmp_path):
    (tmp_path / "a.prj").write_text("mine")
    with pytest.raises(SidewalkMapperError, match=r"a\.prj exists"):
        convert(surveyed, tmp_path / "a.shp")
    (tmp_path / "a.qix").write_text("an index of other shapes")
    convert(surveyed, tmp_path / "a.shp", overwrite=True)
    assert not (tmp_path / "a.qix").exists()
    for _ in range(2):
        path = convert(surveyed, tmp_path / "a.gdb", overwrite=True).path
    assert {"edges", "nodes", "streets", "gaps"} <= set(pyogrio.list_layers(path)[:, 0])
    mine = geopandas.GeoDataFrame(geometry=[shapely.Point(0, 0)], crs=CRS)
    mine.to_file(path, layer="hydrants", driver="OpenFileGDB", append=True)
    with pytest.raises(SidewalkMapperError, match="hydrants"):
        convert(surveyed, path, overwrite=True)


def test_the_web_page_draws_streets_and_gaps_with_a_legend(surveyed, tmp_path):
    page, shot = view(surveyed, out=tmp_path / "map.html").path, tmp_path / "shot.png"
    document = in_browser(page.as_uri(), tmp_path / "profile", f"--screenshot={shot}")
    assert {"present", "none", "sidewalk"} <= set(re.findall(r"━ ([a-z ]+)</small>", document))
    pixels = np.asarray(Image.open(shot).convert("RGB"), int)[:, 300:]
    for colour in (GAP_COLOURS["sidewalk"], STATE_COLOURS["present"], STATE_COLOURS["none"]):
        assert (np.abs(pixels - colour).max(axis=2) < 12).sum() > 100


def test_a_box_gives_a_close_look_at_full_resolution(town, tmp_path):
    west, south, *_ = town.grid.bounds
    far = write_shapes(
        tmp_path / "long.gpkg", [shapely.LineString([(west, south), (west + 3000, south + 3000)])]
    )
    box = {"bbox": (west + 20, south + 20, west + 100, south + 80), "bbox_crs": CRS}
    picture = np.asarray(Image.open(view(far, town.image, out=tmp_path / "a.png", **box).path), int)
    assert picture.shape[1] == pytest.approx(320, abs=2)
    with pytest.raises(SidewalkMapperError, match="off the network"):
        view(far, town.image, out=tmp_path / "b.png", bbox="2,48,2.1,48.1")
