"""Paints shapes, given in metres, so that they look like an orthophoto."""

from typing import Any

import cv2
import numpy as np
import shapely

from sidewalkmapper.arrays import Floats, Pixels

OVERSAMPLE = 2
SUBPIXEL_BITS = 3


class Painter:
    """The ground is painted at once. Buildings and trees wait, so that they stand above shadows."""

    def __init__(
        self, rng: np.random.Generator, size_m: float, pixel_m: float, ground: Any
    ) -> None:
        self.rng = rng
        self.size_px = round(size_m / pixel_m)
        self.px_per_m = OVERSAMPLE / pixel_m
        side = self.size_px * OVERSAMPLE
        patchy = 1 + 0.09 * self._noise(side, 90) + 0.05 * self._noise(side, 14)
        self.image = np.clip(patchy[..., None] * np.float32(ground), 0, 255).astype(np.uint8)
        self.shade = np.zeros((side, side), np.uint8)
        angle = rng.uniform(0, 2 * np.pi)
        self.sun = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.3, 0.9)
        self.roofs: list[tuple[Any, Any]] = []
        self.trees: list[tuple[Floats, float]] = []

    def fill(self, shape: Any, colour: Any, onto: Pixels | None = None) -> None:
        for part in shapely.get_parts(shape):
            if part.geom_type == "Polygon" and not part.is_empty:
                rings = [self._pixels(shapely.get_coordinates(r)) for r in shapely.get_rings(part)]
                image = self.image if onto is None else onto
                cv2.fillPoly(image, rings, np.float64(colour).tolist(), shift=SUBPIXEL_BITS)

    def stroke(self, line: Any, width_m: float, colour: Any) -> None:
        self.fill(line.buffer(max(width_m / 2 - 0.05, 0.02), cap_style="flat"), colour)

    @staticmethod
    def rectangle(centre: Floats, heading: Floats, along_m: float, across_m: float) -> Any:
        axes = np.array([heading * along_m, heading[::-1] * [1, -1] * across_m]) / 2
        return shapely.Polygon(centre + np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) @ axes)

    def car(self, place: Floats, heading: Floats, colour: Any) -> None:
        self.fill(self.rectangle(place + self.sun, heading, 4.3, 1.7), (255,), self.shade)
        self.fill(self.rectangle(place, heading, 4.3, 1.7), (0,), self.shade)
        self.fill(self.rectangle(place, heading, 4.3, 1.7), colour)
        self.fill(self.rectangle(place, heading, 2.6, 1.4), (35, 42, 50))
        self.fill(self.rectangle(place - heading * 0.15, heading, 1.4, 1.4), colour)

    def building(
        self, shape: Any, place: Floats, heading: Floats, colour: Any, height_m: float
    ) -> None:
        corners = shapely.get_coordinates(shape)
        cast = shapely.multipoints(np.concatenate([corners, corners + self.sun * height_m]))
        self.fill(shapely.convex_hull(cast), (255,), self.shade)
        lit = colour + self.rng.normal(0, 8)
        slope = self.rectangle(place + heading[::-1] * [10, -10], heading, 40, 20)
        vent = self.rectangle(place + self.rng.normal(0, 1.5, 2), heading, 1.2, 0.9)
        self.roofs += [(shape, lit), (shape & slope, lit * 0.82), (shape & vent, lit * 0.55)]

    def tree(self, place: Floats, radius_m: float) -> None:
        self.trees.append((place, radius_m))
        for clump in place + self.sun * radius_m * 1.5 + self._clumps(radius_m, 14):
            self._disc(self.shade, clump, radius_m * 0.4, (255,))

    def finish(self) -> Pixels:
        rng = self.rng
        kept = rng.uniform(0.35, 0.6) * np.array([0.92, 1, 1.18], np.float32)
        shade = cv2.blur(self.shade, (4, 4))[..., None].astype(np.float32) / 255
        self.image = (self.image * (1 - shade * (1 - kept))).astype(np.uint8)
        for shape, colour in self.roofs:
            self.fill(shape, colour)
        for place, radius_m in self.trees:
            leaf = np.array([58, 84, 46]) * rng.uniform(0.7, 1.3) + rng.normal(0, 5, 3)
            self._disc(self.image, place, radius_m * 0.8, leaf * 0.55)
            for clump in self._clumps(radius_m, int(radius_m**2 * 7)):
                light = rng.uniform(0.65, 1.3) - 0.4 * clump @ self.sun / radius_m
                self._disc(self.image, place + clump, rng.uniform(0.25, 0.7), leaf * light)
        size = self.size_px
        image = cv2.resize(self.image, (size, size), interpolation=cv2.INTER_AREA)
        wear = 1 + 0.04 * self._noise(size, 40) + 0.025 * self._noise(size, 6)
        image = image * (wear + 0.03 * self._noise(size, 1))[..., None]
        return np.clip(cv2.GaussianBlur(image, (0, 0), 0.55), 0, 255).astype(np.uint8)

    def _clumps(self, radius_m: float, count: int) -> Floats:
        angle = self.rng.uniform(0, 2 * np.pi, count)
        out_m = radius_m * 0.9 * np.sqrt(self.rng.random(count))
        return np.column_stack([np.cos(angle), np.sin(angle)]) * out_m[:, None]

    def _disc(self, image: Pixels, place: Floats, radius_m: float, colour: Any) -> None:
        centre = (place * self.px_per_m).astype(int).tolist()
        cv2.circle(image, centre, int(radius_m * self.px_per_m), np.float64(colour).tolist(), -1)

    def _pixels(self, xy: Floats) -> Any:
        return np.rint((xy * self.px_per_m - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)

    def _noise(self, side: int, grain_px: int) -> Floats:
        coarse = self.rng.standard_normal((side // grain_px + 2,) * 2, dtype=np.float32)
        return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))
