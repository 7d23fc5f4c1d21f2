"""Opens layers as a user would, draws them, and prints the renderer that each was given.

render.py PICTURE GEOPACKAGE IMAGE|- LAYER...
"""

import json
import sys

from qgis import core
from qgis.PyQt.QtCore import QSize

picture, path, image, *names = sys.argv[1:]
application = core.QgsApplication([], False)
application.initQgis()
layers = [core.QgsVectorLayer(f"{path}|layername={name}", name) for name in names]
under = [] if image == "-" else [core.QgsRasterLayer(image)]
settings = core.QgsMapSettings()
settings.setLayers(layers + under)
settings.setDestinationCrs(layers[0].crs())
settings.setExtent(settings.fullExtent())
settings.setOutputSize(
    QSize(1600, round(1600 * settings.extent().height() / settings.extent().width()))
)
job = core.QgsMapRendererSequentialJob(settings)
job.start()
job.waitForFinished()
job.renderedImage().save(picture)
print(json.dumps({layer.name(): layer.renderer().type() for layer in layers}))
