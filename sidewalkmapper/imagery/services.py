"""Asks an ArcGIS, WMS or WMTS service what it offers, and describes that as levels of tiles."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pyproj import CRS
from pyproj.exceptions import CRSError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import LONLAT, WEB_MERCATOR
from sidewalkmapper.imagery.levels import DRAWN_TILE_PX, Level, Tile, template_levels
from sidewalkmapper.imagery.tile_cache import DAY_S, Store
from sidewalkmapper.web import Web

DESCRIPTION_LASTS_S = 30 * DAY_S
# OGC's scale denominators assume a screen pixel of this size, and a degree of this length.
SCREEN_PIXEL_M, DEGREE_M = 0.00028, 111_319.49079327358
WEB_MERCATOR_CODES = {"3857", "900913", "102100", "102113", "3785"}
FORMATS = ("image/jpeg", "image/png", "image/webp")
OGC_PARAMETERS = {
    "service", "request", "version", "layer", "layers", "style", "styles", "format", "crs", "srs",
    "bbox", "width", "height", "transparent",
    "tilematrixset", "tilematrix", "tilerow", "tilecol", "f",
}  # fmt: skip


class Address:
    """A service's URL. Its own parameters, such as a key, go with every request."""

    def __init__(self, url: str, web: Web) -> None:
        self.web, parts = web, urlsplit(url)
        self.base = parts._replace(query="", fragment="").geturl()
        given = parse_qsl(parts.query, keep_blank_values=True)
        self.given = {name.lower(): value for name, value in given}
        self.own = {name: value for name, value in given if name.lower() not in OGC_PARAMETERS}

    def url(self, path: str = "", **parameters: object) -> str:
        base = self.base.rstrip("/") + path if path else self.base
        return f"{base}?{urlencode(self.own | parameters, safe='{},:/', quote_via=quote)}"

    def describe(self, url: str, parse: Callable[[bytes], Any], protocol: str) -> Any:
        store = Store()
        content = store.remember(url, lambda: self.web.get(url, self.web.body), DESCRIPTION_LASTS_S)
        try:
            return parse(content or b"")
        except Exception:  # OWSLib raises all kinds of error on a page that is not its XML.
            store.forget(url)
            raise self.web.rejected(f"did not describe itself as {protocol} service") from None

    def layer(self, offered: Collection[str]) -> str:
        named = self.given.get("layers") or self.given.get("layer")
        if named and set(named.split(",")) <= set(offered):
            return named
        if not named and len(offered) == 1:
            return next(iter(offered))
        raise SidewalkMapperError(
            f"{self.web.name} has the layers {', '.join(list(offered)[:40])}. "
            "Choose one by adding LAYER=NAME to the address's query."
        )


def service_levels(url: str, web: Web) -> list[Level]:
    address = Address(url, web)
    service, path = address.given.get("service", "").lower(), urlsplit(url).path.lower()
    if service == "wmts" or (not service and "wmts" in path):
        return _wmts_levels(address)
    if not service and re.search(r"/(map|image)server/?$", path):
        return _arcgis_levels(address)
    return _wms_levels(address)


def _arcgis_levels(address: Address) -> list[Level]:
    def parse(content: bytes) -> Any:
        description = json.loads(content)
        if "error" in description:
            raise ValueError("ArcGIS reports its errors with status 200")
        return description

    description = address.describe(address.url(f="json"), parse, "an ArcGIS")
    if tiling := description.get("tileInfo"):
        reference = tiling["spatialReference"]
        crs = _crs(reference.get("latestWkid") or reference.get("wkid") or reference["wkt"])

        def level(zoom: int, unit: float) -> Level:
            def tile_url(_: Level, tile: Tile) -> str:
                return address.url(f"/tile/{zoom}/{tile[1]}/{tile[0]}", blankTile="false")

            origin = (tiling["origin"]["x"], tiling["origin"]["y"])
            return Level(
                f"level {zoom}", crs, origin, unit, (tiling["cols"], tiling["rows"]), tile_url
            )

        return [level(lod["level"], lod["resolution"]) for lod in tiling["lods"]]
    draw = "/exportImage" if "imageserver" in address.base.lower() else "/export"
    size = "{width},{height}"
    return template_levels(
        address.url(
            draw, f="image", format="jpg", bbox="{bbox}", bboxSR=3857, imageSR=3857, size=size
        )
    )


def _wms_levels(address: Address) -> list[Level]:
    from owslib.wms import WebMapService

    def parse(content: bytes) -> Any:
        version = "1.3.0" if b"<WMT_MS_Capabilities" not in content else "1.1.1"
        service = WebMapService("", version, xml=content)
        return service, service.getOperationByName("GetMap").formatOptions

    asked = address.url(
        SERVICE="WMS", REQUEST="GetCapabilities", VERSION=address.given.get("version", "1.3.0")
    )
    service, formats = address.describe(asked, parse, "a WMS")
    layer = address.layer(service.contents)
    codes = [code.upper() for code in service.contents[layer.split(",")[0]].crsOptions]
    mercator = [code for code in codes if code.rpartition(":")[2] in WEB_MERCATOR_CODES]
    code = next(
        iter(mercator + [code for code in codes if code == LONLAT] + sorted(codes)), WEB_MERCATOR
    )
    crs = _crs(code)
    # WMS 1.3.0 gives a box in the CRS's own order of axes, which for EPSG:4326 is latitude first.
    is_swapped = service.version == "1.3.0" and _is_north_first(crs)

    def tile_url(level: Level, tile: Tile) -> str:
        west, south, east, north = level.tile_bounds(tile)
        box = (south, west, north, east) if is_swapped else (west, south, east, north)
        return address.url(
            SERVICE="WMS", REQUEST="GetMap", VERSION=service.version, LAYERS=layer,
            STYLES=address.given.get("styles", ""), FORMAT=_format(formats),
            WIDTH=DRAWN_TILE_PX, HEIGHT=DRAWN_TILE_PX, BBOX=",".join(map(repr, box)),
            **{"CRS" if service.version == "1.3.0" else "SRS": code},
        )  # fmt: skip

    # A WMS draws at any scale, so a finer or coarser level has nothing that these lack.
    units = [metres / _metres_per_unit(crs) for metres in (0.2, 0.28, 0.4, 0.56)]
    return [
        Level("its full scale", crs, (0, 0), unit, (DRAWN_TILE_PX,) * 2, tile_url) for unit in units
    ]


def _wmts_levels(address: Address) -> list[Level]:
    from owslib.wmts import WebMapTileService

    def parse(content: bytes) -> Any:
        service = WebMapTileService("", xml=content or b"<none/>")
        next(iter(service.contents))
        return service

    is_file = address.base.lower().endswith(".xml")
    asked = address.url() if is_file else address.url(SERVICE="WMTS", REQUEST="GetCapabilities")
    service = address.describe(asked, parse, "a WMTS")
    layer = service.contents[address.layer(service.contents)]
    sets = [service.tilematrixsets[name] for name in layer.tilematrixsetlinks]
    named = [one for one in sets if one.identifier == address.given.get("tilematrixset")]
    matrices = (named or [one for one in sets if _crs(one.crs) == WEB_MERCATOR] or sets)[0]
    crs, media = _crs(matrices.crs), _format(layer.formats)
    style = next(
        (name for name, about in layer.styles.items() if about.get("isDefault")),
        next(iter(layer.styles), ""),
    )
    templates = [one for one in layer.resourceURLs if one["resourceType"] == "tile"]
    template = next((one["template"] for one in templates if one["format"] == media), None)
    defaults = {
        name: about.get("default") or about["values"][0] for name, about in layer.dimensions.items()
    }

    def level(matrix: Any) -> Level:
        def tile_url(_: Level, tile: Tile) -> str:
            values = {
                "Layer": layer.id,
                "Style": style,
                "TileMatrixSet": matrices.identifier,
                **defaults,
            }
            values |= {"TileMatrix": matrix.identifier, "TileRow": tile[1], "TileCol": tile[0]}
            if not template:
                return address.url(
                    SERVICE="WMTS", REQUEST="GetTile", VERSION="1.0.0", FORMAT=media, **values
                )
            lower = {name.lower(): quote(str(value), safe=":") for name, value in values.items()}
            filled = re.sub(r"\{(\w+)\}", lambda match: lower.get(match[1].lower(), ""), template)
            is_same_host = urlsplit(filled).netloc == urlsplit(address.base).netloc
            return (
                f"{filled}?{urlencode(address.own)}"
                if address.own and is_same_host and "?" not in filled
                else filled
            )

        corner = matrix.topleftcorner[::-1] if _is_north_first(crs) else matrix.topleftcorner
        unit = matrix.scaledenominator * SCREEN_PIXEL_M / _metres_per_unit(crs)
        return Level(
            f"level {matrix.identifier}",
            crs,
            corner,
            unit,
            (matrix.tilewidth, matrix.tileheight),
            tile_url,
        )

    return [level(matrix) for matrix in matrices.tilematrix.values()]


def _crs(code: object) -> str:
    number = str(code).rpartition(":")[2]
    if number in WEB_MERCATOR_CODES:
        return WEB_MERCATOR
    for text in (f"EPSG:{number}", f"ESRI:{number}", str(code).replace("CRS:84", "OGC:CRS84")):
        try:
            return CRS.from_user_input(text).to_string()
        except CRSError:
            continue
    raise SidewalkMapperError(f"The service's CRS, {code}, is not known. Give another --source.")


def _is_north_first(crs: str) -> bool:
    return CRS(crs).axis_info[0].direction == "north"


def _metres_per_unit(crs: str) -> float:
    return DEGREE_M if CRS(crs).is_geographic else CRS(crs).axis_info[0].unit_conversion_factor


def _format(offered: list[str]) -> str:
    return next((media for media in FORMATS if media in offered), offered[0])
