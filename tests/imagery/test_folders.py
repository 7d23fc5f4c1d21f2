"""Folders as users have them, and the filler that sheets come with."""

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.geo.grid import Grid
from tests.support.services import error_in, look
from tests.support.town import CRS, north_up


def save_at(town, path, bands, row=0, column=0, pixel=0.25, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = north_up(town.grid.west + column / 4, town.grid.north - row / 4, pixel)
    return town.save(path, bands, transform=place, **profile)


def false_colour(bands):
    red, green, blue = bands.astype(int)
    return np.stack([red + 8 * (2 * green - red - blue).clip(0, 20), red, green]).clip(0, 255)


@pytest.mark.parametrize("name", ["a.tif", "z.tif"])
@pytest.mark.parametrize(
    "stray", ["heights", "heights in cm", "hillshade", "infrared", "overview", "preview"]
)
def test_what_is_not_the_orthophoto_is_left_out_and_named(town, tmp_path, stray, name):
    town.save(tmp_path / "ortho.tif")
    wider, path = np.tile(town.bands, (1, 2, 2)), tmp_path / name
    if stray == "preview":
        Image.fromarray(town.scene.rgb).save(path := path.with_suffix(".png"))
    else:
        bands, pixel = {
            "heights": (wider[:1].astype("float32") + 300, 0.2),
            "heights in cm": (wider[:1].astype("uint16") * 99, 0.2),
            "hillshade": (wider[:1], 0.25),
            "infrared": (false_colour(wider).astype("uint8"), 0.2),
            "overview": (wider[:, ::8, ::8], 2),
        }[stray]
        save_at(town, path, bands, pixel=pixel)
    for given in ([tmp_path], sorted(tmp_path.iterdir())):
        ground, patch = look(town.grid, *given)
        assert patch.valid.all() and error_in(patch, town.scene.rgb) == 0
        assert ground.area.area == pytest.approx(160**2, rel=1e-3)
        (note,) = ground.notes
        assert note.startswith("Left out") and note.endswith(f"{path.name}.")


def test_heights_do_not_stop_named_bands_nor_stand_in_for_coarse_imagery(town, tmp_path):
    town.save(tmp_path / "dsm.tif", town.bands[:1].astype("float32"))
    town.save(tmp_path / "ortho.tif", town.bands[::-1], photometric="minisblack")
    assert error_in(look(town.grid, tmp_path, bands=[3, 2, 1])[1], town.scene.rgb) == 0
    save_at(town, tmp_path / "ortho.tif", town.bands[:, ::8, ::8], pixel=2)
    with pytest.raises(SidewalkMapperError, match=r"ortho\.tif has 2\.00 m"):
        look(town.grid, tmp_path)


def test_colour_infrared_alone_is_used_with_a_note(town, tmp_path):
    bands = np.concatenate([false_colour(town.bands), town.bands[2:]]).astype("uint8")
    path = town.save(tmp_path / "in.tif", bands, photometric="minisblack")
    ground, patch = look(town.grid, path)
    assert patch.valid.all()
    assert "infrared" in ground.notes[0] and "--bands" in ground.notes[0]
    ground, patch = look(town.grid, path, bands=[2, 3, 4])
    assert (ground.notes, error_in(patch, town.scene.rgb)) == ((), 0)


def test_no_real_site_is_taken_for_infrared(data, town):
    paths = list(data.glob("sites/*/*/image.tif"))
    assert paths
    assert not [note for path in paths for note in look(town.grid, path)[0].notes]


def test_sheets_in_subfolders_are_read(town, tmp_path):
    for at, name in enumerate(["a.tif", "2023/04/7.tif", "east/a.tif", "east/far/b.TIF"]):
        save_at(town, tmp_path / name, town.bands[..., at * 160 :][..., :160], column=at * 160)
    (tmp_path / "east/._a.tif").write_bytes(b"a Mac's own file")
    ground, patch = look(town.grid, tmp_path)
    assert patch.valid.all() and error_in(patch, town.scene.rgb) == 0
    assert (ground.imagery.name, ground.notes) == ("7.tif and 3 more", ())


def test_a_missing_inner_sheet_is_a_hole(town, trace, tmp_path):
    for row, column in {(y, x) for y in (0, 200, 400) for x in (0, 200, 400)} - {(200, 200)}:
        bands = town.bands[:, row : row + 200, column : column + 200]
        save_at(town, tmp_path / f"sheets/{row}-{column}.tif", bands, row, column)
    trace(tmp_path / "sheets")
    assert trace.result.nodata_share == pytest.approx(1 / 9, abs=0.01)
    assert "has no imagery" in trace.result.notes[-1]


@pytest.mark.parametrize(
    ("grey", "side_m", "has_vents", "is_hole"),
    [
        (255, 71, False, True),
        (255, 50, False, False),
        (255, 120, True, False),
        (0, 71, False, False),
        (0, 150, True, False),
        (0, 150, False, True),
    ],
)
@pytest.mark.parametrize("collar", [None, 255])
def test_a_gap_is_a_hole_and_a_roof_or_shadow_is_not_whichever_part_a_window_sees(
    town, tmp_path, grey, side_m, has_vents, is_hole, collar
):
    bands, end = np.tile(town.bands, (1, 2, 2)), 300 + side_m * 4
    bands[:, 300:end, 300:end] = grey
    if has_vents:
        bands[:, 420:424, 420:424] = 120
    if collar:
        bands[:, :40] = collar
    path = town.save(tmp_path / "in.tif", bands)
    for seen_px in (1280, 380):
        grid = Grid(CRS, town.grid.west, town.grid.north, 0.25, seen_px, seen_px)
        valid = look(grid, path)[1].valid
        assert (valid[305 : end - 5, 305 : end - 5] != is_hole).all()
        assert valid[50:290].all()


@pytest.mark.parametrize("grey", [255, 250, 8, 0])
@pytest.mark.parametrize(("width_px", "compress"), [(8, None), (100, None), (100, "jpeg")])
def test_a_collar_gives_way_to_the_next_sheet(town, tmp_path, grey, width_px, compress):
    west = town.bands[..., : 320 + width_px].copy()
    west[..., 320:] = grey
    save_at(town, tmp_path / "a.tif", west, compress=compress, jpeg_quality=90, tiled=True)
    save_at(town, tmp_path / "b.tif", town.bands[..., 300:], column=300)
    rgb, valid = look(town.grid, tmp_path)[1]
    assert valid.all()
    assert (rgb == town.scene.rgb)[:, 320:].all()


@pytest.mark.parametrize(
    ("dtype", "white", "nodata"),
    [("uint16", 4095, 0), ("uint16", 2047, 65535), ("float32", 1, np.nan), ("float32", 1, -9999)],
)
def test_a_deep_corridor_in_a_raster_of_nodata(town, tmp_path, dtype, white, nodata):
    path, strip = tmp_path / "in.tif", town.scene.rgb[:120]
    profile = {"nodata": nodata, "tiled": True, "sparse_ok": True}
    with rasterio.open(
        path, "w", "GTiff", 3000, 3000, 3, CRS, town.grid.transform, dtype, **profile
    ) as dataset:
        deep = (strip.transpose(2, 0, 1) / 255 * white).astype(dtype)
        dataset.write(deep, window=((0, 120), (0, 640)))
    rgb, valid = look(town.grid, path)[1]
    assert valid[:120].all() and not valid[125:].any()
    assert np.abs(rgb[:120].astype(int) - strip).max() <= 1


@pytest.mark.parametrize(("pixel", "is_noted"), [(0.5, False), (0.6, True), (0.7, True)])
def test_imagery_up_to_70_cm_is_used_with_a_note_past_50(town, tmp_path, pixel, is_noted):
    ground, _ = look(town.grid, save_at(town, tmp_path / "in.tif", town.bands, pixel=pixel))
    note = f"in.tif has {pixel:.2f} m a pixel, at which faint and narrow paths are missed."
    assert ground.notes == (note,) * is_noted
    assert ground.area.contains(shapely.centroid(town.grid.box))
