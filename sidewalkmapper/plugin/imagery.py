"""A QGIS raster layer as the command's arguments."""

import os
from urllib.parse import parse_qs, urlencode

from qgis.core import QgsDataSourceUri, QgsProcessingException, QgsRasterLayer
from qgis.PyQt.QtCore import QUrl


def imagery_arguments(layer: QgsRasterLayer) -> list[str]:
    source, provider = layer.source(), layer.providerType()
    if provider == "gdal":
        # The user may have assigned the layer a CRS that its file lacks, or has wrong.
        assigned = layer.crs() != layer.dataProvider().crs()
        crs = [f"--image-crs={layer.crs().toWkt()}"] if assigned else []
        is_remote = source.startswith(("/vsicurl/", "http"))
        return [*crs, source.removeprefix("/vsicurl/") if is_remote else os.path.abspath(source)]
    if provider in ("arcgismapserver", "arcgisimageserver"):
        return [f"--source={QgsDataSourceUri(source).param('url')}"]
    if provider != "wms":
        raise QgsProcessingException(
            "This kind of layer cannot be traced. Choose a raster file, or an XYZ, WMS, WMTS or "
            "ArcGIS layer."
        )
    parts = parse_qs(source.replace("+", "%2B"), keep_blank_values=True)
    url = parts["url"][0]
    # QGIS opens MBTiles, and folders of tiles, through its WMS provider.
    if url.startswith("file:"):
        return [QUrl(url).toLocalFile()]
    if parts.get("type") == ["mbtiles"]:
        return [os.path.abspath(url)]
    if parts.get("type") == ["xyz"]:
        return [f"--source={url}"]
    service = "WMTS" if "tileMatrixSet" in parts else "WMS"
    query = urlencode({"SERVICE": service, "LAYER": ",".join(parts.get("layers", ()))})
    return [f"--source={url.rstrip('?&')}{'&' if '?' in url.rstrip('?') else '?'}{query}"]
