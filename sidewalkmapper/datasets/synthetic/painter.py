"""Paints shapes, given in metres, so that they look like an orthophoto."""

from typing import Any

import cv2
import numpy as np
import shapely
from shapely.affinity import translate
from shapely.ops import substring

from sidewalkmapper.arrays import Floats, Pixels
from sidewalkmapper.datasets.synthetic.style import BRICK, Style

OVERSAMPLE = 2
SUBPIXEL_BITS = 3


class Painter:
    """The ground is painted at once. Buildings and trees wait, so that they stand above shadows."""

    def __init__(
        self, rng: np.random.Generator, size_m: float, pixel_m: float, style: Style
    ) -> None:
        self.rng, self.style = rng, style
        self.size_px = round(size_m / pixel_m)
        self.px_per_m = OVERSAMPLE / pixel_m
        side = self.size_px * OVERSAMPLE
        patchy = 1 + 0.09 * self._noise(side, 90) + 0.05 * self._noise(side, 14)
        self.image = np.clip(patchy[..., None] * np.float32(style.lawn), 0, 255).astype(np.uint8)
        self.shade = np.zeros((side, side), np.uint8)
        angle = rng.uniform(0, 2 * np.pi)
        self.sun = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.3, 0.9)
        # Away from the middle of a photograph, what is tall leans over the ground beside it.
        self.lean = np.zeros(2) if style.plain else rng.normal(0, 0.07, 2)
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

    def pavement(self, line: Any, width_m: float, colour: Any) -> None:
        self.stroke(line, width_m, colour)
        if self.style.plain:
            return
        for start_m in self.rng.uniform(0, line.length, int(line.length / 14)):
            slab = substring(shapely.LineString(line), start_m, start_m + self.rng.uniform(1.5, 14))
            self.stroke(slab, width_m, colour + self.rng.normal(0, 9))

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
        shape = self._raise(shape, height_m)
        lit = colour + self.rng.normal(0, 8)
        slope = self.rectangle(place + heading[::-1] * [10, -10], heading, 40, 20)
        vent = self.rectangle(place + self.rng.normal(0, 1.5, 2), heading, 1.2, 0.9)
        self.roofs += [(shape, lit), (shape & slope, lit * 0.82), (shape & vent, lit * 0.55)]

    def flat_building(self, shape: Any, heading: Floats, colour: Any, height_m: float) -> None:
        """A pale parapet is as narrow and as long as a sidewalk."""
        if not shape.area:
            return
        rng, roof = self.rng, self._raise(shape, height_m)
        lit, deck = colour + rng.normal(0, 10), roof.buffer(-rng.uniform(0.3, 1.3))
        self.roofs += [(roof, lit + rng.uniform(-25, 70)), (deck, lit * 0.6)]
        self.roofs.append((deck & translate(deck, *self.sun), lit))
        for place in rng.uniform(roof.bounds[:2], roof.bounds[2:], (int(roof.area / 45), 2)):
            unit = self.rectangle(place, heading, *np.exp(rng.uniform(-0.5, 2, 2))) & deck
            self.roofs.append((translate(unit, *self.sun * rng.uniform(0, 2)) & deck, lit * 0.45))
            self.roofs.append((unit, lit + rng.normal(10, 35)))

    def wall(self, shape: Any, colour: Any) -> None:
        self.fill(translate(shape, *self.sun), np.multiply(self.style.lawn, 0.45))
        self.fill(shape, colour)

    def _raise(self, shape: Any, height_m: float) -> Any:
        """Paint a building's shadow and its wall, and give its roof."""
        corners = shapely.get_coordinates(shape)

        def swept(by: Floats) -> Any:
            return shapely.multipoints(np.concatenate([corners, corners + by])).convex_hull

        self.fill(swept(self.sun * height_m), (255,), self.shade)
        if self.style.plain:
            return shape
        is_lit = self.lean @ self.sun > 0
        wall = BRICK if self.rng.random() < 0.5 else self.style.concrete
        self.roofs.append((swept(self.lean * height_m), wall * (0.9 if is_lit else 0.35)))
        return translate(shape, *self.lean * height_m)

    def tree(self, place: Floats, radius_m: float) -> None:
        self.trees.append((place, radius_m))
        if self.style.bare:
            self._branches(self.shade, place + self.sun * radius_m * 1.5, radius_m, (200,))
            return
        for clump in place + self.sun * radius_m * 1.5 + self._clumps(radius_m, 14):
            self._disc(self.shade, clump, radius_m * 0.4, (255,))

    def finish(self) -> Pixels:
        rng = self.rng
        darkest = 0.35 if self.style.plain else 0.13
        kept = rng.uniform(darkest, 0.6) * np.array([0.92, 1, 1.18], np.float32)
        shade = cv2.blur(self.shade, (4, 4))[..., None].astype(np.float32) / 255
        self.image = (self.image * (1 - shade * (1 - kept))).astype(np.uint8)
        for shape, colour in self.roofs:
            self.fill(shape, colour)
        for place, radius_m in self.trees:
            if self.style.bare:
                self._branches(
                    self.image, place, radius_m, np.array([105, 92, 82]) * rng.uniform(0.6, 1.3)
                )
                continue
            leaf = np.array([58, 84, 46]) * rng.uniform(0.7, 1.3) + rng.normal(0, 5, 3)
            self._disc(self.image, place, radius_m * 0.8, leaf * 0.55)
            for clump in self._clumps(radius_m, int(radius_m**2 * 7)):
                light = rng.uniform(0.65, 1.3) - 0.4 * clump @ self.sun / radius_m
                self._disc(self.image, place + clump, rng.uniform(0.25, 0.7), leaf * light)
        size = self.size_px
        image = cv2.resize(self.image, (size, size), interpolation=cv2.INTER_AREA)
        wear = 1 + 0.04 * self._noise(size, 40) + 0.025 * self._noise(size, 6)
        image = image * (wear + 0.03 * self._noise(size, 1))[..., None]
        if not self.style.plain:
            grey, haze = image.mean(axis=2, keepdims=True), rng.uniform(0, 0.2)
            image = (grey + (image - grey) * rng.uniform(0.5, 1)) * (1 - haze) + 150 * haze
        return np.clip(cv2.GaussianBlur(image, (0, 0), 0.55), 0, 255).astype(np.uint8)

    def _branches(self, image: Pixels, place: Floats, radius_m: float, colour: Any) -> None:
        tips = self._clumps(radius_m * 1.1, int(radius_m**2 * 3))
        forks = tips * self.rng.uniform(0.1, 0.7, (len(tips), 1))
        forks += self.rng.normal(0, 0.4, forks.shape)
        twigs = list(self._pixels(place + np.stack([forks, tips], axis=1)))
        cv2.polylines(image, twigs, False, np.float64(colour).tolist(), shift=SUBPIXEL_BITS)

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
