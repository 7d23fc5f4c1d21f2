"""Prints the arguments that the plugin makes of each pair of a raster source and its provider."""

import json
import sys

from qgis import core

application = core.QgsApplication([], False)
application.initQgis()

from sidewalkmapper_qgis.imagery import imagery_arguments  # noqa: E402

layers = [core.QgsRasterLayer(source, "", provider) for source, provider in json.loads(sys.argv[1])]
layers[0].setCrs(core.QgsCoordinateReferenceSystem("EPSG:26919"))
print(json.dumps([imagery_arguments(layer) for layer in layers]), flush=True)
