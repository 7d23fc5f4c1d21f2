"""What our algorithms share: the inventory's inputs, the run, and loading its layers."""

import os
import sqlite3
from contextlib import closing
from typing import Any

from qgis import core

from .running import run

LINES = [core.QgsProcessing.SourceType.TypeVectorLine]
POINTS = [core.QgsProcessing.SourceType.TypeVectorPoint]
# From the bottom of the map to its top.
RESULTS = {
    "streets": "Streets",
    "rejected": "Rejected",
    "edges": "Paths",
    "gaps": "Gaps",
    "nodes": "Nodes and kerbs",
    "review": "To review",
}


class Styler(core.QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without the default style that is in its file."""

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()


# QGIS deletes a post-processor with its context, but Python must not do so first.
stylers: list[Styler] = []


class Command(core.QgsProcessingAlgorithm):
    """Layers may be touched only in `prepareAlgorithm`, which runs in the main thread."""

    def createInstance(self) -> "Command":
        return type(self)()

    def declare(self, own: list[Any], formats: str) -> None:
        for parameter in (
            *own,
            core.QgsProcessingParameterFeatureSource(
                "ROADS", "Street centrelines", LINES, optional=True
            ),
            core.QgsProcessingParameterFeatureSource(
                "DESTINATIONS", "Destinations, to rank gaps by", POINTS, optional=True
            ),
            core.QgsProcessingParameterRasterLayer("DEM", "Elevation, for slopes", optional=True),
            core.QgsProcessingParameterFileDestination("OUTPUT", "Network", formats),
        ):
            self.addParameter(parameter)
        for layer, title in RESULTS.items():
            self.addOutput(core.QgsProcessingOutputVectorLayer(layer.upper(), title))

    def layer_file(self, name: str, parameters: dict[str, Any], context: Any, feedback: Any) -> str:
        """A filtered layer, or its selection, is written out as the user sees it."""
        if not parameters.get(name):
            return ""
        layer = self.parameterAsVectorLayer(parameters, name, context)
        if layer and layer.isModified():
            raise core.QgsProcessingException(f"Save the edits to {layer.name()} first.")
        path, layer_name = self.parameterAsCompatibleSourceLayerPathAndLayerName(
            parameters, name, context, ["gpkg", "shp", "gdb"], "gpkg", feedback
        )
        return os.path.abspath(path) + (f"|layername={layer_name}" if layer_name else "")

    def prepare_command(
        self,
        words: list[str],
        options: dict[str, str],
        parameters: Any,
        context: Any,
        feedback: Any,
    ) -> bool:
        self.out = os.path.abspath(self.parameterAsFileOutput(parameters, "OUTPUT", context))
        dem = self.parameterAsRasterLayer(parameters, "DEM", context)
        options |= {"out": self.out, "dem": os.path.abspath(dem.source()) if dem else ""}
        for name in ("ROADS", "DESTINATIONS"):
            options[name.lower()] = self.layer_file(name, parameters, context, feedback)
        given = (f"--{name}={value}" for name, value in options.items() if value)
        # Processing's own rule is to overwrite: its dialog has already asked.
        self.arguments = [*words, *given, "--overwrite"]
        self.is_geopackage = options.get("format") == "gpkg" or self.out.lower().endswith(".gpkg")
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, str]:
        run(self.arguments, feedback)
        if feedback.isCanceled():
            return {}
        results = {"OUTPUT": self.out}
        for layer in _layers(self.out) if self.is_geopackage else ():
            source = results[layer.upper()] = f"{self.out}|layername={layer}"
            details = core.QgsProcessingContext.LayerDetails(
                RESULTS[layer], context.project(), layer.upper()
            )
            details.forceName = True
            stylers.append(Styler())
            details.setPostProcessor(stylers[-1])
            context.addLayerToLoadOnCompletion(source, details)
        return results


def _layers(path: str) -> list[str]:
    with closing(sqlite3.connect(path)) as database:
        present = {name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}
    return [name for name in RESULTS if name in present]
