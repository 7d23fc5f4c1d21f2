"""Routable sidewalks, crossings and footpaths from aerial imagery."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sidewalkmapper.errors import SidewalkMapperError

if TYPE_CHECKING:
    from sidewalkmapper.jobs.convert import convert
    from sidewalkmapper.jobs.dataset import dataset
    from sidewalkmapper.jobs.demo import demo
    from sidewalkmapper.jobs.download import download
    from sidewalkmapper.jobs.evaluate import evaluate
    from sidewalkmapper.jobs.infer import infer
    from sidewalkmapper.jobs.qgis_plugin import qgis_plugin
    from sidewalkmapper.jobs.train import train
    from sidewalkmapper.jobs.view import view

__all__ = [
    "SidewalkMapperError",
    "convert",
    "dataset",
    "demo",
    "download",
    "evaluate",
    "infer",
    "qgis_plugin",
    "train",
    "view",
]


def __getattr__(name: str) -> Any:
    """Jobs load when first used, so that importing the package is instant."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"sidewalkmapper.jobs.{name}"), name)
