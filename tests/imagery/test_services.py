import json
import re
from dataclasses import replace

import mercantile
import pyogrio
import pytest
import rasterio.shutil
import shapely

from sidewalkmapper import SidewalkMapperError
from sidewalkmapper.imagery import catalogue, opening
from sidewalkmapper.imagery.levels import template_levels
from tests.support.server import Reply
from tests.support.town import assert_same, run_cli

HALF_WORLD = 20037508.342789244


def wms_capabilities(version, crs, layers):
    root, tag = (
        ("WMS_Capabilities", "CRS") if version == "1.3.0" else ("WMT_MS_Capabilities", "SRS")
    )
    space = 'xmlns="http://www.opengis.net/wms"' if version == "1.3.0" else ""
    listed = "".join(f"<Layer><Name>{name}</Name><Title>t</Title></Layer>" for name in layers)
    return f"""<{root} version="{version}" {space} xmlns:xlink="http://www.w3.org/1999/xlink">
      <Service><Name>WMS</Name><Title>t</Title><OnlineResource xlink:href="/"/></Service>
      <Capability><Request><GetMap><Format>image/png</Format>
        <DCPType><HTTP><Get><OnlineResource xlink:href="/"/></Get></HTTP></DCPType></GetMap></Request>
      <Layer><Title>all</Title><{tag}>{crs}</{tag}>{listed}</Layer></Capability></{root}>""".encode()


def serve_wms(server, town, version, crs, layers=("ortho",)):
    def answer(request):
        query = request.query
        if query["request"] == "GetCapabilities":
            return wms_capabilities(version, crs, layers)
        assert (query["layers"], query["crs" if version == "1.3.0" else "srs"]) == ("ortho", crs)
        a, b, c, d = map(float, query["bbox"].split(","))
        box = (b, a, d, c) if (version, crs) == ("1.3.0", "EPSG:4326") else (a, b, c, d)
        return town.picture(crs, box, int(query["width"]))

    server.answer = answer


@pytest.mark.parametrize(
    ("version", "crs"),
    [
        ("1.3.0", "EPSG:3857"),
        ("1.3.0", "EPSG:4326"),
        ("1.1.1", "EPSG:4326"),
        ("1.3.0", "EPSG:2249"),
    ],
)
def test_wms(server, town, clean, trace, version, crs):
    serve_wms(server, town, version, crs)
    for _ in range(2):
        server.requests.clear()
        assert_same(trace(source=f"{server.url}/ows?map=a", bbox=town.bbox), clean)
    assert not server.requests


def test_wms_with_several_layers_needs_one_named(server, town, clean, trace):
    serve_wms(server, town, "1.3.0", "EPSG:3857", ["roads", "ortho"])
    with pytest.raises(SidewalkMapperError, match=r"roads, ortho.*LAYER=NAME"):
        trace(source=f"{server.url}/wms", bbox=town.bbox)
    assert_same(trace(source=f"{server.url}/wms?layers=ortho&key=k", bbox=town.bbox), clean)
    assert server.requests[-1].query["key"] == "k"


@pytest.mark.parametrize("path", ["/wms", "/wmts", "/rest/services/a/MapServer"])
@pytest.mark.parametrize(
    "page", [b"<html><p>Moved</html>", b'{"error": {"code": 499}}', b"<ServiceExceptionReport/>"]
)
def test_an_error_page_is_no_description(server, town, trace, cache, path, page):
    server.answer = lambda request: page
    with pytest.raises(SidewalkMapperError, match="did not describe itself"):
        trace(source=server.url + path, bbox=town.bbox)
    assert not any(file.is_file() for file in cache.rglob("*"))


@pytest.mark.parametrize(
    ("restful", "code", "corner", "unit"),
    [
        (True, 3857, (-HALF_WORLD, HALF_WORLD), 0.2985821417),
        (False, 26986, (30000, 970000), 0.21),
        (False, 4326, (-180, 90), 2e-6),
    ],
)
def test_wmts(server, town, clean, trace, restful, code, corner, unit):
    resource = f'<ResourceURL format="image/png" resourceType="tile" template="{server.url}/t/{{Style}}/{{TileMatrix}}/{{TileRow}}/{{TileCol}}.png"/>'
    stated = corner[::-1] if code == 4326 else corner
    scale = unit * (111319.49079327358 if code == 4326 else 1) / 0.00028
    capabilities = f"""<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1" version="1.0.0">
      <Contents><Layer><ows:Identifier>ortho</ows:Identifier>
        <Style isDefault="true"><ows:Identifier>plain</ows:Identifier></Style><Format>image/png</Format>
        <TileMatrixSetLink><TileMatrixSet>grid</TileMatrixSet></TileMatrixSetLink>{resource if restful else ""}</Layer>
      <TileMatrixSet><ows:Identifier>grid</ows:Identifier><ows:SupportedCRS>urn:ogc:def:crs:EPSG::{code}</ows:SupportedCRS>
        <TileMatrix><ows:Identifier>7</ows:Identifier><ScaleDenominator>{scale!r}</ScaleDenominator>
        <TopLeftCorner>{stated[0]} {stated[1]}</TopLeftCorner><TileWidth>256</TileWidth><TileHeight>256</TileHeight>
        <MatrixWidth>999999</MatrixWidth><MatrixHeight>999999</MatrixHeight></TileMatrix>
      </TileMatrixSet></Contents></Capabilities>"""  # fmt: skip

    def answer(request):
        if request.query.get("request") == "GetCapabilities":
            return capabilities.encode()
        row, column = (
            request.numbers[1:]
            if restful
            else (int(request.query[name]) for name in ("tilerow", "tilecol"))
        )
        assert "plain" in request.target
        return town.picture(f"EPSG:{code}", tile_box(corner, unit, column, row))

    server.answer = answer
    assert_same(trace(source=f"{server.url}/wmts", bbox=town.bbox), clean)


def tile_box(corner, unit, column, row):
    west, north = corner[0] + column * 256 * unit, corner[1] - row * 256 * unit
    return west, north - 256 * unit, west + 256 * unit, north


def test_arcgis_with_tiles_in_state_plane(server, town, clean, trace):
    lods = [{"level": level, "resolution": 3 / 2**level} for level in range(5)]
    tiling = {"rows": 256, "cols": 256, "origin": {"x": -1e6, "y": 5e6}, "lods": lods}
    tiling["spatialReference"] = {"wkid": 102686, "latestWkid": 2249}

    def answer(request):
        if request.query.get("f") == "json":
            return json.dumps({"tileInfo": tiling}).encode()
        level, row, column = request.numbers
        assert (level, request.query["blanktile"], request.query["token"]) == (2, "false", "t")
        return town.picture("EPSG:2249", tile_box((-1e6, 5e6), 0.75, column, row))

    server.answer = answer
    assert_same(
        trace(source=f"{server.url}/rest/services/a/MapServer/?token=t", bbox=town.bbox), clean
    )


@pytest.mark.parametrize(
    ("kind", "operation"), [("ImageServer", "exportImage"), ("MapServer", "export")]
)
def test_arcgis_that_draws_on_request(server, town, clean, trace, kind, operation):
    def answer(request):
        if request.query["f"] == "json":
            return b'{"currentVersion": 11.1}'
        assert request.path.endswith(f"{kind}/{operation}")
        box = map(float, request.query["bbox"].split(","))
        return town.picture(
            f"EPSG:{request.query['imagesr']}",
            tuple(box),
            int(request.query["size"].split(",")[0]),
            "JPEG",
        )

    server.answer = answer
    assert_same(trace(source=f"{server.url}/rest/services/a/{kind}", bbox=town.bbox), clean)


def test_cog_is_read_by_ranges_through_the_cache(server, town, clean, trace, tmp_path):
    rasterio.shutil.copy(town.image, tmp_path / "cog.tif", driver="COG", compress="none")
    content = (tmp_path / "cog.tif").read_bytes()

    def ranges(request):
        first, last = map(int, re.findall(r"\d+", request.headers["range"]))
        return Reply(
            content[first : last + 1],
            206,
            {"Content-Range": f"bytes {first}-{last}/{len(content)}"},
        )

    source = f"{server.url}/a.tif?signature=x"
    server.answer = lambda request: content
    with pytest.raises(SidewalkMapperError, match="download it first"):
        trace(source=source)
    server.answer = lambda request: (
        ranges(request) if "bytes=0-" in request.headers["range"] else Reply(status=403)
    )
    with pytest.raises(SidewalkMapperError, match="refused access"):
        trace(source=source)
    server.answer = ranges
    for _ in range(2):
        server.requests.clear()
        assert_same(trace(source=source), clean)
    assert not server.requests


@pytest.mark.parametrize(
    ("lon", "lat", "name"),
    [
        (-71.05, 42.36, "massachusetts"), (-74.01, 40.705, "new-york-city"), (-77.03, 38.9, "washington-dc"),
        (-122.34, 47.61, "king-county"), (2.35, 48.86, "france"), (6.13, 49.61, "luxembourg"),
        (6.145, 46.2, "switzerland"), (7.745, 48.585, "france"), (6.08, 50.775, "north-rhine-westphalia"),
        (5.69, 50.85, "netherlands"), (2.18, 41.38, "spain"), (13.4, 52.52, "berlin-brandenburg"),
    ],
)  # fmt: skip
def test_a_source_is_chosen_by_its_outline(lon, lat, name):
    assert catalogue.choose_source(shapely.Point(lon, lat).buffer(0.003)).name == name


@pytest.mark.parametrize(
    ("lon", "lat", "message"),
    [(-71.41, 41.82, "--source with an XYZ"), (-122.68, 45.52, "--source portland")],
)
def test_no_source_is_chosen_where_none_is_open(lon, lat, message):
    with pytest.raises(SidewalkMapperError, match=message):
        catalogue.choose_source(shapely.Point(lon, lat).buffer(0.003))


def test_every_built_in_address_is_a_whole_template(monkeypatch):
    with pytest.raises(SidewalkMapperError, match="LINZ_API_KEY"):
        monkeypatch.delenv("LINZ_API_KEY", raising=False)
        catalogue.built_in_sources()["new-zealand"].address()
    monkeypatch.setenv("LINZ_API_KEY", "k")
    assert len(catalogue.built_in_sources()) >= 15
    for source in catalogue.built_in_sources().values():
        level = template_levels(source.address(), source.finest_zoom)[-1]
        assert re.fullmatch(r"https://[^{}$ ]+", level.address(level, (3, 4)))


def test_a_box_alone_finds_imagery_and_credits_it(server, town, clean, trace, monkeypatch):
    sources = {
        name: replace(source, url=re.sub("https://[^/]+", server.url, source.url))
        for name, source in catalogue.built_in_sources().items()
    }
    for module in (catalogue, opening):
        monkeypatch.setattr(module, "built_in_sources", lambda: sources)
    server.answer = lambda request: Reply(status=404)
    with pytest.raises(SidewalkMapperError, match=r"massachusetts.*--source"):
        trace(bbox=mercantile.bounds(mercantile.tile(-71.5, 42.3, 18)))
    server.answer = lambda request: town.tile(*(request.numbers[at] for at in (0, 2, 1)))
    assert_same(trace(bbox=town.bbox), clean)
    metadata = pyogrio.read_info(trace.result.path, "edges")["layer_metadata"]
    assert metadata["attribution"].startswith("MassGIS (public domain; https://")


def test_the_sources_command_lists_what_covers_a_box():
    assert "saxony" in run_cli("sources").stdout
    listed = run_cli("sources", "--bbox", -71.07, 42.35, -71.06, 42.36).stdout
    assert "massachusetts" in listed
    assert "saxony" not in listed
