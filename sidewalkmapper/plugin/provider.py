"""Adds our algorithms to the Processing toolbox, and our setting to its options."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider

from .export import Export
from .running import PYTHON_SETTING
from .trace import Trace


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "sidewalkmapper"

    def name(self) -> str:
        return "sidewalkmapper"

    def load(self) -> bool:
        title = "Python that has sidewalkmapper (empty: the one that wrote this plugin)"
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), PYTHON_SETTING, title, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PYTHON_SETTING)

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(Trace())
        self.addAlgorithm(Export())


class Plugin:
    def initProcessing(self) -> None:
        self.provider = Provider()
        QgsApplication.processingRegistry().addProvider(self.provider)

    initGui = initProcessing

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self.provider)
