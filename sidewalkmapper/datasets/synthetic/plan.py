"""A synthetic town as it is being made: its style, its picture and its true paths."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from sidewalkmapper.datasets.synthetic.painter import Painter
from sidewalkmapper.datasets.synthetic.style import Style


class TruePath(NamedTuple):
    line: Any
    kind: int
    marked: float = np.nan
    width_m: float = np.nan


class Plan:
    def __init__(self, seed: int, size_m: float, pixel_m: float, plain: bool) -> None:
        self.rng, self.size_m = np.random.default_rng(seed), size_m
        self.style = Style.suburb(self.rng) if plain else Style.anywhere(self.rng)
        self.painter = Painter(self.rng, size_m, pixel_m, self.style)
        self.paths: list[TruePath] = []

    def sometimes(self, chance: float) -> bool:
        """Never in a plain town."""
        return not self.style.plain and self.rng.random() < chance

    def along(self, lines: Any, gap_m: float) -> list[tuple[Any, Any]]:
        """Places on the picture at even gaps along lines, each with the line's heading there."""
        found = []
        for line in shapely.get_parts(lines):
            at_m = np.arange(gap_m / 2, line.length - 0.1, gap_m)
            here, ahead = (shapely.get_coordinates(line.interpolate(at_m + d)) for d in (0, 0.1))
            shown = (np.abs(here - self.size_m / 2) < self.size_m / 2 + 15).all(axis=1)
            found += list(zip(here[shown], (ahead - here)[shown] * 10, strict=True))
        return found

    def scattered(self, area: Any, per_m2: float) -> Any:
        if area.is_empty:
            return np.empty((0, 2))
        count = int(shapely.envelope(area).area * per_m2)
        places = self.rng.uniform(area.bounds[:2], area.bounds[2:], (count, 2))
        return places[shapely.contains_xy(area, *places.T)]

    def scatter_trees(self, area: Any, m2_each: float) -> None:
        for place in self.scattered(area, self.style.leafiness / m2_each):
            self.painter.tree(place, self.rng.uniform(2, self.style.crown_m + 0.5))

    def any_heading(self) -> Any:
        angle = self.rng.uniform(0, np.pi)
        return np.array([np.cos(angle), np.sin(angle)])
