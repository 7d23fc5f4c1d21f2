"""Labelled imagery as plain arrays, which is all that training needs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from sidewalkmapper.arrays import Bools, Floats, Pixels
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.kinds import FOOTWAY


def labels(graph: Graph) -> Graph:
    """With `kind`, `marked` (1 or 0) and `width_m`. NaN is unknown, which is never a no."""
    return graph.having(**{"kind": FOOTWAY, "marked": np.nan, "width_m": np.nan} | graph.columns)


@dataclass(frozen=True)
class Scene:
    """`paths` and `roads` are in metres from the top left corner, x right and y down.

    `paths` has the columns of `labels`. `roads` is None where the centrelines are not known.
    """

    name: str
    rgb: Pixels
    valid: Bools
    pixel_m: float
    paths: Graph
    synthetic: bool = False
    roads: Graph | None = None

    @property
    def box(self) -> shapely.Polygon:
        height, width = self.valid.shape
        return shapely.box(0, 0, width * self.pixel_m, height * self.pixel_m)

    def part(self, top: int, left: int, height: int, width: int) -> "Scene":
        where = np.s_[top : top + height, left : left + width]
        part = replace(self, rgb=self.rgb[where].copy(), valid=self.valid[where].copy())
        corner = np.array([left, top]) * self.pixel_m
        paths = self.paths.moved(self.paths.xy - corner).clipped(part.box)
        return replace(
            part, paths=paths, roads=self.roads and self.roads.moved(self.roads.xy - corner)
        )

    def at(self, pixel_m: float) -> "Scene":
        """The same ground, in pixels of another size."""
        if pixel_m == self.pixel_m:
            return self
        scale = {"dsize": None, "fx": self.pixel_m / pixel_m, "fy": self.pixel_m / pixel_m}
        rgb = cv2.resize(self.rgb, **scale, interpolation=cv2.INTER_AREA)
        valid = cv2.resize(self.valid.view(np.uint8), **scale, interpolation=cv2.INTER_NEAREST) > 0
        height, width = np.array(valid.shape) // 4 * 4
        return replace(self, rgb=rgb, valid=valid, pixel_m=pixel_m).part(0, 0, height, width)

    def true_seed(self, rng: np.random.Generator) -> Floats:
        """The paper's start: one true vertex, or none if there is no path."""
        xy = self.paths.densified(10.0).xy
        xy = xy[shapely.contains_xy(self.box.buffer(-self.pixel_m), *xy.T)]
        column, row = (xy / self.pixel_m).astype(int).T
        return rng.permutation(xy[self.valid[row, column]])[:1]

    def save(self, path: Path) -> None:
        paths = self.paths
        others: dict[str, Any] = paths.columns | ({"roads": self.roads.ends} if self.roads else {})
        np.savez_compressed(
            path, name=self.name, rgb=self.rgb, valid=self.valid, pixel_m=self.pixel_m,
            xy=paths.xy, segments=paths.segments, **others,
        )  # fmt: skip

    @classmethod
    def load(cls, path: Path) -> "Scene":
        with np.load(path) as file:
            columns = {name: file[name] for name in ("kind", "marked", "width_m") if name in file}
            paths = labels(Graph.of(file["xy"], file["segments"], **columns))
            name = str(file.get("name", path.stem))
            scene = cls(name, file["rgb"], file["valid"], float(file["pixel_m"]), paths)
            if "roads" not in file:
                return scene
            return replace(scene, roads=Graph.of(file["roads"], np.arange(file["roads"].size // 2)))


def fingerprint(scenes: Sequence[Scene]) -> str:
    digest = hashlib.sha256()
    for scene in scenes:
        digest.update(scene.rgb[::7, ::7].tobytes() + scene.paths.xy.round(3).tobytes())
    return digest.hexdigest()[:16]
