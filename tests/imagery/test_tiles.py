import logging
import ssl
import subprocess
import time
from collections import Counter

import geopandas
import mercantile
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import trustme

from sidewalkmapper import SidewalkMapperError, download
from sidewalkmapper.web import ATTEMPTS, CONNECTIONS
from tests.support.server import Reply, Server
from tests.support.services import error_in, look
from tests.support.town import (
    CRS,
    QUICK,
    assert_same,
    command,
    encode,
    read_network,
    run_cli,
)

XYZ = "/{z}/{x}/{y}.png"
KEY = "s3cr3t-k3y"


def flat(value):
    return encode(np.full((256, 256, 3), value, np.uint8), "JPEG")


def notice():
    pixels = np.full((256, 256, 3), 204, np.uint8)
    pixels[120:136, 40:216:3] = 255
    return encode(pixels)


def cached(cache):
    return [file.read_bytes() for file in cache.rglob("*") if file.is_file()]


@pytest.fixture
def tiles(server, town):
    server.answer = lambda request: town.tile(*request.numbers)
    return server


@pytest.fixture
def fetch(server, town, trace):
    return lambda path=XYZ, **options: trace(source=server.url + path, bbox=town.bbox, **options)


@pytest.mark.parametrize(
    ("template", "to_zxy", "size_px", "kind", "zoom"),
    [
        (XYZ, lambda z, x, y: (z, x, y), 256, "PNG", 19),
        ("/{z}/{y}/{x}", lambda z, y, x: (z, x, y), 256, "JPEG", 19),
        ("/{zoom}/{x}/{-y}.webp", lambda z, x, y: (z, x, 2**z - 1 - y), 256, "WEBP", 19),
        ("/Straße a/%7Bz%7D/%7Bx%7D/%7By%7D", lambda z, x, y: (z, x, y), 512, "PNG", 18),
    ],
)
def test_tiles_give_the_same_network(
    server, town, clean, fetch, template, to_zxy, size_px, kind, zoom
):
    server.answer = lambda request: town.tile(*to_zxy(*request.numbers), size_px, kind)
    assert_same(fetch(template), clean)
    assert server.requests[-1].numbers[0] == zoom


def test_downloads_are_polite_side_by_side_and_never_repeated(server, town, fetch):
    server.answer = lambda request: time.sleep(0.05) or town.tile(*request.numbers)
    first = fetch()
    targets = [request.target for request in server.requests]
    assert len(targets) == len(set(targets))
    assert 1 < server.most_busy <= CONNECTIONS
    assert all(
        request.headers["user-agent"].startswith("sidewalkmapper/") for request in server.requests
    )
    assert np.array_equal(fetch().xy, first.xy)
    assert len(server.requests) == len(targets)


@pytest.mark.parametrize("absence", ["404", "204", "header", "notice", "white"])
def test_missing_tiles_are_reported_holes(server, town, fetch, trace, cache, absence):
    x, y, z = gap = mercantile.tile(*town.lonlat(80, 80), 19)
    replies = {"404": None, "204": Reply(status=204), "notice": notice(), "white": flat(255)}
    replies["header"] = Reply(town.tile(z, x, y), headers={"blank-tile": "true"})
    server.answer = lambda request: (
        replies[absence] if request.numbers == [z, x, y] else town.tile(*request.numbers)
    )
    network = fetch()
    hole = geopandas.GeoSeries([shapely.box(*mercantile.bounds(gap))], crs=4326).to_crs(CRS)[0]
    assert network.clipped(hole.buffer(-0.5)).length_m == 0
    assert (
        geopandas.read_file(trace.result.path, layer="nodata")
        .union_all()
        .contains(hole.buffer(-1.5))
    )
    assert trace.result.nodata_share == pytest.approx(hole.area / 160**2, abs=0.04)
    assert "no imagery" in trace.result.notes[-1]
    assert not {notice(), flat(255), town.tile(z, x, y)} & set(cached(cache))


@pytest.mark.parametrize("value", [None, 0, 255])
def test_no_imagery_at_all_is_an_error(server, fetch, tmp_path, value):
    server.answer = lambda request: None if value is None else flat(value)
    with pytest.raises(SidewalkMapperError, match="no imagery"):
        fetch()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("status", [404, 400])
def test_a_coarser_zoom_is_used_and_named(server, town, clean, fetch, trace, status):
    server.answer = lambda request: (
        town.tile(*request.numbers) if request.numbers[0] <= 18 else Reply(status=status)
    )
    assert_same(fetch(), clean)
    assert "zoom 18" in trace.result.notes[0]


def test_only_a_zoom_that_is_too_coarse(server, town, fetch):
    server.answer = lambda request: (
        town.tile(*request.numbers) if request.numbers[0] <= 17 else None
    )
    with pytest.raises(SidewalkMapperError, match=r"0\.88 m.*--allow-coarse"):
        fetch()


@pytest.mark.parametrize("fault", ["503", "dropped", "cut body", "cut image"])
def test_passing_faults_are_retried(server, town, clean, fetch, fault):
    asked = Counter()

    def answer(request):
        tile = town.tile(*request.numbers)
        asked[request.path] += 1
        if asked[request.path] > 1 or not tile:
            return tile
        return {
            "503": Reply(status=503),
            "dropped": Reply(status=0),
            "cut body": Reply(tile, sent=99),
            "cut image": tile[:-200],
        }[fault]

    server.answer = answer
    assert_same(fetch(), clean)


def test_retry_after_is_obeyed(server, town, clean, fetch):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return (
            town.tile(*request.numbers)
            if len(times) > 1
            else Reply(status=429, headers={"Retry-After": 1})
        )

    server.answer = answer
    assert_same(fetch(), clean)
    assert times[1] - times[0] >= 1


def test_a_failed_tile_is_an_error_and_the_next_run_continues(server, town, clean, fetch, tmp_path):
    x, y, z = mercantile.tile(*town.lonlat(10, 10), 19)
    server.answer = lambda request: (
        Reply(status=500) if request.numbers == [z, x, y] else town.tile(*request.numbers)
    )
    with pytest.raises(SidewalkMapperError, match=r"500.*Run again"):
        fetch()
    assert not list(tmp_path.iterdir())
    assert sum(request.numbers == [z, x, y] for request in server.requests) == ATTEMPTS
    before = {request.path for request in server.requests if request.numbers != [z, x, y]}
    server.requests.clear()
    server.answer = lambda request: town.tile(*request.numbers)
    assert_same(fetch(), clean)
    # A few cached tiles are fetched again too, to see that the layer has not been flown again.
    assert [z, x, y] in [request.numbers for request in server.requests]
    assert len(before & {request.path for request in server.requests}) <= 4 < len(before)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=401), "refused access"),
        (Reply(status=403), "refused access"),
        (Reply(b"<html>Sign in</html>"), "in place of an image"),
        (Reply(b"<?xml version='1.0'?><ServiceExceptionReport/>"), "in place of an image"),
        (Reply(status=429, headers={"Retry-After": 86400}), "429"),
        ("silence", "did not answer"),
    ],
)
def test_hard_failures_are_prompt_and_never_cached(
    server, fetch, cache, monkeypatch, reply, message
):
    monkeypatch.setenv("SIDEWALKMAPPER_TIMEOUT", "0.3")
    server.answer = lambda request: (
        server.stopping.wait(5) and Reply(status=0) if reply == "silence" else reply
    )
    with pytest.raises(SidewalkMapperError, match=message):
        fetch()
    assert len(server.requests) <= 6
    assert not cached(cache)


def test_an_untrusted_certificate_needs_a_bundle(town, clean, trace, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Server(tls) as server:
        server.answer = lambda request: town.tile(*request.numbers)
        with pytest.raises(SidewalkMapperError, match=r"not trusted.*SSL_CERT_FILE"):
            trace(source=server.url + XYZ, bbox=town.bbox)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert_same(trace(source=server.url + XYZ, bbox=town.bbox), clean)


def test_a_proxy_is_used(tiles, town, clean, trace, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", tiles.url)
    with Server() as origin:
        assert_same(trace(source=origin.url + XYZ, bbox=town.bbox), clean)
    assert not origin.requests
    assert tiles.requests[0].target.startswith(origin.url)


def test_a_key_appears_nowhere(tiles, town, trace, cache, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    source = tiles.url.replace("//", f"//me:{KEY}@") + f"/{KEY}{XYZ}?key={KEY}"
    trace(source=source, bbox=town.bbox)
    assert tiles.requests[0].query["key"] == KEY
    tiles.answer = lambda request: Reply(request.target.encode(), 403)
    refused = run_cli(
        "infer",
        *QUICK,
        "--source",
        source + "2",
        "--bbox",
        *town.bbox,
        "--out",
        tmp_path / "b.gpkg",
    )
    assert refused.returncode == 1
    texts = [
        caplog.text,
        repr(trace.result),
        refused.stdout,
        refused.stderr,
        *map(str, cache.rglob("*")),
    ]
    assert not any(KEY in text for text in texts)
    assert not any(
        KEY.encode() in content for content in [trace.result.path.read_bytes(), *cached(cache)]
    )


@pytest.mark.parametrize("option", ["source", "images"])
@pytest.mark.parametrize(
    "typed",
    [
        f"tiles.example/{KEY}{XYZ}",
        f"tiles.example{XYZ}?key={KEY}",
        f"tiles.example/{KEY}/ortho.tif",
        f"tiles.example?key={KEY}",
        f"me:{KEY}@tiles.example/wms",
        f"https:/tiles.example/{KEY}{XYZ}",
        f"htps://tiles.example/wms?key={KEY * 40}",
        f"https://[{KEY}/wms",
        f"type=xyz&url=https://tiles.example/%7Bz%7D/%7Bx%7D/%7By%7D?key%3D{KEY}",
        f"type=xyz&url=https://tiles.example{XYZ}?key={KEY}",
    ],
)
def test_a_mistyped_address_is_not_echoed_with_its_key(town, trace, typed, option):
    with pytest.raises(SidewalkMapperError) as raised:
        trace(typed, bbox=town.bbox) if option == "images" else trace(source=typed, bbox=town.bbox)
    assert KEY not in str(raised.value)


def test_spaces_round_an_address_are_ignored(tiles, town):
    ground, patch = look(town.grid, source=f" {tiles.url}{XYZ}?key={KEY} ", bbox=town.bbox)
    assert error_in(patch, town.scene.rgb) < 4
    assert (ground.imagery.name, tiles.requests[0].query) == (tiles.url[7:], {"key": KEY})


def test_two_runs_at_once_on_one_cache(tiles, town, clean, tmp_path):
    outs = [tmp_path / "a.gpkg", tmp_path / "b.gpkg"]
    runs = [
        subprocess.Popen(
            command(
                "infer", *QUICK, "--source", tiles.url + XYZ, "--bbox", *town.bbox, "--out", out
            )
        )
        for out in outs
    ]
    assert [run.wait(300) for run in runs] == [0, 0]
    for out in outs:
        assert_same(read_network(out), clean)


def test_a_damaged_cache_entry_is_fetched_again(tiles, clean, fetch, cache):
    fetch()
    for file in cache.rglob("*"):
        if file.is_file() and file.stat().st_size:
            file.write_bytes(file.read_bytes()[:100])
    assert_same(fetch(), clean)


def test_a_box_over_the_limit_is_refused_before_any_request(server, trace):
    with pytest.raises(
        SidewalkMapperError, match=r"9,1\d\d\.\d km², about 2,8\d\d,\d+ tiles.*--max-km2 91"
    ):
        trace(source=server.url + XYZ, bbox="-72,42,-71,43")
    assert not server.requests


def test_download_writes_a_cog_that_traces_the_same(tiles, town, clean, trace, tmp_path):
    result = download(tmp_path / "ortho.tif", source=tiles.url + XYZ, bbox=town.bbox)
    with rasterio.open(result.path) as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert 0 < result.nodata_share < 0.1
    assert_same(trace(result.path), clean)
    assert pyogrio.read_info(trace.result.path, "edges")["layer_metadata"]["imagery"] == "ortho.tif"


def test_the_cache_command_shows_and_clears_only_its_own(tiles, fetch, cache):
    fetch()
    (cache / "tiles").mkdir()
    (cache / "tiles" / "mine.txt").write_text("mine")
    assert "tiles: 0.0 MB" not in run_cli("cache").stdout
    assert "tiles: 0.0 MB" in run_cli("cache", "--clear").stdout
    assert cached(cache) == [b"mine"]
