"""Runs the plugin as its dialog does, and prints what the user would see.

dialog.py PARAMETERS_AS_JSON [cancel]. INPUT is the arguments of a QgsRasterLayer.
"""

import json
import sys

from qgis import core

application = core.QgsApplication([], False)
application.initQgis()

from processing.gui.Postprocessing import handleAlgorithmResults  # noqa: E402
from sidewalkmapper_qgis import classFactory  # noqa: E402


class Feedback(core.QgsProcessingFeedback):
    def pushInfo(self, text):
        seen["log"].append(text)

    def reportError(self, text, fatal=False):
        seen["log"].append(text)


def progressed(percent):
    seen["progress"].append(percent)
    if "cancel" in sys.argv[2:]:
        feedback.cancel()


plugin = classFactory(None)
plugin.initGui()
seen = {"log": [], "progress": []}
parameters = json.loads(sys.argv[1])
parameters["INPUT"] = core.QgsRasterLayer(*parameters["INPUT"])
context, feedback = core.QgsProcessingContext(), Feedback()
context.setProject(core.QgsProject.instance())
feedback.progressChanged.connect(progressed)
algorithm = application.processingRegistry().createAlgorithmById("sidewalkmapper:trace")
seen["results"], seen["ok"] = algorithm.run(parameters, context, feedback)
progress = list(seen["progress"])
handleAlgorithmResults(algorithm, context, feedback)
layers = context.project().mapLayers().values()
seen |= {"progress": progress, "loaded": {one.name(): one.renderer().type() for one in layers}}
seen["has_torch"] = "torch" in sys.modules
plugin.unload()
print(json.dumps(seen), flush=True)
