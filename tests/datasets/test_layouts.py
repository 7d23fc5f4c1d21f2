import hashlib
import io
import json
import pickle
import zipfile

import cv2
import networkx
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import from_bounds

from sidewalkmapper import SidewalkMapperError, evaluate
from sidewalkmapper.datasets import archives
from sidewalkmapper.datasets.layouts import open_splits
from sidewalkmapper.datasets.site_folder import open_site
from sidewalkmapper.geo.grid import project, project_points
from tests.support.server import Reply
from tests.support.town import CRS, encode, f1, lines, shift_m

SIZE = 512


def geojson(graph):
    features = [
        {"type": "Feature", "properties": {}, "geometry": line.__geo_interface__}
        for line in graph.chain_lines(graph.chains())
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def sample(site, name, picture_crs="EPSG:3857", units="degrees", past=True, offset=(0, 0)):
    """The files of a PathwayBench sample, cut from the middle of one of our sites."""
    centre = np.array(site.area.centroid.coords) + offset
    corners = project_points(
        centre + np.array([[-55.5, -55.5], [55.5, 55.5]]), site.crs, picture_crs
    )
    bounds = corners.ravel().tolist()
    with rasterio.open(site.imagery.path) as source:
        warped = {
            "crs": picture_crs,
            "transform": from_bounds(*bounds, SIZE, SIZE),
            "width": SIZE,
            "height": SIZE,
        }
        rgb = rasterio.vrt.WarpedVRT(
            source, resampling=rasterio.enums.Resampling.cubic, **warped
        ).read()
    reach = project(shapely.box(*bounds), picture_crs, site.crs).buffer(20 if past else 0)
    roads = lines(*(centre + np.array([[0, 0], [x, y]]) for x, y in ((40, 0), (-40, 9), (0, 40))))

    def pixels(graph):
        xy = project_points(graph.xy, site.crs, picture_crs)
        return graph.moved((xy - corners[[0, 1], [0, 1]]) / np.ptp(corners, axis=0) * [SIZE, -SIZE])

    def stated(graph):
        if units == "degrees":
            return graph.moved(project_points(graph.xy, site.crs, "EPSG:4326"))
        xy = pixels(graph).xy
        return graph.moved(
            {"x y": xy, "row column": xy[:, ::-1], "y up": xy * [1, -1] + [0, SIZE]}[units]
        )

    paths = site.paths.clipped(reach)
    mask = cv2.polylines(
        np.zeros((SIZE, SIZE), np.uint8),
        list(((pixels(paths).ends - 0.5) * 16).astype("i4")),
        False,
        1,
        9,
        shift=4,
    )
    return {
        f"{name}_aerial.png": encode(rgb.transpose(1, 2, 0)),
        f"{name}_gt_mask.png": encode(mask),
        f"{name}_gt_graph.geojson": geojson(stated(paths)),
        f"{name}_road.geojson": geojson(stated(roads)),
    }


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def publish(server, monkeypatch):
    def serve(files):
        content = zipped(files)
        monkeypatch.setitem(
            archives.ARCHIVES,
            "seattle",
            archives.Archive(len(content), hashlib.sha256(content).hexdigest()),
        )
        monkeypatch.setenv("SIDEWALKMAPPER_DATASETS_URL", server.url)
        server.answer = lambda request: content if request.path == "/seattle.zip" else None
        return content

    return serve


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"past": False},
        {"picture_crs": "EPSG:4326"},
        {"units": "x y"},
        {"units": "row column"},
        {"units": "y up"},
    ],
    ids=str,
)
def test_each_form_of_pathwaybench_is_downloaded_placed_and_scored(town, publish, form):
    publish(
        {
            f"deep/er/{name}": content
            for name, content in sample(open_site(town.folder), "7", **form).items()
        }
    )
    report = evaluate("seattle")
    assert (report["skipped"], list(report["sites"])) == (0, ["7"])
    assert report["overall"]["f1"] > 0.85
    assert report["overall"]["travsim"] > 0.6


@pytest.mark.parametrize("offset", [(0, 0), (-110, 10), (120, -10)])
def test_samples_cut_from_a_real_site_are_placed_within_half_a_metre(data, tmp_path, offset):
    site = open_site(data / "sites/val/cambridge-harvard-south")
    for name, content in sample(site, "a", offset=offset).items():
        (tmp_path / name).write_bytes(content)
    (placed,) = open_splits(tmp_path, [""])[""]
    centre = np.array(site.area.centroid.coords[0]) + offset
    assert np.array(placed.area.centroid.coords[0]) == pytest.approx(centre, abs=0.5)
    assert placed.area.area**0.5 == pytest.approx(111, abs=1)


def test_a_sample_that_does_not_fit_is_skipped_and_counted(town, publish, server):
    site = open_site(town.folder)
    files = sample(site, "good") | sample(site, "bad")
    files["bad_gt_mask.png"] = encode(
        cv2.circle(np.zeros((SIZE, SIZE), np.uint8), (256, 256), 150, 1, 9)
    )
    publish(
        {f"{name.partition('_')[2]}s/{name}": content for name, content in files.items()}
        | {"__MACOSX/._good_aerial.png": b"x"}
    )
    for _ in range(2):
        report = evaluate("seattle")
    assert (report["skipped"], list(report["sites"]), len(server.requests)) == (1, ["good"], 1)


def test_a_failed_or_altered_download_says_where_to_get_the_data(town, publish, server, tmp_path):
    content = publish(sample(open_site(town.folder), "1"))
    for reply, cause in (
        (Reply(status=403), "refused"),
        (None, "no such file"),
        (content[:-1] + b"x", "SHA-256"),
    ):
        server.answer = lambda request, reply=reply: reply
        with pytest.raises(
            SidewalkMapperError, match=f"{cause}.*github.com/TaskarCenterAtUW.*--data-root"
        ):
            evaluate("seattle")
    (tmp_path / "seattle.zip").write_bytes(content)
    server.requests.clear()
    assert evaluate("seattle", data_root=tmp_path)["overall"]["f1"] > 0.85
    assert not server.requests


def write_pair(town, folder, graph_bytes=None):
    west, south, east, north = town.bbox
    folder.mkdir(parents=True)
    (folder / "satellite.png").write_bytes(town.picture("EPSG:4326", town.bbox, 640))
    (folder / "bbox.json").write_text(json.dumps({"bbox": [west, east, south, north]}))
    unit = (project_points(town.truth.xy, CRS, "EPSG:4326") - [west, south]) / [
        east - west,
        north - south,
    ]
    graph = networkx.Graph((tuple(unit[u]), tuple(unit[v])) for u, v in town.truth.segments)
    assert graph.nodes and graph.edges and graph.degree and graph.adj, (
        "cached views are pickled too"
    )
    (folder / "graph.pickle").write_bytes(graph_bytes or pickle.dumps(graph))


def test_the_authors_layout(town, tmp_path):
    for split, name in (("train", "a"), ("test", "b")):
        write_pair(town, tmp_path / "pairs" / name)
        (tmp_path / f"{split}.txt").write_text(f"\ufeff{name}\r\n\r\n", "utf-8")
    (site,) = open_splits(tmp_path, ["train"])["train"]
    assert f1(site.paths, town.truth) == pytest.approx(1)
    assert shift_m(site.paths, town.truth) < 0.01
    report = evaluate(tmp_path)
    assert list(report["sites"]) == ["b"]
    assert report["overall"]["f1"] > 0.9


def test_a_pickle_runs_no_code(town, tmp_path):
    write_pair(town, tmp_path / "pairs/a", f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with pytest.raises(SidewalkMapperError, match=r"os\.mkdir, which a graph does not need"):
        open_splits(tmp_path, [""])
    assert not (tmp_path / "ran").exists()
