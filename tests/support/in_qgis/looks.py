"""Prints the form widgets of a GeoPackage, and the legend entry of each edge in each style.

looks.py GEOPACKAGE
"""

import json
import sys

from qgis import core
from qgis.PyQt.QtXml import QDomDocument

application = core.QgsApplication([], False)
application.initQgis()
edges, nodes, review = (
    core.QgsVectorLayer(f"{sys.argv[1]}|layername={name}") for name in ("edges", "nodes", "review")
)
seen = {}
for layer, field in ((nodes, "kerb"), (review, "done")):
    widget = layer.editorWidgetSetup(layer.fields().indexOf(field))
    seen[field] = [widget.type(), sorted(widget.config().get("map", {}).values())]
count, ids, names, *_ = edges.listStylesInDatabase()
for style, name in list(zip(ids, names, strict=True))[:count]:
    document = QDomDocument()
    document.setContent(edges.getStyleFromDatabase(style)[0])
    edges.importNamedStyle(document)
    renderer, context = edges.renderer(), core.QgsRenderContext()
    labels = {item.ruleKey(): item.label() for item in renderer.legendSymbolItems()}
    renderer.startRender(context, edges.fields())
    seen[name] = []
    for feature in edges.getFeatures():
        context.expressionContext().setFeature(feature)
        keys = renderer.legendKeysForFeature(feature, context)
        seen[name] += [labels[key] for key in keys if key in labels]
    renderer.stopRender(context)
print(json.dumps(seen))
