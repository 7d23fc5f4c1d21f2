"""Routable sidewalks, crossings and footpaths from aerial imagery."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sidewalkmapper.errors import SidewalkMapperError

if TYPE_CHECKING:
    from sidewalkmapper.jobs.demo import demo
    from sidewalkmapper.jobs.download import download
    from sidewalkmapper.jobs.evaluate import evaluate
    from sidewalkmapper.jobs.infer import infer
    from sidewalkmapper.jobs.train import train

__all__ = ["SidewalkMapperError", "demo", "download", "evaluate", "infer", "train"]


def __getattr__(name: str) -> Any:
    """Jobs load when first used, so that importing the package is instant."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"sidewalkmapper.jobs.{name}"), name)
