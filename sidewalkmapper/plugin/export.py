"""The Processing algorithm for `export`."""

from typing import Any

from qgis import core

from .command import LINES, Command

FORMATS = (
    "GeoPackage (*.gpkg);;OpenSidewalks (*.zip);;Shapefile (*.shp);;File geodatabase (*.gdb);;"
    "GeoJSON (*.geojson);;GeoParquet (*.parquet);;OSM XML (*.osm);;GraphML (*.graphml);;"
    "Totals (*.csv)"
)
HELP = (
    "Rebuilds the nodes, the places to review and the gaps of a network that you have corrected, "
    "or of any other, and writes it in any format. Save your edits first."
)


class Export(Command):
    def name(self) -> str:
        return "export"

    def displayName(self) -> str:
        return "Rebuild and export a network"

    def shortHelpString(self) -> str:
        return HELP

    def initAlgorithm(self, config: Any = None) -> None:
        self.declare([core.QgsProcessingParameterFeatureSource("INPUT", "Paths", LINES)], FORMATS)

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        network = self.layer_file("INPUT", parameters, context, feedback)
        return self.prepare_command(["export", network], {}, parameters, context, feedback)
