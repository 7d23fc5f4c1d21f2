"""The QGIS plugin. It runs in QGIS's own Python, and so imports nothing else of ours."""


def classFactory(iface: object) -> object:
    from .provider import Plugin

    return Plugin()
