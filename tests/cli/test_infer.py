import json
import os
import pty
import sqlite3
import subprocess
import sys

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image

from sidewalkmapper import SidewalkMapperError, infer
from sidewalkmapper.geo.windows import WINDOW_M
from tests.support.town import (
    CRS,
    QUICK,
    assert_same,
    command,
    f1,
    north_up,
    quick_infer,
    read_network,
    run_cli,
    write_shapes,
)


def test_the_geopackage_keeps_the_contract(town, tmp_path):
    done = run_cli(
        "infer", town.image, "--out", tmp_path / "out.gpkg", "--preview", tmp_path / "out.png"
    )
    assert done.returncode == 0, done.stderr
    assert "km crossing" in done.stdout
    assert "Tracing" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.gpkg", "out.png"]
    assert pyogrio.list_layers(tmp_path / "out.gpkg")[:2].tolist() == [
        ["edges", "LineString"],
        ["nodes", "Point"],
    ]
    edges, nodes = (
        geopandas.read_file(tmp_path / "out.gpkg", layer=name).set_index("id")
        for name in ("edges", "nodes")
    )
    assert list(edges.columns) == [
        "u",
        "v",
        "kind",
        "length_m",
        "confidence",
        "component",
        "markings",
        "width_m",
        "geometry",
    ]
    assert edges.crs == CRS
    assert edges.index.is_unique
    for end, column in ((0, "u"), (-1, "v")):
        assert np.array_equal(
            shapely.get_coordinates(shapely.get_point(edges.geometry, end)),
            nodes.loc[edges[column]].get_coordinates(),
        )
    assert nodes.sort_index().degree.tolist() == np.bincount([*edges.u, *edges.v])[1:].tolist()
    for node in nodes.index[nodes.degree == 2]:
        meeting = edges[(edges.u == node) | (edges.v == node)]
        assert meeting.kind.is_unique
    assert np.allclose(edges.length_m, edges.length, atol=0.01)
    assert edges.confidence.between(0, 1).all()
    assert not edges.sindex.query(edges.geometry, "crosses").size
    metadata = pyogrio.read_info(tmp_path / "out.gpkg", "edges")["layer_metadata"]
    assert {"imagery", "model", "settings", "version"} <= metadata.keys()
    assert f1(read_network(tmp_path / "out.gpkg"), town.truth) > 0.93


def test_geojson_and_another_crs_hold_the_same_edges(town, clean, tmp_path):
    quick_infer(town.image, tmp_path / "out.geojson")
    quick_infer(town.image, tmp_path / "out.gpkg", crs="EPSG:2249")
    assert "crs" not in json.loads((tmp_path / "out.geojson").read_text())
    feet = geopandas.read_file(tmp_path / "out.gpkg", layer="edges")
    assert feet.length.sum() * 0.3048 == pytest.approx(feet.length_m.sum(), rel=1e-3)
    for name in ("out.geojson", "out.gpkg"):
        assert np.allclose(read_network(tmp_path / name).xy, clean.xy, rtol=0, atol=0.002)


def test_the_same_input_gives_the_same_output_with_any_number_of_workers(town, trace, tmp_path):
    on_a_corner = town.save(
        tmp_path / "in.tif", transform=north_up(WINDOW_M * 1030 - 80, WINDOW_M * 14660 + 80)
    )
    one, three = trace(on_a_corner, workers=1), trace(on_a_corner, workers=3)
    assert run_cli("infer", *QUICK, on_a_corner, "--out", tmp_path / "again.gpkg").returncode == 0
    assert np.array_equal(one.xy, three.xy)
    assert np.array_equal(one.xy, read_network(tmp_path / "again.gpkg").xy)


def test_an_interrupted_run_continues_but_never_on_other_imagery(town, trace, tmp_path, cache):
    place = north_up(WINDOW_M * 1030 - 80, WINDOW_M * 14660 + 80)
    image = town.save(tmp_path / "in.tif", transform=place)
    whole = trace(image)
    before = (tmp_path / "out.gpkg").read_bytes()

    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    for replaced in (False, True):
        with pytest.raises(KeyboardInterrupt):
            trace(image, progress=interrupt)
        assert len(list(cache.rglob("*.npz"))) == 4
        assert replaced or (tmp_path / "out.gpkg").read_bytes() == before
        if replaced:
            town.save(image, town.bands[:, ::-1], transform=place)
        assert np.array_equal(trace(image).xy, whole.xy) != replaced


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson"])
def test_imagery_with_no_paths_gives_valid_empty_layers(town, tmp_path, name):
    lawn = (
        np.random.default_rng(0).normal([[[80]], [[110]], [[60]]], 4, (3, 300, 300)).astype("uint8")
    )
    result = infer(town.save(tmp_path / "in.tif", lawn), tmp_path / name)
    assert "No paths were found" in result.notes[0]
    assert all(
        geopandas.read_file(result.path, layer=layer).empty
        for layer, _ in pyogrio.list_layers(result.path)[:2]
    )


@pytest.mark.parametrize(
    ("image", "out", "message"),
    [
        ("missing.tif", "new.gpkg", "does not exist"),
        ("notes.tif", "new.gpkg", "not a raster"),
        ("photo.jpg", "new.gpkg", "--image-bounds"),
        ("in.tif", "old.gpkg", "--overwrite"),
        ("in.tif", "nowhere/new.gpkg", "Cannot write"),
        ("in.tif", "new.xyz", "format"),
    ],
)
def test_bad_input_gets_one_clear_error_and_loses_nothing(town, tmp_path, image, out, message):
    town.save(tmp_path / "in.tif")
    Image.fromarray(town.scene.rgb).save(tmp_path / "photo.jpg")
    for name in ("notes.tif", "old.gpkg"):
        (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run_cli("infer", tmp_path / image, "--out", tmp_path / out)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: ")
    assert done.stderr.count("\n") == 1
    assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_input_is_never_the_output(town, trace, tmp_path):
    area = write_shapes(tmp_path / "out.gpkg", [town.grid.box])
    with pytest.raises(SidewalkMapperError, match="also an input"):
        trace(town.image, area=area)
    (tmp_path / "sheets/north").mkdir(parents=True)
    sheet = town.save(tmp_path / "sheets/north/photo.png", driver="PNG")
    with pytest.raises(SidewalkMapperError, match="also an input"):
        infer(tmp_path / "sheets", tmp_path / "a.gpkg", preview=sheet, overwrite=True)
    for _ in range(2):
        infer(
            tmp_path / "sheets",
            tmp_path / "a.gpkg",
            preview=tmp_path / "sheets/map.png",
            overwrite=True,
        )


def test_overwriting_keeps_the_users_other_layers(town, clean, trace, tmp_path):
    write_shapes(tmp_path / "out.gpkg", [town.grid.box], layer="my wards", name=["Ward 5"])
    trace(town.image, min_confidence=0.99)
    assert_same(trace(town.image), clean)
    assert geopandas.read_file(tmp_path / "out.gpkg", layer="my wards").name.tolist() == ["Ward 5"]


def test_a_geopackage_that_is_being_edited_is_left_alone(town, trace, tmp_path):
    editor = sqlite3.connect(write_shapes(tmp_path / "out.gpkg", [town.grid.box]))
    editor.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text);")
    with pytest.raises(SidewalkMapperError, match="being edited"):
        trace(town.image)
    editor.close()


def test_min_confidence_drops_edges(town, clean, trace):
    trace(town.image)
    middle = geopandas.read_file(trace.result.path, layer="edges").confidence.median()
    assert 0 < trace(town.image, min_confidence=middle).length_m < clean.length_m
    assert geopandas.read_file(trace.result.path, layer="edges").confidence.min() >= middle - 1e-3


def test_seeds_are_walked_from_first(town, clean, trace, tmp_path):
    (tmp_path / "seeds.csv").write_text(
        "lon,lat\n{},{}\n".format(*town.lonlat(*town.scene.paths.middles[9]))
    )
    seeded = trace(town.image, seeds=tmp_path / "seeds.csv")
    assert_same(seeded, clean)
    assert not np.array_equal(seeded.xy, clean.xy)
    (tmp_path / "seeds.csv").write_text("lat,lon\n{},{}\n".format(*town.lonlat(9, 9)))
    with pytest.raises(SidewalkMapperError, match="swapped"):
        trace(town.image, seeds=tmp_path / "seeds.csv")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_unless_no_color_is_set(no_color):
    script = (
        "from sidewalkmapper.cli.display import *\nwith progress_bar('Tracing') as show: show(1, 1)"
    )
    reader, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", script],
        stderr=terminal,
        env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"},
        check=True,
    )
    assert (b"\x1b" in os.read(reader, 9999)) != bool(no_color)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command("infer", "--help")[1:]],
        capture_output=True,
        text=True,
    )
    assert "--bbox" in done.stdout
    assert not {"numpy", "torch", "shapely"} & {
        line.rpartition("|")[2].strip() for line in done.stderr.splitlines()
    }


def test_demo(tmp_path):
    done = run_cli("demo", cwd=tmp_path)
    assert "synthetic" in done.stdout
    assert read_network(tmp_path / "demo/paths.gpkg", None).length_m > 2000
    assert Image.open(tmp_path / "demo/paths.png").width >= 1280
