"""A synthetic town's streets, sidewalks and crossings."""

from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.datasets.synthetic import lots
from sidewalkmapper.datasets.synthetic.plan import Plan, TruePath
from sidewalkmapper.datasets.synthetic.road_marks import false_crossings
from sidewalkmapper.datasets.synthetic.style import CARS, PAINT, YELLOW
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.joining import join_loose_ends
from sidewalkmapper.network.kinds import CROSSING, SIDEWALK

PIXEL_M = 0.25
WIDEST_UNMARKED_M = 12.0
USES = {"homes": 0.62, "park": 0.2, "cars": 0.11, "other": 0.07}


def synthetic_scene(
    seed: int, size_m: float = 256.0, pixel_m: float = PIXEL_M, *, plain: bool = False
) -> Scene:
    """`plain` keeps to an ordinary suburb. Otherwise styles vary, and some are hard to read."""
    plan = Plan(seed, size_m, pixel_m, plain)
    roads = Graph.from_lines(_build(plan))
    rgb = plan.painter.finish()
    columns = {name: [getattr(path, name) for path in plan.paths] for name in TruePath._fields}
    paths = Graph.from_lines(columns.pop("line"), **columns)
    paths = join_loose_ends(paths).clipped(shapely.box(0, 0, size_m, size_m))
    return Scene(
        f"synthetic-{seed}", rgb, np.ones(rgb.shape[:2], bool), pixel_m, paths, True, roads
    )


def _build(plan: Plan) -> list[Any]:
    """Gives the streets' centrelines."""
    rng, paint, style = plan.rng, plan.painter, plan.style
    streets = _streets(plan)
    ground = shapely.box(-90, -90, plan.size_m + 90, plan.size_m + 90)
    corner_m = rng.uniform(3, 7)
    land = ground - shapely.MultiLineString(streets).buffer(style.road_m + corner_m)
    land = land.buffer(corner_m)
    paint.fill(ground - land, style.asphalt)
    kerb = (style.asphalt + style.concrete) / 2 if plan.sometimes(0.4) else style.concrete
    paint.stroke(land.boundary, 0.3, kerb)
    for street in streets:
        _carriageway(plan, street, land)
    picture = shapely.box(0, 0, plan.size_m, plan.size_m)
    blocks = [block for block in shapely.get_parts(land) if block.intersects(picture)]
    rings = [ring for block in blocks if (ring := _block(plan, block)) is not None]
    _crossings(plan, streets, shapely.MultiLineString(rings))
    crossings = shapely.MultiLineString([path.line for path in plan.paths if path.kind == CROSSING])
    if plan.sometimes(0.6):
        between_junctions = shapely.MultiLineString(streets) & land.buffer(style.road_m + 0.1)
        false_crossings(plan, between_junctions, crossings)
    for block in blocks:
        for place, heading in plan.along(block.buffer(1.2).exterior, 6.2):
            if rng.random() < style.parked and not crossings.dwithin(shapely.Point(place), 8):
                paint.car(place, heading, rng.choice(CARS))
    return streets


def _streets(plan: Plan) -> list[Any]:
    rng, size_m, streets = plan.rng, plan.size_m, []
    turn, bend_m = rng.uniform(0, np.pi), rng.uniform(0, 10)
    bend_m *= 2 if plan.style.village else not plan.sometimes(0.6)
    angles = turn, turn + np.pi / 2 + rng.normal(0, plan.style.skew)
    for angle, gap_m in zip(angles, plan.style.gaps_m, strict=True):
        along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        distance = np.arange(-size_m - 140, size_m + 140, 10.0)[:, None]
        sway = bend_m * np.sin(distance / 70 + rng.uniform(0, 6))
        for offset in np.arange(-size_m, size_m, gap_m):
            shifted = offset + rng.uniform(-10, 10) + sway
            streets.append(shapely.LineString(size_m / 2 + along * distance + across * shifted))
    return streets


def _carriageway(plan: Plan, street: Any, land: Any) -> None:
    """Lane lines, patches and traffic."""
    rng, paint, style = plan.rng, plan.painter, plan.style
    between_junctions = street.intersection(land.buffer(style.road_m + 0.1))
    for _ in range(rng.integers(5)) if plan.sometimes(0.6) else ():
        start_m = street.length / 2 + rng.uniform(-0.7, 0.5) * plan.size_m
        patch = substring(street, start_m, start_m + rng.uniform(4, 70))
        patch = patch.offset_curve(rng.uniform(-1, 1) * (style.road_m - 1.5))
        paint.stroke(patch, rng.uniform(0.6, 2.6), style.asphalt + rng.normal(0, 12))
    if rng.random() < 0.5:
        paint.stroke(between_junctions, 0.2, YELLOW if plan.sometimes(0.5) else PAINT)
    if style.road_m > 6.5 and plan.sometimes(0.35):
        for stretch in shapely.get_parts(between_junctions):
            if stretch.length > 30:
                median = substring(stretch, 12, stretch.length - 12)
                paint.stroke(
                    median, rng.uniform(0.8, 2.2), rng.choice([style.lawn, style.concrete])
                )
    for side in (-1, 1) if style.road_m > 4.5 and plan.sometimes(0.45) else ():
        lane = shapely.offset_curve(between_junctions, side * (style.road_m - 1.9))
        paint.stroke(lane, 0.15, PAINT)
        for place, heading in plan.along(shapely.offset_curve(between_junctions, side * 1.8), 7):
            if rng.random() < 0.12:
                paint.car(place, heading, rng.choice(CARS))


def _block(plan: Plan, block: Any) -> Any:
    """Paint one block, and return the line of its sidewalk if it has one."""
    rng, paint, style = plan.rng, plan.painter, plan.style
    inside = block.buffer(-style.verge_m - style.walk_m)
    outline = block.buffer(-style.verge_m - style.walk_m / 2).simplify(0.1)
    if inside.area < 400 or outline.geom_type != "Polygon" or inside.geom_type != "Polygon":
        return None
    use = rng.choice(list(USES), p=list(USES.values()))
    has_none = (
        use != "park" and not style.downtown and plan.sometimes(0.45 if style.village else 0.2)
    )
    if has_none:
        inside = block.buffer(-0.3) if style.village else inside
    if use == "park":
        lots.park(plan, outline)
    elif use == "cars":
        lots.car_park(plan, inside.buffer(-rng.uniform(1, 3)))
    elif use == "other" and not style.plain:
        (lots.rail_yard, lots.sports_ground, lots.field)[rng.integers(3)](plan, inside.buffer(-3))
    elif plan.sometimes(0.1):
        lots.motorway(plan, inside.buffer(-2))
    elif style.downtown or (style.village and plan.sometimes(0.25)):
        lots.offices(plan, inside)
    else:
        lots.homes(plan, block, inside)
    for place, _ in plan.along(block.buffer(-style.verge_m / 2).exterior, rng.uniform(8, 14)):
        if rng.random() < style.leafiness**2:
            paint.tree(place, rng.uniform(2, style.crown_m))
    if has_none:
        return None
    ring = shapely.LineString(outline.exterior)
    paint.pavement(outline.exterior, style.walk_m, style.paving)
    for place, heading in plan.along(ring, 3) if style.downtown else ():
        if rng.random() < 0.2:
            thing = paint.rectangle(place + rng.normal(0, 1, 2), heading, *rng.uniform(0.3, 1.4, 2))
            paint.fill(thing, rng.choice(CARS))
    plan.paths.append(TruePath(ring, SIDEWALK, width_m=style.walk_m))
    return ring


def _crossings(plan: Plan, streets: list[Any], sidewalks: Any) -> None:
    rng, style = plan.rng, plan.style
    marks = "zebra" if style.plain else rng.choice(["zebra", "lines", "none"], p=[0.5, 0.25, 0.25])
    if marks == "none" and style.road_m > WIDEST_UNMARKED_M / 2:
        return
    half_m = style.road_m + style.verge_m + style.walk_m / 2
    back_m = half_m + rng.uniform(0.5, 2.5)
    for street in streets:
        meetings = shapely.get_parts([street.intersection(s) for s in streets if s is not street])
        for at_m in street.project(meetings[~shapely.is_empty(meetings)]):
            for sign in (-1, 1):
                # At a skewed junction, the sidewalk of the sharp corner begins further back.
                tries = (at_m + sign * (back_m + more_m) for more_m in (0, 2, 4, 7))
                found = (_across(street, side_m, half_m, sidewalks) for side_m in tries)
                if crossing := next(filter(None, found), None):
                    _crossing(plan, crossing, marks)
            if plan.sometimes(0.15) and (
                crossing := _across(street, at_m + rng.uniform(28, 36), half_m, sidewalks)
            ):
                _crossing(plan, crossing, "zebra")


def _across(street: Any, at_m: float, half_m: float, sidewalks: Any) -> Any:
    start, end = shapely.get_coordinates(substring(street, at_m - 0.5, at_m + 0.5))[[0, -1]]
    sideways = np.outer([1, -1], (end - start)[::-1] * [1, -1]) * half_m
    kerbs = shapely.points((start + end) / 2 + sideways)
    if not shapely.dwithin(kerbs, sidewalks, 2.5).all():
        return None
    line = shapely.LineString(
        shapely.get_coordinates(shapely.shortest_line(kerbs, sidewalks))[1::2]
    )
    return line if line.length > half_m else None


def _crossing(plan: Plan, crossing: Any, marks: str) -> None:
    paint, style = plan.painter, plan.style
    plan.paths.append(TruePath(crossing, CROSSING, marked=marks != "none"))
    ramp_m = max(0.1, crossing.length / 2 - style.road_m - 0.7)
    paint.stroke(substring(crossing, 0, ramp_m), 1.6, style.paving)
    paint.stroke(substring(crossing.reverse(), 0, ramp_m), 1.6, style.paving)
    roadway = substring(crossing, ramp_m + 0.3, crossing.length - ramp_m - 0.3)
    ink = (PAINT + style.asphalt) / 2 if plan.sometimes(0.3) else PAINT
    if marks == "zebra":
        for place, across in plan.along(roadway, 1.1):
            paint.fill(paint.rectangle(place, across, 0.5, 3), ink)
    elif marks == "lines":
        for offset_m in (-1.4, 1.4):
            paint.stroke(roadway.offset_curve(offset_m), 0.25, ink)
