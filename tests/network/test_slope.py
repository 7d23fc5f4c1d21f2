import geopandas
import numpy as np
import pytest
from pyproj import Transformer
from rasterio.transform import from_bounds
from rasterio.warp import transform_bounds

from sidewalkmapper import SidewalkMapperError, convert, infer
from sidewalkmapper.tracing.window_job import WindowJob
from tests.support.town import CRS, table, write_raster

WEST, SOUTH = 329_500, 4_691_000
US_FOOT_M = 1200 / 3937


def plane(x, y):
    return 20 + 0.06 * x - 0.03 * y


def valley(x, y):
    return plane(x, 0) - 12 * (np.abs(x - 50) < 20)


def dem(path, ground=plane, crs=CRS, unit_m=1.0, size_px=150, box=(-25, -25, 125, 125), **profile):
    flat = crs.partition("+")[0]
    transform = from_bounds(
        *transform_bounds(CRS, flat, *np.add(box, [WEST, SOUTH] * 2)), size_px, size_px
    )
    rows, columns = np.mgrid[:size_px, :size_px] + 0.5
    x, y = Transformer.from_crs(flat, CRS, always_xy=True).transform(*(transform @ (columns, rows)))
    heights = (ground(x - WEST, y - SOUTH) / unit_m).astype("float32")
    return write_raster(path, heights[None], crs=crs, transform=transform, **profile)


@pytest.fixture
def sloped(tmp_path):
    def run(heights, *paths, roads=None, **fields):
        lines = table(*(np.add(path, [WEST, SOUTH]) for path in paths), **fields)
        lines.to_file(tmp_path / "in.gpkg")
        out = convert(
            tmp_path / "in.gpkg", tmp_path / "out.gpkg", dem=heights, roads=roads, overwrite=True
        )
        return geopandas.read_file(out.path, layer="edges")

    return run


@pytest.mark.parametrize(
    ("crs", "unit_m"),
    [
        (CRS, 1),
        ("EPSG:2249", US_FOOT_M),
        ("EPSG:4326", 1),
        ("EPSG:26919+6360", US_FOOT_M),
        ("EPSG:2249+5703", 1),
    ],
)
@pytest.mark.parametrize("size_px", [15, 600])
def test_a_tilted_plane_in_any_units(sloped, tmp_path, crs, unit_m, size_px):
    paths = np.random.default_rng(0).uniform(0, 100, (6, 2, 2))
    edges = sloped(dem(tmp_path / "dem.tif", plane, crs, unit_m, size_px), *paths)
    start, end = (
        edges.interpolate(at, normalized=True).get_coordinates() - [WEST, SOUTH] for at in (0, 1)
    )
    wanted = (plane(end.x, end.y) - plane(start.x, start.y)) / edges.length
    assert edges.incline.tolist() == pytest.approx(wanted.tolist(), abs=0.002)
    assert edges.steepest.tolist() == pytest.approx(wanted.abs().tolist(), abs=0.002)


def test_sheets_in_a_folder_meet_smoothly_and_a_picture_among_them_is_passed_over(
    sloped, town, tmp_path
):
    (folder := tmp_path / "dem" / "east").mkdir(parents=True)
    dem(folder.parent / "a.TIF", size_px=5, box=(0, 0, 50, 50))
    dem(folder / "b.tif", size_px=5, box=(50, 0, 100, 50))
    town.save(folder / "ortho.tif")
    assert sloped(folder.parent, [(47, 9), (53, 9)]).incline.tolist() == [0.06]


def test_the_steepest_stretch_of_a_hump(sloped, tmp_path):
    hump = dem(tmp_path / "dem.tif", lambda x, y: np.maximum(0, 3 - 0.15 * np.abs(x - 50)))
    edges = sloped(hump, [(0, 0), (100, 0)])
    assert (edges.incline[0], edges.steepest[0]) == (0, 0.15)


def test_a_bridge_does_not_dip_into_the_valley(sloped, tmp_path):
    heights, spans = dem(tmp_path / "dem.tif", valley), ([(0, 0), (45, 0)], [(100, 0), (45, 0)])
    edges = sloped(heights, *spans, Bridge=["yes", "yes"])
    assert (edges.incline.tolist(), edges.steepest.tolist()) == ([0.06, -0.06], [0.06, 0.06])
    assert sloped(heights, *spans).steepest.min() > 1
    table(np.add([(20, 6), (80, 6)], [WEST, SOUTH]), bridge="yes").to_file(tmp_path / "roads.gpkg")
    assert sloped(heights, *spans, roads=tmp_path / "roads.gpkg").steepest.tolist() == [0.06, 0.06]


@pytest.mark.parametrize("declared", [{"nodata": -9999}, {}])
def test_a_hole_gives_a_null(sloped, tmp_path, declared):
    def holed(x, y):
        return np.where(np.hypot(x - 50, y) < 6, -9999, plane(x, y))

    edges = sloped(
        dem(tmp_path / "dem.tif", holed, **declared),
        [(0, 0), (99, 0)],
        [(0, 20), (99, 20)],
        [(0, 40), (200, 40)],
    )
    assert edges.incline.isna().tolist() == edges.steepest.isna().tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("given", "wanted"), [([0.2, None], [0.2, 0.06]), (["up", None], ["up", "0.06"])]
)
def test_a_users_incline_is_never_replaced(sloped, tmp_path, given, wanted):
    edges = sloped(dem(tmp_path / "dem.tif"), [(0, 0), (99, 0)], [(0, 20), (99, 20)], INCLINE=given)
    assert edges.INCLINE.tolist() == wanted


def test_our_incline_is_measured_again_once_its_edge_is_turned_but_a_typed_one_stays(
    sloped, tmp_path
):
    heights = dem(tmp_path / "dem.tif")
    edges = sloped(heights, [(0, 0), (99, 0)], [(0, 20), (99, 20)])
    edges.assign(geometry=edges.reverse(), incline=[0.06, 0.5]).to_file(
        tmp_path / "out.gpkg", layer="edges"
    )
    again = convert(tmp_path / "out.gpkg", tmp_path / "again.gpkg", dem=heights).path
    assert geopandas.read_file(again, layer="edges").incline.tolist() == [-0.06, 0.5]


def test_bad_heights_or_destinations_are_named_before_any_tracing(town, tmp_path, monkeypatch):
    monkeypatch.setattr(WindowJob, "__call__", lambda *_: pytest.fail("tracing began"))
    (tmp_path / "notes.tif").write_text("mine")
    (tmp_path / "stops.csv").write_text("lon,lat\n2.3,48.8\n")
    roads = town.folder / "truth.gpkg"
    for options, message in (
        ({"dem": town.image}, "a picture, and not heights"),
        ({"dem": dem(tmp_path / "far.tif", box=(9000, 0, 9100, 100))}, "off the area"),
        ({"dem": tmp_path / "notes.tif"}, "not a raster"),
        ({"dem": tmp_path / "missing.tif"}, "does not exist"),
        ({"destinations": tmp_path / "stops.csv", "roads": roads}, "None of the 1 destinations"),
        ({"destinations": tmp_path / "stops.csv"}, "Add --roads"),
    ):
        with pytest.raises(SidewalkMapperError, match=message):
            infer(town.image, tmp_path / "out.gpkg", **options)
    assert not (tmp_path / "out.gpkg").exists()
