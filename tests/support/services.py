"""Imagery services on loopback, and a look at imagery that needs no model."""

import json
import re
from contextlib import closing
from dataclasses import replace
from functools import cache

import mercantile
import numpy as np
from rasterio.coords import disjoint_bounds
from rasterio.crs import CRS
from rasterio.transform import from_bounds, from_origin
from rasterio.warp import Resampling, reproject, transform_bounds

from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.where import Where
from sidewalkmapper.imagery import catalogue, opening
from sidewalkmapper.imagery.opening import ImageryRequest, open_ground
from tests.support.server import Reply
from tests.support.town import encode

PIXEL_M = 0.25


def look(grid, *images, bbox=None, **request):
    """The ground, and its pixels on a grid."""
    ground = open_ground(ImageryRequest(images, **request), Where(bbox), PIXEL_M)
    with closing(ground.imagery) as imagery:
        return ground, imagery.read(grid)


def error_in(patch, rgb):
    """The mean, in grey levels, where there is imagery. Resampling twice costs about 3."""
    return np.abs(patch.rgb.astype(int) - rgb)[patch.valid].mean()


class Photo:
    """Pixels laid on the ground with their top left corner at any place."""

    def __init__(self, rgb, lon, lat):
        crs = f"+proj=tmerc +lat_0={lat} +lon_0={lon} +datum=WGS84"
        self.rgb, self.grid = rgb, Grid(crs, 0, 0, PIXEL_M, rgb.shape[1], rgb.shape[0])
        self.bbox = transform_bounds(crs, "EPSG:4326", *self.grid.box.buffer(-1).bounds)
        self.mercator = transform_bounds(crs, "EPSG:3857", *self.grid.bounds)
        self.crs = CRS.from_string(crs)
        self.bands = np.dstack([rgb, rgb.any(axis=2) * np.uint8(255)]).transpose(2, 0, 1).copy()

    def picture(self, bounds, size_px, kind):
        """Of a Web Mercator box. It is clear, or in a JPEG black, beyond the photo."""
        bounds = tuple(bounds)
        if disjoint_bounds(bounds, self.mercator):
            return _blank(size_px, kind)
        rgba = np.zeros((4, size_px, size_px), np.uint8)
        reproject(
            self.bands, rgba, from_origin(0, 0, PIXEL_M, PIXEL_M), src_crs=self.crs,
            dst_crs="EPSG:3857", dst_transform=from_bounds(*bounds, size_px, size_px),
            resampling=Resampling.bilinear,
        )  # fmt: skip
        return encode(rgba.transpose(1, 2, 0), kind)


@cache
def _blank(size_px, kind):
    return encode(np.zeros((size_px, size_px, 4), np.uint8), kind)


def point_sources_at(server, monkeypatch):
    """Each built-in address moves to the server, with its host as the first part of the path."""
    sources = {
        name: replace(source, url=source.url.replace("https:/", server.url), pause_s=0)
        for name, source in catalogue.built_in_sources().items()
    }
    for module in (catalogue, opening):
        monkeypatch.setattr(module, "built_in_sources", lambda: sources)
    return sources


def wms_error(code, text=""):
    report = f'<ServiceException code="{code}">{text}</ServiceException>'
    space = 'xmlns="http://www.opengis.net/ogc"'
    return f"<ServiceExceptionReport {space}>{report}</ServiceExceptionReport>".encode()


def arcgis_error(code, message):
    return json.dumps({"error": {"code": code, "message": message, "details": []}}).encode()


# Each of these gives a strict service: a function of a photo and a request. A request that its
# protocol, or its owner's description, does not allow gets that protocol's refusal.


def wms(path, layer, version="1.3.0", kind="JPEG", styles=("",)):
    def answer(photo, request):
        if request.path.rstrip("/") != f"/{path}":
            return None
        query = dict(request.query)
        if query.pop("layers") != layer:
            return wms_error("LayerNotDefined")
        if query.pop("styles") not in styles:
            return wms_error("StyleNotDefined")
        if kind == "PNG":
            query.pop("transparent", None)
        box, width, height = (query.pop(name) for name in ("bbox", "width", "height"))
        fixed = {"service": "WMS", "request": "GetMap", "version": version}
        fixed |= {"format": f"image/{kind.lower()}"}
        fixed |= {"crs" if version == "1.3.0" else "srs": "EPSG:3857"}
        if query != fixed or width != height or int(width) > 2048:
            return wms_error("InvalidParameterValue")
        return photo.picture(map(float, box.split(",")), int(width), kind)

    return answer


def arcgis_export(path, **needed):
    operation = "exportImage" if path.endswith("ImageServer") else "export"

    def answer(photo, request):
        if request.path != f"/{path}/{operation}":
            return None
        query = dict(request.query)
        box, (width, height) = query.pop("bbox"), query.pop("size").split(",")
        fixed = {"f": "image", "format": "jpg", "bboxsr": "3857", "imagesr": "3857"}
        if query != fixed | needed or width != height or int(width) > 2048:
            return arcgis_error(400, "Invalid or missing input parameters.")
        return photo.picture(map(float, box.split(",")), int(width), "JPEG")

    return answer


def xyz(path, finest_zoom, kind="JPEG", **needed):
    pattern = re.sub(r"\\{(\w)\\}", r"(?P<\1>\\d+)", re.escape("/" + path.replace("{-y}", "{y}")))

    def answer(photo, request):
        if not (match := re.fullmatch(pattern, request.path)):
            return None
        if request.query != needed:
            return Reply(status=400)
        x, y, z = (int(match[name]) for name in "xyz")
        return _tile(photo, x, 2**z - 1 - y if "{-y}" in path else y, z, finest_zoom, kind)

    return answer


def arcgis_tiles(path, finest_zoom):
    return xyz(path + "/tile/{z}/{y}/{x}", finest_zoom, blanktile="false")


def wmts(path, layer, matrix_set, finest_zoom, kind):
    def answer(photo, request):
        if request.path != f"/{path}":
            return None
        query = dict(request.query)
        x, y, z = (int(query.pop(name)) for name in ("tilecol", "tilerow", "tilematrix"))
        fixed = {"service": "WMTS", "request": "GetTile", "version": "1.0.0", "style": ""}
        fixed |= {"layer": layer, "tilematrixset": matrix_set, "format": f"image/{kind.lower()}"}
        return _tile(photo, x, y, z, finest_zoom, kind) if query == fixed else Reply(status=400)

    return answer


def _tile(photo, x, y, z, finest_zoom, kind):
    return photo.picture(mercantile.xy_bounds(x, y, z), 256, kind) if z <= finest_zoom else None
