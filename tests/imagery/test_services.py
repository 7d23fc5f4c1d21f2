import json
import os
import re
import subprocess
import sys

import pytest
import rasterio.shutil

from sidewalkmapper import SidewalkMapperError
from tests.support.server import Reply, Server
from tests.support.services import arcgis_error, error_in, look, wms_error
from tests.support.town import assert_same

HALF_WORLD = 20037508.342789244


def wms_capabilities(version, crs, layers, href="/", in_service="", in_layer=""):
    root, tag = (
        ("WMS_Capabilities", "CRS") if version == "1.3.0" else ("WMT_MS_Capabilities", "SRS")
    )
    space = 'xmlns="http://www.opengis.net/wms"' if version == "1.3.0" else ""
    listed = "".join(
        f"<Layer><Name>{name}</Name><Title>t</Title>{in_layer}</Layer>" for name in layers
    )
    codes = "".join(f"<{tag}>{code}</{tag}>" for code in crs.split())
    return f"""<{root} version="{version}" {space} xmlns:xlink="http://www.w3.org/1999/xlink">
      <Service><Name>WMS</Name><Title>t</Title><OnlineResource xlink:href="/"/>{in_service}</Service>
      <Capability><Request><GetMap><Format>image/png</Format>
        <DCPType><HTTP><Get><OnlineResource xlink:href="{href}"/></Get></HTTP></DCPType></GetMap></Request>
      <Layer><Title>all</Title>{codes}{listed}</Layer></Capability></{root}>""".encode()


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
@pytest.mark.parametrize("page", [b"<html><p>Moved</html>", b"[]", b"<ServiceExceptionReport/>"])
def test_an_error_page_is_no_description(server, town, trace, cache, path, page):
    server.answer = lambda request: page
    with pytest.raises(SidewalkMapperError, match="did not describe itself"):
        trace(source=server.url + path, bbox=town.bbox)
    assert not any(file.is_file() for file in cache.rglob("*"))


def wmts_capabilities(code, corner, unit, resource="", limits="", get_tile=None):
    stated = corner[::-1] if code == 4326 else corner
    scale = unit * (111319.49079327358 if code == 4326 else 1) / 0.00028
    operations = f"""<ows:OperationsMetadata><ows:Operation name="GetTile"><ows:DCP><ows:HTTP>
      <ows:Get xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="{get_tile}"/></ows:HTTP></ows:DCP></ows:Operation></ows:OperationsMetadata>"""
    return f"""<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1" version="1.0.0">
      {operations if get_tile else ""}<Contents><Layer><ows:Identifier>ortho</ows:Identifier>
        <Style isDefault="true"><ows:Identifier>plain</ows:Identifier></Style><Format>image/png</Format>
        <TileMatrixSetLink><TileMatrixSet>grid</TileMatrixSet>{limits}</TileMatrixSetLink>{resource}</Layer>
      <TileMatrixSet><ows:Identifier>grid</ows:Identifier><ows:SupportedCRS>urn:ogc:def:crs:EPSG::{code}</ows:SupportedCRS>
        <TileMatrix><ows:Identifier>7</ows:Identifier><ScaleDenominator>{scale!r}</ScaleDenominator>
        <TopLeftCorner>{stated[0]} {stated[1]}</TopLeftCorner><TileWidth>256</TileWidth><TileHeight>256</TileHeight>
        <MatrixWidth>999999</MatrixWidth><MatrixHeight>999999</MatrixHeight></TileMatrix>
      </TileMatrixSet></Contents></Capabilities>""".encode()  # fmt: skip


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

    def answer(request):
        if request.query.get("request") == "GetCapabilities":
            return wmts_capabilities(code, corner, unit, resource if restful else "")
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


def as_cog(town, path):
    """A server's answer to requests for ranges of the town as a COG."""
    rasterio.shutil.copy(town.image, path, driver="COG", compress="none")
    content = path.read_bytes()

    def ranges(request):
        first, last = map(int, re.findall(r"\d+", request.headers["range"]))
        return Reply(
            content[first : last + 1],
            206,
            {"Content-Range": f"bytes {first}-{last}/{len(content)}"},
        )

    return ranges


def test_cog_is_read_by_ranges_through_the_cache(server, town, clean, trace, tmp_path):
    ranges, content = as_cog(town, tmp_path / "cog.tif"), (tmp_path / "cog.tif").read_bytes()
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


def draw(town, request):
    """The answer to a request for a Web Mercator box, of a WMS or of ArcGIS."""
    size_px = int(request.query.get("width") or request.query["size"].split(",")[0])
    box = tuple(map(float, request.query["bbox"].split(",")))
    return town.picture("EPSG:3857", box, size_px, "JPEG")


def own_tile(town, request):
    """The answer to GetTile, on a grid of 64 m tiles that starts at the town's corner."""
    column, row = int(request.query["tilecol"]), int(request.query["tilerow"])
    return town.picture(
        "EPSG:32619", tile_box((town.grid.west, town.grid.north), 0.25, column, row)
    )


def own_grid(town, **options):
    return wmts_capabilities(32619, (town.grid.west, town.grid.north), 0.25, **options)


@pytest.mark.parametrize("is_declared", [True, False])
def test_beyond_the_limits_of_a_wmts_is_a_hole(server, town, is_declared):
    limits = """<TileMatrixSetLimits><TileMatrixLimits><TileMatrix>7</TileMatrix><MinTileRow>0</MinTileRow><MaxTileRow>2</MaxTileRow>
      <MinTileCol>0</MinTileCol><MaxTileCol>0</MaxTileCol></TileMatrixLimits></TileMatrixSetLimits>"""
    beyond = b'<ExceptionReport xmlns="http://www.opengis.net/ows/1.1"><Exception exceptionCode="TileOutOfRange"/></ExceptionReport>'

    def answer(request):
        if request.query["request"] == "GetCapabilities":
            return own_grid(town, limits=limits * is_declared)
        if request.query["tilecol"] != "0" or request.query["tilerow"] not in "012":
            return Reply(b"" if is_declared else beyond, 400)
        return own_tile(town, request)

    server.answer = answer
    patch = look(town.grid, source=f"{server.url}/wmts", bbox=town.bbox)[1]
    assert patch.valid[:, :256].all() and not patch.valid[:, 256:].any()
    assert error_in(patch, town.scene.rgb) < 1


@pytest.mark.parametrize("protocol", ["wms", "wmts"])
@pytest.mark.parametrize("is_same_host", [True, False])
def test_capabilities_in_a_file_lead_to_the_advertised_address(
    server, town, protocol, is_same_host
):
    with Server() as other:
        href = f"{(server if is_same_host else other).url}/draw?map=a&amp;"
        file = (
            own_grid(town, get_tile=href)
            if protocol == "wmts"
            else wms_capabilities("1.3.0", "EPSG:3857", ["ortho"], href)
        )

        def answer(request):
            if request.path == "/about.xml":
                return file
            assert (request.path, request.query["map"]) == ("/draw", "a")
            assert ("key" in request.query) == is_same_host
            return (own_tile if protocol == "wmts" else draw)(town, request)

        server.answer = other.answer = answer
        patch = look(town.grid, source=f"{server.url}/about.xml?key=k", bbox=town.bbox)[1]
    assert patch.valid.mean() > 0.95 and error_in(patch, town.scene.rgb) < 4


def test_a_wms_is_asked_for_no_larger_a_picture_than_it_allows(server, town):
    largest = "<MaxWidth>600</MaxWidth><MaxHeight>500</MaxHeight>"
    about = wms_capabilities("1.3.0", "EPSG:3857", ["ortho"], in_service=largest)
    server.answer = lambda request: draw(town, request) if "bbox" in request.query else about
    patch = look(town.grid, source=f"{server.url}/wms", bbox=town.bbox)[1]
    assert error_in(patch, town.scene.rgb) < 4
    assert {request.query["width"] for request in server.requests[1:]} == {"500"}


@pytest.mark.parametrize(
    ("path", "about", "found"),
    [
        ("/a/ImageServer", {"pixelSizeX": 1, "extent": {"spatialReference": {"wkid": 26919}}}, "1.00"),
        ("/a/ImageServer", {"pixelSizeX": 33, "extent": {"spatialReference": {"wkid": 2249}}}, "10.06"),
        ("/a/MapServer", {"maxScale": 4513.99}, "0.88"),
        ("/wms", "<MinScaleDenominator>5000</MinScaleDenominator>", "1.04"),
    ],
)  # fmt: skip
def test_a_service_that_declares_coarse_pixels_is_refused(server, town, path, about, found):
    about = (
        wms_capabilities("1.3.0", "EPSG:3857", ["ortho"], in_layer=about)
        if path == "/wms"
        else json.dumps(about).encode()
    )
    server.answer = lambda request: draw(town, request) if "bbox" in request.query else about
    with pytest.raises(SidewalkMapperError, match=rf"{found} m a pixel.*0\.7 m.*--allow-coarse"):
        look(town.grid, source=server.url + path, bbox=town.bbox)
    ground, _ = look(town.grid, source=server.url + path, bbox=town.bbox, allow_coarse=True)
    assert f"{found} m a pixel" in ground.notes[-1]


@pytest.mark.parametrize("status", [200, 400, 403])
@pytest.mark.parametrize(
    ("path", "error", "code", "said"),
    [
        ("/a/MapServer", arcgis_error, 499, "Token Required"),
        ("/a/MapServer/tile/{z}/{y}/{x}", arcgis_error, 498, "Invalid token"),
        ("/wms", wms_error, "ServiceError", "Closed for the night"),
        ("/wms/{bbox}", wms_error, "LayerNotDefined", "No layer ortho"),
    ],
)
def test_a_services_own_reason_is_given_without_the_key(
    server, town, cache, path, error, code, said, status
):
    text = f"{said}:\t s3cr3t+1 s3cr3t%2B1 at {server.url}/pr1vate under pr1vate"
    server.answer = lambda request: Reply(error(code, text), status)
    with pytest.raises(SidewalkMapperError, match=f"{code} {said}: … … at … under …") as raised:
        look(town.grid, source=f"{server.url}/pr1vate{path}?token=s3cr3t%2B1", bbox=town.bbox)
    assert not re.search("s3cr3t|pr1vate", str(raised.value))
    assert not any(file.is_file() for file in cache.rglob("*"))


READ_EACH = """
import json, sys
from sidewalkmapper.geo.where import Where
from sidewalkmapper.geo.windows import plan_windows
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
for source in sys.argv[2:]:
    ground = open_ground(ImageryRequest(source=source), Where(sys.argv[1]), 0.25)
    grids = [window.grid for window in plan_windows(ground.area, ground.crs, 0.25)]
    assert any([ground.imagery.read(grid).valid.any() for grid in grids])
    print(ground.imagery.fingerprint)
"""


def test_equal_runs_in_separate_processes_download_once(server, town, tmp_path):
    ranges = as_cog(town, tmp_path / "cog.tif")
    codes = "EPSG:900913 EPSG:102100 EPSG:3857 EPSG:3785 EPSG:102113 EPSG:4326"
    lods = [{"level": 19, "resolution": 2 * HALF_WORLD / 256 / 2**19}]
    tiling = {"rows": 256, "cols": 256, "origin": {"x": -HALF_WORLD, "y": HALF_WORLD}, "lods": lods}
    descriptions = {
        "/wms": wms_capabilities("1.3.0", codes, ["ortho"]),
        "/wmts": own_grid(town),
        "/a/ImageServer": b"{}",
        "/a/MapServer": json.dumps({"tileInfo": tiling | {"spatialReference": {"wkid": 102100}}}).encode(),
    }  # fmt: skip

    def answer(request):
        if "range" in request.headers:
            return ranges(request)
        if "bbox" in request.query or "tilecol" in request.query:
            return (draw if "bbox" in request.query else own_tile)(town, request)
        return descriptions.get(request.path) or town.tile(*(request.numbers[i] for i in (0, 2, 1)))

    server.answer = answer
    sources = [server.url + path for path in (*descriptions, "/{z}/{y}/{x}", "/a.tif")]
    words = [sys.executable, "-c", READ_EACH, ",".join(map(str, town.bbox)), *sources]
    first = subprocess.check_output(words, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert {request.query.get("crs") for request in server.requests} == {None, "EPSG:3857"}
    assert len({(one.target, one.headers.get("range")) for one in server.requests}) == len(
        server.requests
    )
    server.requests.clear()
    assert subprocess.check_output(words, env=os.environ | {"PYTHONHASHSEED": "2"}) == first
    assert not server.requests
