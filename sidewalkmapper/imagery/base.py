"""What the tracer knows of imagery: files, mosaics and services all look like this."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from sidewalkmapper.arrays import Bools, Pixels
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.limits import COARSEST_M


class Patch(NamedTuple):
    """Pixels (row, column, band), and which of them hold imagery."""

    rgb: Pixels
    valid: Bools

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> "Patch":
        return cls(np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool))


class Imagery(ABC):
    name: str
    """Safe to print and to store: it holds no key."""
    fingerprint: str
    """Changes when the pixels do."""
    outline_lonlat: Any
    resolution_m: float
    attribution: str = ""
    notes: tuple[str, ...] = ()

    @property
    def coarsest(self) -> "Imagery":
        """The part that `resolution_m` is true of."""
        return self

    @abstractmethod
    def read(self, grid: Grid) -> Patch:
        """Safe to call from several threads."""

    def prefetch(self, grid: Grid) -> None:  # noqa: B027
        """Start getting ready for a read that will come."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever `prefetch` started."""


def is_too_coarse(imagery: Imagery) -> bool:
    """A projection's scale can add a little to a nominal size."""
    return imagery.resolution_m > COARSEST_M * 1.02
