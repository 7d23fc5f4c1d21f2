import tracemalloc

import cv2
import mercantile
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from pyproj import CRS as ProjCRS
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.imagery.bands import Bands
from sidewalkmapper.imagery.mosaic import open_sheets
from tests.support.town import CRS, assert_same, f1, north_up, write_raster


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "EPSG:2249"])
def test_any_crs_or_unit_gives_the_same_network(town, clean, trace, tmp_path, crs):
    assert_same(trace(town.save_in(tmp_path / "in.tif", crs)), clean)


def test_rotated_transform(town, clean, trace, tmp_path):
    middle = Affine.translation(town.grid.west + 80, town.grid.north - 80)
    transform = (
        middle @ Affine.rotation(37) @ Affine.scale(0.2, -0.2) @ Affine.translation(-600, -600)
    )
    bands = town.warp(CRS, transform, 1200, 1200)
    assert_same(
        trace(
            town.save(
                tmp_path / "in.tif", bands, transform=transform, alpha="yes", photometric="rgb"
            )
        ),
        clean,
    )


def test_pixels_land_exactly_where_they_belong(town):
    rgb, valid = open_sheets([town.image]).read(town.grid)
    assert valid.all()
    assert (rgb == town.scene.rgb).all()


def test_drone_imagery_is_read_without_loading_it_whole(town, clean, trace, tmp_path):
    size = 8000
    bands = np.stack(
        [
            *(cv2.resize(band, (size, size)) for band in town.bands),
            np.full((size, size), 255, np.uint8),
        ]
    )
    transform = north_up(town.grid.west, town.grid.north, 0.02)
    path = town.save(
        tmp_path / "in.tif", bands, transform=transform, alpha="yes", photometric="rgb", tiled=True
    )
    tracemalloc.start()
    open_sheets([path]).read(town.grid)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < bands.nbytes / 10
    assert_same(trace(path), clean)
    path.unlink()


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("uint16", 255), ("uint16", 2047), ("uint16", 4095), ("uint16", 65535), ("float32", 1)],
)
def test_deep_pixels_give_the_same_colours(town, clean, trace, tmp_path, dtype, white):
    path = town.save(tmp_path / "in.tif", (town.bands / 255 * white).astype(dtype))
    assert np.abs(open_sheets([path]).read(town.grid).rgb - town.scene.rgb.astype(int)).max() <= 1
    assert_same(trace(path), clean)


def test_a_dark_sheet_shares_the_stretch_of_the_mosaic(town, tmp_path):
    deep = town.bands.astype("uint16") * 16
    town.save(tmp_path / "west.tif", deep[..., :320])
    town.save(
        tmp_path / "east.tif",
        deep[..., 320:] // 4,
        transform=north_up(town.grid.west + 80, town.grid.north),
    )
    rgb = open_sheets([tmp_path]).read(town.grid).rgb
    assert rgb[:, 330:].mean() == pytest.approx(town.scene.rgb[:, 330:].mean() / 4, abs=1)


@pytest.mark.parametrize("tag", [ColorInterp.undefined, ColorInterp.alpha])
def test_infrared_is_ignored_even_when_tagged_as_alpha(town, clean, trace, tmp_path, tag):
    infrared = np.where(town.bands[1] > 150, 0, town.bands[1])[None]
    path = town.save(tmp_path / "in.tif", np.concatenate([town.bands, infrared]))
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, tag]
    assert_same(trace(path), clean)
    assert trace.result.nodata_share == 0


def test_band_order_comes_from_tags_or_the_user(town, clean, trace, tmp_path):
    path = town.save(tmp_path / "in.tif", town.bands[::-1], photometric="minisblack")
    assert f1(trace(path, bands=[3, 2, 1]), clean) == pytest.approx(1)
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    assert (open_sheets([path]).read(town.grid).rgb == town.scene.rgb).all()
    with pytest.raises(SidewalkMapperError, match="3 band"):
        trace(path, bands=[1, 2, 4])


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("in.jp2", "JP2OpenJPEG", {"quality": 60}),
        ("IN.TIF", "COG", {}),
        ("in.vrt", "VRT", {}),
        ("Улица 街 a.tif", "GTiff", {}),
    ],
)
def test_formats_and_names(town, clean, trace, tmp_path, name, driver, options):
    rasterio.shutil.copy(town.image, tmp_path / name, driver=driver, **options)
    assert_same(trace(tmp_path / name), clean)


def test_mbtiles(town, clean, trace, tmp_path):
    rasterio.shutil.copy(
        town.save_in(tmp_path / "in.tif", "EPSG:3857"),
        tmp_path / "in.mbtiles",
        driver="MBTiles",
        resampling="cubic",
    )
    assert_same(trace(tmp_path / "in.mbtiles"), clean)


def test_ground_control_points(town, clean, trace, tmp_path):
    points = [
        GroundControlPoint(row, column, *town.grid.transform @ (column, row))
        for row in (0, 640)
        for column in (0, 640)
    ]
    assert_same(trace(write_raster(tmp_path / "in.tif", town.bands, gcps=points, crs=CRS)), clean)


def save_with_world_file(town, path, world_suffix):
    Image.fromarray(town.scene.rgb).save(path, quality=95)
    numbers = [0.25, 0, 0, -0.25, town.grid.west + 0.125, town.grid.north - 0.125]
    path.with_suffix(world_suffix).write_text("".join(f"{number}\r\n" for number in numbers))
    return path


@pytest.mark.parametrize("suffixes", [(".png", ".pgw", ".prj"), (".JPG", ".JGW", ".PRJ")])
def test_world_file_with_a_prj(town, clean, trace, tmp_path, suffixes):
    path = save_with_world_file(town, tmp_path / f"in{suffixes[0]}", suffixes[1])
    path.with_suffix(suffixes[2]).write_text(ProjCRS(CRS).to_wkt("WKT1_ESRI"))
    assert_same(trace(path), clean)


def test_world_file_without_a_crs(town, clean, trace, tmp_path):
    path = save_with_world_file(town, tmp_path / "in.png", ".pgw")
    with pytest.raises(SidewalkMapperError, match="--image-crs"):
        trace(path)
    with pytest.raises(SidewalkMapperError, match="not on the Earth"):
        trace(path, image_crs="EPSG:4326")
    assert_same(trace(path, image_crs=CRS), clean)


def test_photo_with_no_georeference(town, clean, trace, tmp_path):
    Image.fromarray(town.scene.rgb).save(tmp_path / "photo.png")
    with pytest.raises(SidewalkMapperError, match="--image-bounds"):
        trace(tmp_path / "photo.png")
    assert_same(trace(tmp_path / "photo.png", image_bounds=town.grid.bounds, image_crs=CRS), clean)


def test_palette(town, clean, trace, tmp_path):
    indexed = Image.fromarray(town.scene.rgb).quantize(256)
    path = town.save(tmp_path / "in.tif", np.asarray(indexed)[None], photometric="palette")
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(
            1, dict(enumerate(np.reshape(indexed.getpalette(), (-1, 3)).tolist()))
        )
    assert (open_sheets([path]).read(town.grid).rgb == np.asarray(indexed.convert("RGB"))).all()
    assert_same(trace(path), clean)


def test_grey_is_traced_with_a_note(town, clean, trace, tmp_path):
    grey = cv2.cvtColor(town.scene.rgb, cv2.COLOR_RGB2GRAY)[None]
    assert f1(trace(town.save(tmp_path / "in.tif", grey)), clean) > 0.8
    assert "expects colour" in trace.result.notes[0]


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("value", [0, 255])
def test_no_path_runs_along_or_inside_a_collar(town, clean, trace, tmp_path, value, declared):
    bands = town.bands.copy()
    rows, columns = np.indices(bands.shape[1:])
    bands[:, rows + columns < 400] = value
    network = trace(town.save(tmp_path / "in.tif", bands, nodata=value if declared else None))
    collar = shapely.Polygon(town.grid.to_world(np.array([[0, 0], [100, 0], [0, 100]])))
    assert network.clipped(collar.buffer(-0.3)).length_m == 0
    assert (
        network.clipped(collar.buffer(4)).length_m
        <= clean.clipped(collar.buffer(5) - collar).length_m + 2
    )
    assert_same(network, clean.clipped(town.grid.box - collar))
    assert trace.result.nodata_share == pytest.approx(collar.area / 160**2, abs=0.01)


@pytest.mark.parametrize("value", [0, 255])
def test_a_burnt_out_roof_or_shadow_at_a_windows_edge_is_not_a_collar(town, tmp_path, value):
    bands = town.bands.copy()
    bands[:, 200:400, 200:400] = value
    half, _ = town.grid.part(shapely.affinity.translate(town.grid.box, 80).bounds)
    assert open_sheets([town.save(tmp_path / "in.tif", bands)]).read(half).valid.all()


def test_shadow_at_the_nodata_value_is_not_a_hole(town, tmp_path):
    bands = town.bands.copy()
    bands[0, 100:300, 100:300] = 0
    bands[:, 200:203, 200:204] = 0
    assert (
        open_sheets([town.save(tmp_path / "in.tif", bands, nodata=0)]).read(town.grid).valid.all()
    )


@pytest.mark.parametrize(("height", "width"), [(120, 640), (333, 211)])
def test_strips_and_odd_sizes_are_traced_to_their_edges(
    town, clean, trace, tmp_path, height, width
):
    network = trace(town.save(tmp_path / "in.tif", town.bands[:, :height, :width]))
    box = shapely.box(
        town.grid.west, town.grid.north - height / 4, town.grid.west + width / 4, town.grid.north
    )
    assert f1(network, clean.clipped(box)) > 0.85
    tips = shapely.points(network.xy[network.degree == 1])
    assert np.median(shapely.distance(tips, box.boundary)) < 0.3


def test_a_few_pixels_are_an_empty_map(town, trace, tmp_path):
    assert trace(town.save(tmp_path / "in.tif", town.bands[:, :3, :5])).length_m == 0


def test_sheets_in_different_crss_make_one_network(town, clean, trace, tmp_path):
    sheets = tmp_path / "sheets"
    sheets.mkdir()
    town.save(sheets / "a.tif", town.bands[:, :330, :301])
    town.save(
        sheets / "b.TIF",
        town.bands[:, :330, 301:],
        transform=north_up(town.grid.west + 75.25, town.grid.north),
    )
    with rasterio.open(town.save_in(tmp_path / "feet.tif", "EPSG:2249")) as feet:
        south = {"transform": feet.transform @ Affine.translation(0, 400), "crs": feet.crs}
        write_raster(sheets / "c.tif", feet.read()[:3, 400:], **south)
    for network in (trace(sheets), trace(*sorted(sheets.iterdir()))):
        assert_same(network, clean)
        inner = town.grid.box.buffer(-3)
        dead_ends = [
            shapely.contains_xy(inner, *one.xy[one.degree == 1].T).sum() for one in (network, clean)
        ]
        assert dead_ends[0] <= dead_ends[1] + 1


@pytest.mark.parametrize("form", ["folder", "gdal2tiles", "template", "backslashes"])
def test_folder_of_tiles(town, clean, trace, tmp_path, form):
    root = tmp_path / "мои tiles [1]"
    for x, y, z in mercantile.tiles(*town.bbox, 19):
        path = root / f"{z}/{x}/{2**z - 1 - y if form == 'gdal2tiles' else y}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        if tile := town.tile(z, x, y):
            path.write_bytes(tile)
    if form == "gdal2tiles":
        (root / "tilemapresource.xml").touch()
    given = {
        "template": f"{root}/{{z}}/{{x}}/{{y}}.png",
        "backslashes": f"{root}\\{{z}}\\{{x}}\\{{y}}.png",
    }
    assert_same(trace(given.get(form, root)), clean)


def test_coarse_imagery_is_refused_unless_allowed(town, trace, tmp_path):
    path = town.save(
        tmp_path / "in.tif",
        town.bands[:, ::3, ::3],
        transform=north_up(town.grid.west, town.grid.north, 0.75),
    )
    with pytest.raises(SidewalkMapperError, match=r"0\.75 m.*0\.7 m.*--allow-coarse"):
        trace(path)
    assert trace(path, allow_coarse=True).length_m > 0


def test_half_a_metre_is_fine_enough(town, clean, trace, tmp_path):
    assert_same(trace(town.save_in(tmp_path / "in.tif", CRS, 320)), clean)


@pytest.mark.parametrize("name", ["cut.tif", "cut.jpg", "cut.png"])
def test_truncated_file_is_named(town, trace, tmp_path, name):
    path = (
        town.save(tmp_path / name)
        if name == "cut.tif"
        else save_with_world_file(town, tmp_path / name, ".wld")
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SidewalkMapperError, match=name):
        trace(path, image_crs=CRS)
    assert not (tmp_path / "out.gpkg").exists()


@pytest.mark.parametrize("marked", ["nodata", "alpha"])
def test_an_empty_window_is_not_read_but_a_thin_strip_is(town, tmp_path, monkeypatch, marked):
    bands = np.zeros((4 if marked == "alpha" else 3, 640, 640), np.uint8)
    bands[:, :, 20:32] = 200
    profile = {"nodata": 0} if marked == "nodata" else {"alpha": "yes", "photometric": "rgb"}
    imagery = open_sheets([town.save(tmp_path / "in.tif", bands, **profile)])
    assert imagery.read(town.grid).valid[:, 22:30].all()
    monkeypatch.setattr(Bands, "read", None)
    west, *others = town.grid.bounds
    assert not imagery.read(town.grid.part((west + 40, *others))[0]).valid.any()
