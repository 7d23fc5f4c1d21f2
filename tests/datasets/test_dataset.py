import geopandas
import numpy as np
import pytest
import shapely

from sidewalkmapper import SidewalkMapperError, dataset, infer
from sidewalkmapper.datasets.layouts import open_splits
from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.geo.grid import Grid
from tests.support.server import overpass_reply
from tests.support.town import CRS, f1, run_cli, write_lines, write_raster, write_shapes

GRID = Grid(CRS, 329_500, 4_691_300, 0.25, 1280, 1280)
UNMAPPED = shapely.box(329_564, 4_691_108, 329_692, 4_691_236)


@pytest.fixture(scope="module")
def district(tmp_path_factory):
    scene = synthetic_scene(4, 320, plain=True)
    path = tmp_path_factory.mktemp("district") / "image.tif"
    write_raster(path, scene.rgb.transpose(2, 0, 1), crs=CRS, transform=GRID.transform)
    return path, scene.paths.moved(GRID.to_world(scene.paths.xy))


def sites_of(folder):
    (train,), (val,) = open_splits(folder, ["train", "val"]).values()
    return train, val


def test_ill_mapped_blocks_are_left_out_and_the_rest_is_split_by_area(district, tmp_path):
    image, truth = district
    lines = write_lines(tmp_path / "lines.gpkg", truth.clipped(GRID.box - UNMAPPED))
    done = run_cli("dataset", image, "--lines", lines, "--out", tmp_path / "new!/set")
    assert done.returncode == 0, done.stderr
    train, val = sites_of(tmp_path / "new!/set")
    used = train.area.union(val.area)
    assert train.area.intersection(val.area).area < 1
    assert 0.15 < val.paths.length_m / (train.paths.length_m + val.paths.length_m) < 0.3
    assert truth.clipped(UNMAPPED & used).length_m < 0.1 * truth.clipped(UNMAPPED).length_m
    assert truth.clipped(used).length_m > 0.97 * truth.clipped(GRID.box - UNMAPPED).length_m
    traced = infer(tmp_path / "new!/set/val/val/image.tif", tmp_path / "val.gpkg")
    assert sum(traced.km.values()) * 1000 == pytest.approx(val.paths.length_m, rel=0.15)
    assert f1(val.paths, truth.clipped(val.area)) > 0.99
    assert set(val.paths["kind"]) == set(truth.clipped(val.area)["kind"])

    result = dataset(image, tmp_path / "all", lines=lines, keep_all=True)
    assert result.km2["train"] + result.km2["val"] == pytest.approx(0.32**2, rel=1e-3)


def test_from_openstreetmap_a_sidewalk_that_is_only_a_tag_is_missing(
    district, server, tmp_path, monkeypatch
):
    _, truth = district
    lawn = np.random.default_rng(0).normal([[[80]], [[110]], [[60]]], 4, (3, 1280, 1280))
    blind = write_raster(
        tmp_path / "lawn.tif", lawn.astype("uint8"), crs=CRS, transform=GRID.transform
    )
    mapped = truth.clipped(GRID.box - UNMAPPED)
    street = shapely.LineString([(329_590, 4_691_200), (329_670, 4_691_200)])
    shapes = geopandas.GeoSeries([street, *mapped.chain_lines(mapped.chains())], crs=CRS)
    ways = [(list(line.coords), {"highway": "footway"}) for line in shapes.to_crs(4326)]
    ways[0][1].update(highway="residential", sidewalk="both")
    server.answer = lambda request: overpass_reply(ways)
    monkeypatch.setenv("SIDEWALKMAPPER_OVERPASS_URL", server.url)
    result = dataset(blind, tmp_path / "set", lines="osm")
    blocks = geopandas.read_file(tmp_path / "set/blocks.gpkg")
    left_out = blocks[blocks["use"] == "incomplete"]
    assert len(left_out)
    assert left_out.intersects(street).all()
    assert sum(result.path_km.values()) * 1000 == pytest.approx(mapped.length_m, rel=0.01)
    assert "ODbL" in result.attribution


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ([(5e5, 4e6), (5e5, 4.1e6)], "No path"),
        ([(329_600, 4_691_200), (329_605, 4_691_200)], "Too few blocks"),
    ],
)
def test_unusable_lines_are_named_and_leave_nothing(district, tmp_path, line, message):
    lines = write_shapes(tmp_path / "lines.gpkg", [shapely.LineString(line)])
    with pytest.raises(SidewalkMapperError, match=message):
        dataset(district[0], tmp_path / "set", lines=lines)
    with pytest.raises(SidewalkMapperError, match="new or empty"):
        dataset(district[0], tmp_path, lines=lines)
    assert list(tmp_path.iterdir()) == [lines]
