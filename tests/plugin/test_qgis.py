import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import quote

import geopandas
import numpy as np
import pytest
import rasterio.shutil
import shapely
from PIL import Image
from scipy.sparse.csgraph import dijkstra

from sidewalkmapper import convert, infer
from sidewalkmapper.formats.palette import KIND_COLOURS, STATE_COLOURS
from sidewalkmapper.geo.windows import WINDOW_M
from sidewalkmapper.network.kinds import CROSSING, SIDEWALK
from tests.support.programs import Qgis
from tests.support.town import (
    AWKWARD,
    CRS,
    assert_same,
    north_up,
    read_network,
    write_raster,
    write_shapes,
)

FAST = 0  # Its place in the list of qualities.


@pytest.fixture(scope="module")
def qgis(tmp_path_factory):
    return Qgis(tmp_path_factory.mktemp("home"))


def share_of(picture, colour):
    pixels = np.asarray(Image.open(picture).convert("RGB"), int)
    return (np.abs(pixels - colour).max(axis=2) < 12).mean()


def test_every_layer_opens_styled(qgis, town, tmp_path):
    bands = town.bands.copy()
    bands[:, :100, :100] = 0
    street = shapely.LineString(town.grid.to_world(np.array([[0, 80], [160, 80]])))
    roads = write_shapes(tmp_path / "roads.gpkg", [street])
    out = infer(town.save(tmp_path / "in.tif", bands, nodata=0), tmp_path / "o.gpkg", roads=roads)
    names = [
        "review",
        "nodes",
        "edges",
        "gaps",
        "streets",
        "nodata",
        "coverage",
        "sight",
        "as_written",
    ]
    renderers = qgis.script("render.py", tmp_path / "map.png", out.path, "-", *names)
    assert list(renderers) == names
    assert "singleSymbol" not in renderers.values()
    for colour in (KIND_COLOURS["sidewalk"], KIND_COLOURS["crossing"]):
        assert share_of(tmp_path / "map.png", colour) > 1e-4
    assert sum(share_of(tmp_path / "map.png", ink) for ink in STATE_COLOURS.values()) > 1e-3


def test_a_doubtful_edge_is_fainter_and_the_users_own_style_survives(qgis, tmp_path):
    lines = [shapely.LineString([(5e5, 4e6 + y), (5e5 + 90, 4e6 + y + 9)]) for y in (0, 40)]
    ours = {"u": 1, "v": 2, "length_m": 0, "kind": "sidewalk", "confidence": [0.2, 0.9]}
    drawn = write_shapes(tmp_path / "drawn.gpkg", lines, **ours)
    out = convert(drawn, tmp_path / "out.gpkg").path
    qgis.script("render.py", tmp_path / "map.png", out, "-", "edges")
    green = np.asarray(Image.open(tmp_path / "map.png").convert("RGB"))[..., 1]
    sure, doubtful = np.array_split(green, 2)
    assert sure.min() < 80 < 120 < doubtful.min() < 240

    with closing(sqlite3.connect(out)) as database, database:
        database.execute(
            "UPDATE layer_styles SET description = 'mine', styleQML = (SELECT styleQML FROM "
            "layer_styles WHERE f_table_name = 'nodes') WHERE f_table_name = 'review'"
        )
    convert(drawn, out, overwrite=True)
    renderers = qgis.script("render.py", tmp_path / "map.png", out, "-", "edges", "review")
    assert renderers == {"edges": "categorizedSymbol", "review": "RuleRenderer"}


def test_the_styles_sort_edges_by_what_was_measured_and_the_forms_are_there(qgis, tmp_path):
    lines = [shapely.LineString([(5e5, 4e6 + y), (5e5 + 90, 4e6 + y)]) for y in (0, 40, 80)]
    values = {
        "width_m": [1.0, 2.5, None],
        "markings": [None, "no", "yes"],
        "incline": [-0.1, None, 0.01],
    }
    out = convert(write_shapes(tmp_path / "in.gpkg", lines, **values), tmp_path / "out.gpkg").path
    seen = qgis.script("looks.py", out)
    assert seen["Width"] == ["Under 1.2 m", "2 m or more", "Not known"]
    assert seen["Markings"] == ["other", "no", "yes"]
    assert seen["Slope"] == ["8.3% or more", "Not known", "Under 5.0%"]
    assert (seen["kerb"][0], seen["kerb"][1][:4]) == (
        "ValueMap",
        ["flush", "lowered", "raised", "rolled"],
    )
    assert seen["done"][0] == "CheckBox"


def test_the_plugin_exports_a_corrected_network_with_every_input(qgis, town, clean, tmp_path):
    edited = shutil.copy(town.folder / "clean.gpkg", tmp_path / "edited.gpkg")
    edges = geopandas.read_file(edited, layer="edges")
    gone = edges[edges.kind == "sidewalk"].length_m.idxmax()
    edges.drop(gone).to_file(edited, layer="edges")
    roads = town.scene.roads.moved(town.grid.to_world(town.scene.roads.xy))
    heights = np.tile(np.arange(200, dtype="float32") / 20, (1, 200, 1))
    place = north_up(town.grid.west - 20, town.grid.north + 20, 1)
    qgis.algorithm(
        "sidewalkmapper:export",
        INPUT=f"{edited}|layername=edges",
        ROADS=write_shapes(tmp_path / "roads.gpkg", roads.chain_lines(roads.chains())),
        DESTINATIONS=write_shapes(tmp_path / "stops.gpkg", [edges.centroid[gone]]),
        DEM=write_raster(tmp_path / "dem.tif", heights, crs=CRS, transform=place),
        OUTPUT=tmp_path / "out.gpkg",
    )
    found = {
        n: geopandas.read_file(tmp_path / "out.gpkg", layer=n)
        for n in ("edges", "rejected", "gaps")
    }
    assert found["rejected"].edge_id.tolist() == [edges.id[gone]]
    assert found["gaps"].geometry[0].distance(edges.geometry[gone]) < 2
    assert found["edges"].steepest.max() == pytest.approx(0.05, abs=0.002)


def test_qgis_routes_round_a_block_and_over_a_crossing(qgis, town, clean, tmp_path):
    """Between two far corners of the town, as the truth routes."""
    truth = town.truth
    on_sidewalk = np.unique(truth.segments[truth["kind"] == SIDEWALK])
    inner = on_sidewalk[shapely.contains_xy(town.grid.box.buffer(-15), *truth.xy[on_sidewalk].T)]
    start, end = (inner[pick(truth.xy[inner].sum(axis=1))] for pick in (np.argmin, np.argmax))
    qgis.algorithm(
        "native:shortestpathpointtopoint",
        INPUT=f"{town.folder / 'clean.gpkg'}|layername=edges",
        STRATEGY=0,
        TOLERANCE=0,
        START_POINT="{},{} [{}]".format(*truth.xy[start], CRS),
        END_POINT="{},{} [{}]".format(*truth.xy[end], CRS),
        OUTPUT=tmp_path / "route.gpkg",
    )
    route = geopandas.read_file(tmp_path / "route.gpkg").geometry[0]
    assert route.length == pytest.approx(dijkstra(truth.ways.matrix(), indices=start)[end], rel=0.1)
    assert route.length > 1.1 * np.hypot(*(truth.xy[start] - truth.xy[end]))
    assert clean.keep(clean["kind"] == CROSSING).clipped(route.buffer(0.01)).length_m > 5


def test_the_plugin_runs_through_qgis_process_and_names_stay_text(qgis, town, clean, tmp_path):
    name = "-x 'a' $(touch run) `touch run`; <b>& 道"
    image = town.save(tmp_path / f"{name}.tif")
    half = town.truth.clipped(shapely.box(*town.grid.box.centroid.coords[0], *town.grid.bounds[2:]))
    known = write_shapes(tmp_path / "known.gpkg", half.lines, layer=AWKWARD)
    out = tmp_path / f"{name}.gpkg"
    printed = qgis.algorithm(
        "sidewalkmapper:trace",
        INPUT=image,
        QUALITY=FAST,
        EXISTING=f"{known}|layername={AWKWARD}",
        OUTPUT=out,
    )
    assert "that existed" in printed
    assert_same(read_network(out), clean)
    assert not [*qgis.home.glob("run"), *tmp_path.glob("run")]


def test_the_plugin_fails_with_the_commands_message(qgis, town, tmp_path):
    words = qgis.words(
        "sidewalkmapper:trace",
        INPUT=town.image,
        EXTENT="10,10.01,50,50.01 [EPSG:4326]",
        OUTPUT=tmp_path / "out.gpkg",
    )
    done = subprocess.run(words, env=qgis.environment, capture_output=True, text=True)
    assert done.returncode
    assert "is off the imagery" in done.stdout + done.stderr


def test_the_plugin_traces_an_extent_of_tiles_and_loads_the_result(
    qgis, town, clean, server, tmp_path
):
    server.answer = lambda request: (
        town.tile(*request.numbers) if request.query.get("key") == "s3cret" else None
    )
    url = quote(server.url + "/{z}/{x}/{y}.png?key=s3cret", safe="/:?")
    west, south, east, north = town.grid.bounds
    parameters = {
        "INPUT": [f"type=xyz&url={url}&zmax=20", AWKWARD, "wms"],
        "EXTENT": f"{west},{east},{south},{north} [{CRS}]",
        "OUTPUT": str(tmp_path / "out.gpkg"),
    }
    seen = qgis.script("dialog.py", json.dumps(parameters))
    assert seen["ok"], seen["log"]
    assert seen["loaded"] == {
        "Paths": "categorizedSymbol",
        "Nodes and kerbs": "RuleRenderer",
        "To review": "categorizedSymbol",
    }
    assert seen["progress"][-1] == 100
    assert not seen["has_torch"]
    assert "s3cret" not in json.dumps(seen)
    assert_same(read_network(tmp_path / "out.gpkg"), clean)


def test_each_kind_of_raster_layer_becomes_the_right_source(qgis, town, server):
    wms = quote(f"{server.url}/wms?map=a&key=b+c", safe="/:?+")
    layers = [
        (str(town.image), "gdal"),
        (f"crs=EPSG:3857&format=image/png&layers=ortho%202023&styles&url={wms}", "wms"),
        (f"layers=o&styles=default&tileMatrixSet=web&url={server.url}/tiles?", "wms"),
        (f"format='' layer='' url='{server.url}/rest/MapServer'", "arcgismapserver"),
        (f"url='{server.url}/rest/ImageServer'", "arcgisimageserver"),
        (f"layers=a&layers=b&styles&styles&url={server.url}/wms", "wms"),
    ]
    (assigned, image), *services = qgis.script("arguments.py", json.dumps(layers))
    assert ("NAD83" in assigned, image) == (True, str(town.image))
    assert [words[0].removeprefix(f"--source={server.url}") for words in services] == [
        "/wms?map=a&key=b+c&SERVICE=WMS&LAYER=ortho+2023",
        "/tiles?SERVICE=WMTS&LAYER=o",
        "/rest/MapServer",
        "/rest/ImageServer",
        "/wms?SERVICE=WMS&LAYER=a%2Cb",
    ]


def test_an_mbtiles_layer_is_traced_as_the_file_that_it_is(qgis, town, clean, tmp_path):
    path = tmp_path / "мои tiles.mbtiles"
    rasterio.shutil.copy(
        town.save_in(tmp_path / "in.tif", "EPSG:3857"), path, driver="MBTiles", resampling="cubic"
    )
    # As QGIS's browser names such a layer.
    layer = [f"type=mbtiles&url={path.as_uri()}", "tiles", "wms"]
    parameters = {"INPUT": layer, "QUALITY": FAST, "OUTPUT": str(tmp_path / "out.gpkg")}
    seen = qgis.script("dialog.py", json.dumps(parameters))
    assert seen["ok"], seen["log"]
    assert_same(read_network(tmp_path / "out.gpkg"), clean)


def test_qgis_4_takes_the_plugin_for_compatible(qgis):
    about = qgis.plugins / "sidewalkmapper_qgis/metadata.txt"
    versions = ["3.16.0", "3.22.0", "3.44.7", "4.2.0"]
    assert qgis.script("compatible.py", about, *versions) == versions[1:]


def test_cancel_stops_the_command_and_writes_nothing(qgis, town, tmp_path):
    place = north_up(WINDOW_M * 1030, WINDOW_M * 14660)
    image = town.save(tmp_path / "in.tif", np.tile(town.bands, (1, 8, 8)), transform=place)
    parameters = {"INPUT": [str(image)], "QUALITY": FAST, "OUTPUT": str(tmp_path / "out.gpkg")}
    seen = qgis.script("dialog.py", json.dumps(parameters), "cancel")
    assert 0 < max(seen["progress"]) < 50
    assert not seen["loaded"]
    assert not (tmp_path / "out.gpkg").exists()
