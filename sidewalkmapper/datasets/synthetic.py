"""Synthetic neighbourhoods: a random street plan, painted as an orthophoto, with its true paths."""

from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from sidewalkmapper.datasets.painter import Painter
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import CROSSING, FOOTWAY, SIDEWALK, Graph
from sidewalkmapper.network.joining import join_loose_ends

PIXEL_M = 0.25
LAWNS = [(88, 112, 66), (70, 98, 58), (118, 122, 84), (150, 135, 105), (96, 98, 72)]
ROOFS = [
    (90, 88, 90),
    (150, 92, 72),
    (175, 175, 172),
    (62, 64, 70),
    (125, 110, 98),
    (215, 213, 208),
]
CARS = [(235, 235, 235), (30, 30, 35), (150, 152, 158), (140, 35, 35), (45, 65, 120)]
PAINT = (228, 228, 222)


def synthetic_scene(
    seed: int, size_m: float = 256.0, pixel_m: float = PIXEL_M, *, plain: bool = False
) -> Scene:
    """`plain` keeps to an ordinary suburb. Otherwise styles vary, and some are hard to read."""
    town = _Town(np.random.default_rng(seed), size_m, pixel_m, plain)
    town.build()
    rgb = town.painter.finish()
    paths = Graph.from_lines([line for line, _ in town.paths], [kind for _, kind in town.paths])
    paths = join_loose_ends(paths).clipped(shapely.box(0, 0, size_m, size_m))
    return Scene(f"synthetic-{seed}", rgb, np.ones(rgb.shape[:2], bool), pixel_m, paths, True)


class _Town:
    def __init__(
        self, rng: np.random.Generator, size_m: float, pixel_m: float, plain: bool
    ) -> None:
        self.rng, self.size_m, self.plain = rng, size_m, plain
        self.lawn = rng.choice(LAWNS[:2] if plain else LAWNS) + rng.normal(0, 5, 3)
        self.asphalt = rng.uniform(70, 105 if plain else 150) + np.array([0, 1, 4])
        self.concrete = rng.uniform(160, 205) + np.array([4, 1, -7])
        self.downtown = not plain and rng.random() < 0.4
        tarred = self.downtown and rng.random() < 0.6
        self.paving = self.asphalt + rng.uniform(-8, 22) if tarred else self.concrete
        self.road_m = rng.uniform(3.5, 7)
        self.verge_m = 0.15 if self.downtown or rng.random() < 0.3 else rng.uniform(1, 3)
        self.walk_m = rng.uniform(1.8, 4) if self.downtown else rng.uniform(1.4, 2.2)
        self.leafiness = 0.3 if plain else rng.uniform(0, 1)
        self.painter = Painter(rng, size_m, pixel_m, self.lawn)
        self.paths: list[tuple[Any, int]] = []

    def build(self) -> None:
        rng, paint = self.rng, self.painter
        streets = self._streets()
        centrelines = shapely.MultiLineString(streets)
        ground = shapely.box(-90, -90, self.size_m + 90, self.size_m + 90)
        corner_m = rng.uniform(3, 7)
        land = ground.difference(centrelines.buffer(self.road_m + corner_m)).buffer(corner_m)
        paint.fill(ground.difference(land), self.asphalt)
        paint.stroke(land.boundary, 0.3, self.concrete)
        for street in streets:
            if rng.random() < 0.5:
                paint.stroke(street.intersection(land.buffer(self.road_m + 0.1)), 0.2, PAINT)
        picture = shapely.box(0, 0, self.size_m, self.size_m)
        blocks = [block for block in shapely.get_parts(land) if block.intersects(picture)]
        rings = [ring for block in blocks if (ring := self._block(block)) is not None]
        self._crossings(streets, shapely.MultiLineString(rings))
        for block in blocks:
            for place, heading in self._along(block.buffer(1.2).exterior, 6.2):
                if rng.random() < 0.3 and not self._near_crossing(place):
                    paint.car(place, heading, rng.choice(CARS))

    def _streets(self) -> list[Any]:
        rng, streets = self.rng, []
        turn, bend_m = rng.uniform(0, np.pi), rng.uniform(0, 10)
        for angle, gap_m in ((turn, 75), (turn + np.pi / 2 + rng.normal(0, 0.1), 115)):
            along, across = np.array(
                [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
            )
            distance = np.arange(-self.size_m - 140, self.size_m + 140, 10.0)[:, None]
            sway = bend_m * np.sin(distance / 70 + rng.uniform(0, 6))
            for offset in np.arange(-self.size_m, self.size_m, gap_m):
                shifted = offset + rng.uniform(-10, 10) + sway
                streets.append(
                    shapely.LineString(self.size_m / 2 + along * distance + across * shifted)
                )
        return streets

    def _block(self, block: Any) -> Any:
        """Paint one block, and return the line of its sidewalk if it has one."""
        rng, paint = self.rng, self.painter
        inside = block.buffer(-self.verge_m - self.walk_m)
        outline = block.buffer(-self.verge_m - self.walk_m / 2).simplify(0.1)
        if inside.area < 400 or outline.geom_type != "Polygon" or inside.geom_type != "Polygon":
            return None
        use = rng.choice(["homes", "park", "cars", "rails"], p=[0.62, 0.2, 0.11, 0.07])
        if use == "park":
            self._park(outline)
        elif use == "cars":
            self._car_park(inside.buffer(-rng.uniform(1, 3)))
        elif use == "rails" and not self.plain:
            self._rail_yard(inside.buffer(-3))
        else:
            self._homes(block, inside)
        for place, _ in self._along(block.buffer(-self.verge_m / 2).exterior, rng.uniform(8, 14)):
            if rng.random() < self.leafiness**2:
                paint.tree(place, rng.uniform(2, 3.5 if self.plain else 6))
        if use == "homes" and not (self.plain or self.downtown) and rng.random() < 0.3:
            return None
        paint.stroke(outline.exterior, self.walk_m, self.paving)
        self.paths.append((shapely.LineString(outline.exterior), SIDEWALK))
        return shapely.LineString(outline.exterior)

    def _homes(self, block: Any, inside: Any) -> None:
        rng, paint = self.rng, self.painter
        setback_m = rng.uniform(0, 1) if self.downtown else rng.uniform(4, 8)
        if self.downtown:
            paint.fill(inside.buffer(-4), self.asphalt + rng.normal(0, 15))
        lots = inside.buffer(-setback_m + 0.3)
        for place, heading in self._along(inside.buffer(-setback_m - 6).boundary, 16):
            width_m = rng.uniform(14, 17) if self.downtown else rng.uniform(8, 12)
            house = paint.rectangle(place, heading, width_m, 12).intersection(lots)
            height_m = rng.uniform(6, 16) if self.downtown else rng.uniform(3, 6)
            paint.building(house, place, heading, rng.choice(ROOFS), height_m)
            if not self.downtown:
                garage = shapely.Point(place + heading * 3.5)
                drive = shapely.shortest_line(garage, block.exterior)
                colour = self.concrete if rng.random() < 0.6 else self.asphalt
                paint.stroke(drive, rng.uniform(2.8, 5), colour + rng.normal(0, 8))
        self._scatter_trees(inside.buffer(-2), 250)

    def _park(self, outline: Any) -> None:
        rng = self.rng
        hub = np.array(outline.centroid.coords[0]) + rng.normal(0, 5, 2)
        colour = self.concrete if self.plain or rng.random() < 0.6 else self.asphalt + 15
        width_m, count = rng.uniform(1.8, 3.5), rng.integers(3, 6)
        for share in (np.arange(count) + rng.uniform(0, 0.5, count)) / count:
            gate = np.array(outline.exterior.interpolate(share, normalized=True).coords[0])
            t = np.linspace(0, 1, 14)[:, None]
            bow = (gate - hub)[::-1] * [1, -1] * rng.normal(0, 0.2) * t * (1 - t)
            path = shapely.LineString(hub + (gate - hub) * t + bow)
            self.painter.stroke(path, width_m, colour)
            self.paths.append((path, FOOTWAY))
        self._scatter_trees(outline, 200)

    def _car_park(self, lot: Any) -> None:
        rng, paint = self.rng, self.painter
        paint.fill(lot, self.asphalt + rng.normal(0, 10))
        for inset_m in (3, 14, 19):
            for place, heading in self._along(lot.buffer(-inset_m).boundary, 2.7):
                paint.fill(paint.rectangle(place + heading * 1.35, heading, 0.15, 5), PAINT)
                if rng.random() < 0.5:
                    paint.car(place, heading[::-1] * [1, -1], rng.choice(CARS))

    def _rail_yard(self, yard: Any) -> None:
        rng, paint = self.rng, self.painter
        if yard.is_empty:
            return
        angle = rng.uniform(0, np.pi)
        heading, middle = np.array([np.cos(angle), np.sin(angle)]), yard.centroid.coords[0]
        track = shapely.LineString([middle - heading * 150, middle + heading * 150])
        ballast = rng.uniform(105, 170) * np.array([1, 0.95, 0.88])
        for offset_m in np.arange(rng.integers(1, 6)) * rng.uniform(4.2, 7):
            paint.stroke(track.offset_curve(offset_m).intersection(yard), 4, ballast)
            paint.stroke(track.offset_curve(offset_m).intersection(yard), 2.4, ballast * 0.8)
            for rail_m in (-0.72, 0.72):
                paint.stroke(
                    track.offset_curve(offset_m + rail_m).intersection(yard), 0.2, ballast / 2
                )

    def _crossings(self, streets: list[Any], sidewalks: Any) -> None:
        rng, paint = self.rng, self.painter
        style = (
            "zebra" if self.plain else rng.choice(["zebra", "lines", "none"], p=[0.5, 0.25, 0.25])
        )
        half_m = self.road_m + self.verge_m + self.walk_m / 2
        back_m = half_m + rng.uniform(0.5, 2.5)
        for street in streets:
            meetings = shapely.get_parts(
                [street.intersection(s) for s in streets if s is not street]
            )
            for at_m in street.project(meetings[~shapely.is_empty(meetings)]):
                for side_m in (at_m - back_m, at_m + back_m):
                    start, end = shapely.get_coordinates(
                        substring(street, side_m - 0.5, side_m + 0.5)
                    )[[0, -1]]
                    heading = end - start
                    kerbs = shapely.points(
                        (start + end) / 2 + np.outer([1, -1], heading[::-1] * [1, -1]) * half_m
                    )
                    if not shapely.dwithin(kerbs, sidewalks, 2.5).all():
                        continue
                    ends = shapely.get_coordinates(shapely.shortest_line(kerbs, sidewalks))[1::2]
                    crossing = shapely.LineString(ends)
                    self.paths.append((crossing, CROSSING))
                    ramp_m = max(0.1, crossing.length / 2 - self.road_m - 0.7)
                    paint.stroke(substring(crossing, 0, ramp_m), 1.6, self.paving)
                    paint.stroke(substring(crossing.reverse(), 0, ramp_m), 1.6, self.paving)
                    roadway = substring(crossing, ramp_m + 0.3, crossing.length - ramp_m - 0.3)
                    if style == "zebra":
                        for place, across in self._along(roadway, 1.1):
                            paint.fill(paint.rectangle(place, across, 0.5, 3), PAINT)
                    elif style == "lines":
                        for offset_m in (-1.4, 1.4):
                            paint.stroke(roadway.offset_curve(offset_m), 0.25, PAINT)

    def _near_crossing(self, place: Any) -> bool:
        crossings = [line for line, kind in self.paths if kind == CROSSING]
        return bool(shapely.dwithin(crossings, shapely.Point(place), 8).any())

    def _scatter_trees(self, area: Any, m2_each: float) -> None:
        if area.is_empty:
            return
        count = int(shapely.envelope(area).area / m2_each * self.leafiness)
        places = self.rng.uniform(area.bounds[:2], area.bounds[2:], (count, 2))
        for place in places[shapely.contains_xy(area, *places.T)]:
            self.painter.tree(place, self.rng.uniform(2, 4 if self.plain else 6.5))

    def _along(self, lines: Any, gap_m: float) -> list[tuple[Any, Any]]:
        """Places on the picture at even gaps along lines, each with the line's heading there."""
        found = []
        for line in shapely.get_parts(lines):
            at_m = np.arange(gap_m / 2, line.length - 0.1, gap_m)
            here, ahead = (shapely.get_coordinates(line.interpolate(at_m + d)) for d in (0, 0.1))
            shown = (np.abs(here - self.size_m / 2) < self.size_m / 2 + 15).all(axis=1)
            found += list(zip(here[shown], (ahead - here)[shown] * 10, strict=True))
        return found
