"""The Processing algorithm: `infer` on a raster layer or an extent."""

import os
from typing import Any

from qgis import core

from .imagery import imagery_arguments
from .running import run

QUALITIES = ["fast", "balanced", "best"]
LINE_LAYERS = {"ROADS": "Street centrelines", "EXISTING": "Existing paths, to keep and add to"}
RESULTS = {"streets": "Streets", "edges": "Paths", "review": "To review"}
HELP = (
    "Traces a routable network of sidewalks, crossings and footpaths. Choose an imagery layer, an "
    "extent, or both. With an extent alone, open imagery of the place is downloaded, if "
    "sidewalkmapper knows of any. Check the result before anyone is routed on it."
)


class Styler(core.QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without the default style that is in its file."""

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()


# QGIS deletes a post-processor with its context, but Python must not do so first.
stylers: list[Styler] = []


class Trace(core.QgsProcessingAlgorithm):
    def name(self) -> str:
        return "trace"

    def displayName(self) -> str:
        return "Trace sidewalks"

    def shortHelpString(self) -> str:
        return HELP

    def createInstance(self) -> "Trace":
        return Trace()

    def initAlgorithm(self, config: Any = None) -> None:
        lines = [core.QgsProcessing.SourceType.TypeVectorLine]
        for parameter in (
            core.QgsProcessingParameterRasterLayer("INPUT", "Imagery", optional=True),
            core.QgsProcessingParameterExtent("EXTENT", "Extent", optional=True),
            *(
                core.QgsProcessingParameterFeatureSource(name, title, lines, optional=True)
                for name, title in LINE_LAYERS.items()
            ),
            core.QgsProcessingParameterEnum("QUALITY", "Quality", QUALITIES, defaultValue=0),
            core.QgsProcessingParameterFile(
                "MODEL", "A model of your own", extension="safetensors", optional=True
            ),
            core.QgsProcessingParameterFileDestination("OUTPUT", "Network", "GeoPackage (*.gpkg)"),
        ):
            self.addParameter(parameter)
        for layer, title in RESULTS.items():
            self.addOutput(core.QgsProcessingOutputVectorLayer(layer.upper(), title))

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        """Layers may be touched only here, in the main thread."""
        self.out = os.path.abspath(self.parameterAsFileOutput(parameters, "OUTPUT", context))
        raster = self.parameterAsRasterLayer(parameters, "INPUT", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context)
        imagery = imagery_arguments(raster) if raster else []
        if extent.isEmpty() and (not imagery or imagery[-1].startswith("--source=")):
            raise core.QgsProcessingException("Choose an extent, or imagery that is a file.")
        options = {
            "out": self.out,
            "format": "gpkg",
            "quality": QUALITIES[self.parameterAsEnum(parameters, "QUALITY", context)],
            "model": self.parameterAsFile(parameters, "MODEL", context),
        }
        if not extent.isEmpty():
            crs = self.parameterAsExtentCrs(parameters, "EXTENT", context)
            crs = crs if crs.isValid() or raster is None else raster.crs()
            sides = extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()
            options |= {"bbox": ",".join(map(repr, sides)), "bbox-crs": crs.toWkt()}
        for name in filter(parameters.get, LINE_LAYERS):
            # A filtered layer, or its selection, is written out as the user sees it.
            path, layer = self.parameterAsCompatibleSourceLayerPathAndLayerName(
                parameters, name, context, ["gpkg", "shp"], "gpkg", feedback
            )
            options[name.lower()] = os.path.abspath(path) + (f"|layername={layer}" if layer else "")
        self.arguments = [
            "infer",
            *imagery,
            *(f"--{name}={value}" for name, value in options.items() if value),
            # Processing's own rule: its dialog has already asked.
            "--overwrite",
        ]
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, str]:
        run(self.arguments, feedback)
        if feedback.isCanceled():
            return {}
        results = {"OUTPUT": self.out}
        for layer, title in RESULTS.items():
            if layer != "streets" or parameters.get("ROADS"):
                source = results[layer.upper()] = f"{self.out}|layername={layer}"
                details = core.QgsProcessingContext.LayerDetails(
                    title, context.project(), layer.upper()
                )
                details.forceName = True
                stylers.append(Styler())
                details.setPostProcessor(stylers[-1])
                context.addLayerToLoadOnCompletion(source, details)
        return results
