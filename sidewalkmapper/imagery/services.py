"""Asks an ArcGIS, WMS or WMTS service what it offers, and describes that as levels of tiles."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from sidewalkmapper.arrays import Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import LONLAT, WEB_MERCATOR, ground_resolution_m, project_points
from sidewalkmapper.imagery.levels import DRAWN_TILE_PX, Level, Tile, template_levels
from sidewalkmapper.imagery.tile_cache import DAY_S, Store, ago
from sidewalkmapper.web import Web, host_of

DESCRIPTION_LASTS_S = 30 * DAY_S
# OGC's scale denominators assume a screen pixel of this size, and a degree of this length.
SCREEN_PIXEL_M, DEGREE_M = 0.00028, 111_319.49079327358
WEB_MERCATOR_CODES = ("3857", "900913", "102100", "102113", "3785")
# An ArcGIS scale assumes 96 pixels to the inch.
ARCGIS_PIXEL_M = 0.0254 / 96
DRAWN_UNITS_M = (0.2, 0.28, 0.4, 0.56)
FORMATS = ("image/jpeg", "image/png", "image/webp")
OGC_PARAMETERS = {
    "service", "request", "version", "layer", "layers", "style", "styles", "format", "crs", "srs",
    "bbox", "width", "height", "transparent",
    "tilematrixset", "tilematrix", "tilerow", "tilecol", "f",
}  # fmt: skip


class Offer(NamedTuple):
    """`detail_m` is the size of the photograph's own pixels, if the service declares it."""

    levels: list[Level]
    detail_m: float = 0


class Address:
    """A service's URL. Its own parameters, such as a key, go with every request."""

    def __init__(self, url: str, web: Web) -> None:
        self.web, parts = web, urlsplit(url)
        self.base = parts._replace(query="", fragment="").geturl()
        given = parse_qsl(parts.query, keep_blank_values=True)
        self.given = {name.lower(): value for name, value in given}
        self.own = {name: value for name, value in given if name.lower() not in OGC_PARAMETERS}
        self.is_file = self.base.lower().endswith(".xml")

    def advertised(self, url: str) -> "Address":
        """An address in the service's description. A key is passed on only to the same host."""
        other = Address(urljoin(self.base, url), self.web)
        if host_of(other.base) == host_of(self.base):
            other.base = urlsplit(other.base)._replace(netloc=urlsplit(self.base).netloc).geturl()
            other.own |= self.own
        return other

    def endpoint(self, operation: Any) -> "Address":
        """A file cannot answer requests. A live service often misstates its own address."""
        methods = operation.methods if self.is_file else ()
        urls = [method["url"] for method in methods if method["type"].lower() == "get"]
        return self.advertised(urls[0]) if urls else self

    def url(self, path: str = "", **parameters: object) -> str:
        base = self.base.rstrip("/") + path if path else self.base
        query = urlencode(self.own | parameters, safe="{},:/", quote_via=quote)
        return f"{base}?{query}" if query else base

    def fetch(self, url: str) -> bytes:
        since = ago(DESCRIPTION_LASTS_S)
        return Store().remember(url, lambda: self.web.get(url, self.web.body), since) or b""

    def describe(self, url: str, parse: Callable[[bytes], Any], protocol: str) -> Any:
        content = self.fetch(url)
        try:
            return parse(content)
        except Exception:  # OWSLib raises all kinds of error on a page that is not its XML.
            Store().forget(url)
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


def service_offer(url: str, web: Web, lonlat: Floats) -> Offer:
    address = Address(url, web)
    service, path = address.given.get("service", "").lower(), urlsplit(url).path.lower()
    if address.is_file:
        service = "wmts" if b"opengis.net/wmts" in address.fetch(address.url()) else "wms"
    if service == "wmts" or (not service and "wmts" in path):
        return Offer(_wmts_levels(address))
    if not service and re.search(r"/(map|image)server/?$", path):
        return _arcgis_offer(address, lonlat)
    return Offer(_wms_levels(address))


def _arcgis_offer(address: Address, lonlat: Floats) -> Offer:
    def parse(content: bytes) -> Any:
        return {**json.loads(content)}

    about = address.describe(address.url(f="json"), parse, "an ArcGIS")
    detail_m = 0.0
    if about.get("pixelSizeX") and (reference := about.get("extent", {}).get("spatialReference")):
        crs = _arcgis_crs(reference)
        pixel = project_points(lonlat[None], LONLAT, crs) + np.eye(3, 2) * about["pixelSizeX"]
        detail_m = ground_resolution_m(pixel, crs)
    if (tiling := about.get("tileInfo")) and about.get("singleFusedMapCache", True):
        crs = _arcgis_crs(tiling["spatialReference"])

        def level(zoom: int, unit: float) -> Level:
            def tile_url(_: Level, tile: Tile) -> str:
                return address.url(f"/tile/{zoom}/{tile[1]}/{tile[0]}", blankTile="false")

            origin = (tiling["origin"]["x"], tiling["origin"]["y"])
            return Level(
                f"level {zoom}", crs, origin, unit, (tiling["cols"], tiling["rows"]), tile_url
            )

        return Offer([level(lod["level"], lod["resolution"]) for lod in tiling["lods"]], detail_m)
    draw = "/exportImage" if "imageserver" in address.base.lower() else "/export"
    size = "{width},{height}"
    template = address.url(
        draw, f="image", format="jpg", bbox="{bbox}", bboxSR=3857, imageSR=3857, size=size
    )
    # Closer than its largest scale, a map is drawn blank.
    finest = (about.get("maxScale") or 0) * ARCGIS_PIXEL_M * 0.999
    levels = template_levels(template)
    return Offer([level for level in levels if level.unit >= finest] or levels[:1], detail_m)


def _arcgis_crs(reference: dict[str, Any]) -> str:
    return _crs(reference.get("latestWkid") or reference.get("wkid") or reference["wkt"])


def _wms_levels(address: Address) -> list[Level]:
    from owslib.wms import WebMapService

    def parse(content: bytes) -> Any:
        version = "1.3.0" if b"<WMT_MS_Capabilities" not in content else "1.1.1"
        service = WebMapService("", version, xml=content)
        largest = re.findall(rb"<Max(?:Width|Height)>\s*([1-9]\d*)", content)
        side_px = min([DRAWN_TILE_PX, *map(int, largest)])
        return service, service.getOperationByName("GetMap"), side_px

    version = address.given.get("version", "1.3.0")
    asked = address.url(SERVICE="WMS", REQUEST="GetCapabilities", VERSION=version)
    service, get_map, side_px = address.describe(
        address.url() if address.is_file else asked, parse, "a WMS"
    )
    layer, endpoint = address.layer(service.contents), address.endpoint(get_map)
    about = service.contents[layer.split(",")[0]]
    code = min((code.upper() for code in about.crsOptions), key=_preference, default=WEB_MERCATOR)
    crs = _crs(code)
    # WMS 1.3.0 gives a box in the CRS's own order of axes, which for EPSG:4326 is latitude first.
    is_swapped = service.version == "1.3.0" and _is_north_first(crs)

    def tile_url(level: Level, tile: Tile) -> str:
        west, south, east, north = level.tile_bounds(tile)
        box = (south, west, north, east) if is_swapped else (west, south, east, north)
        return endpoint.url(
            SERVICE="WMS", REQUEST="GetMap", VERSION=service.version, LAYERS=layer,
            STYLES=address.given.get("styles", ""), FORMAT=_format(get_map.formatOptions),
            WIDTH=side_px, HEIGHT=side_px, BBOX=",".join(map(repr, box)),
            **{"CRS" if service.version == "1.3.0" else "SRS": code},
        )  # fmt: skip

    # A WMS draws at any scale down to its layer's limit, so other levels would add nothing.
    limit = getattr(about, "min_scale_denominator", None)
    finest_m = 0 if limit is None else float(limit.text or 0) * SCREEN_PIXEL_M * 1.001
    units = sorted({max(metres, finest_m) / _metres_per_unit(crs) for metres in DRAWN_UNITS_M})
    return [Level("its full scale", crs, (0, 0), unit, (side_px,) * 2, tile_url) for unit in units]


def _wmts_levels(address: Address) -> list[Level]:
    from owslib.wmts import WebMapTileService

    def parse(content: bytes) -> Any:
        service = WebMapTileService("", xml=content or b"<none/>")
        next(iter(service.contents))
        return service

    asked = address.url(SERVICE="WMTS", REQUEST="GetCapabilities")
    service = address.describe(address.url() if address.is_file else asked, parse, "a WMTS")
    get_tile = [address.endpoint(one) for one in service.operations if one.name == "GetTile"]
    endpoint = next(iter(get_tile), address)
    layer = service.contents[address.layer(service.contents)]
    sets = [service.tilematrixsets[name] for name in layer.tilematrixsetlinks]
    named = [one for one in sets if one.identifier == address.given.get("tilematrixset")]
    matrices = min(named or sets, key=lambda one: _preference(one.crs)[0])
    limits = layer.tilematrixsetlinks[matrices.identifier].tilematrixlimits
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
                return endpoint.url(
                    SERVICE="WMTS", REQUEST="GetTile", VERSION="1.0.0", FORMAT=media, **values
                )
            lower = {name.lower(): quote(str(value), safe=":") for name, value in values.items()}
            filled = re.sub(r"\{(\w+)\}", lambda match: lower.get(match[1].lower(), ""), template)
            # The template may be a whole query, whose standard parameters must all be kept.
            target = address.advertised(filled)
            target.own = dict(parse_qsl(urlsplit(filled).query, True)) | target.own
            return target.url()

        corner = matrix.topleftcorner[::-1] if _is_north_first(crs) else matrix.topleftcorner
        unit = matrix.scaledenominator * SCREEN_PIXEL_M / _metres_per_unit(crs)
        size_px = (matrix.tilewidth, matrix.tileheight)
        extent = (0, 0, matrix.matrixwidth - 1, matrix.matrixheight - 1)
        if own := limits.get(matrix.identifier):
            extent = (own.mintilecol, own.mintilerow, own.maxtilecol, own.maxtilerow)
        return Level(f"level {matrix.identifier}", crs, corner, unit, size_px, tile_url, extent)

    return [level(matrix) for matrix in matrices.tilematrix.values()]


def _preference(code: str) -> tuple[int, str]:
    """Never a tie: OWSLib lists CRSs in an order that differs from one process to the next."""
    best = [*WEB_MERCATOR_CODES, "4326", "84", "CRS84"]
    number = code.rpartition(":")[2]
    return best.index(number) if number in best else len(best) + code.startswith("AUTO"), code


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
