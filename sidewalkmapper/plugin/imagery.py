"""A QGIS raster layer as the command's arguments."""

import os
from urllib.parse import parse_qsl, urlencode

from qgis.core import QgsDataSourceUri, QgsProcessingException, QgsRasterLayer


def imagery_arguments(layer: QgsRasterLayer) -> list[str]:
    source, provider = layer.source(), layer.providerType()
    if provider == "gdal":
        # The user may have assigned the layer a CRS that its file lacks, or has wrong.
        assigned = layer.crs() != layer.dataProvider().crs()
        crs = [f"--image-crs={layer.crs().toWkt()}"] if assigned else []
        is_remote = source.startswith(("/vsicurl/", "http"))
        return [*crs, source.removeprefix("/vsicurl/") if is_remote else os.path.abspath(source)]
    if provider == "arcgismapserver":
        return [f"--source={QgsDataSourceUri(source).param('url')}"]
    if provider != "wms":
        raise QgsProcessingException(
            "This kind of layer cannot be traced. Choose a raster file, or an XYZ, WMS, WMTS or "
            "ArcGIS layer."
        )
    parts = dict(parse_qsl(source.replace("+", "%2B")))
    url = parts["url"]
    if parts.get("type") == "xyz":
        return [f"--source={url}"]
    service = "WMTS" if "tileMatrixSet" in parts else "WMS"
    query = urlencode({"SERVICE": service, "LAYER": parts["layers"]})
    return [f"--source={url.rstrip('?&')}{'&' if '?' in url.rstrip('?') else '?'}{query}"]
