"""The Processing algorithm for `infer`, on a raster layer or an extent."""

from typing import Any

from qgis import core

from .command import LINES, Command
from .imagery import imagery_arguments

QUALITIES = ["fast", "balanced", "best"]
HELP = (
    "Traces a routable network of sidewalks, crossings and footpaths. Choose an imagery layer, an "
    "extent, or both. With an extent alone, open imagery of the place is downloaded, if "
    "sidewalkmapper knows of any. Check the result before anyone is routed on it."
)


class Trace(Command):
    def name(self) -> str:
        return "trace"

    def displayName(self) -> str:
        return "Trace sidewalks"

    def shortHelpString(self) -> str:
        return HELP

    def initAlgorithm(self, config: Any = None) -> None:
        own = [
            core.QgsProcessingParameterRasterLayer("INPUT", "Imagery", optional=True),
            core.QgsProcessingParameterExtent("EXTENT", "Extent", optional=True),
            core.QgsProcessingParameterFeatureSource(
                "EXISTING", "Existing paths, to keep and add to", LINES, optional=True
            ),
            core.QgsProcessingParameterEnum("QUALITY", "Quality", QUALITIES, defaultValue=1),
            core.QgsProcessingParameterFile(
                "MODEL", "A model of your own", extension="safetensors", optional=True
            ),
        ]
        self.declare(own, "GeoPackage (*.gpkg)")

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        raster = self.parameterAsRasterLayer(parameters, "INPUT", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context)
        imagery = imagery_arguments(raster) if raster else []
        if extent.isEmpty() and (not imagery or imagery[-1].startswith("--source=")):
            raise core.QgsProcessingException("Choose an extent, or imagery that is a file.")
        options = {
            "existing": self.layer_file("EXISTING", parameters, context, feedback),
            "format": "gpkg",
            "quality": QUALITIES[self.parameterAsEnum(parameters, "QUALITY", context)],
            "model": self.parameterAsFile(parameters, "MODEL", context),
        }
        if not extent.isEmpty():
            crs = self.parameterAsExtentCrs(parameters, "EXTENT", context)
            crs = crs if crs.isValid() or raster is None else raster.crs()
            sides = extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()
            options |= {"bbox": ",".join(map(repr, sides)), "bbox-crs": crs.toWkt()}
        return self.prepare_command(["infer", *imagery], options, parameters, context, feedback)
