"""What stands inside a block. Much of it looks like a path and is not one."""

from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.datasets.synthetic.plan import Plan, TruePath
from sidewalkmapper.datasets.synthetic.style import BRICK, CARS, LAWNS, PAINT, ROOFS, SAND, WATER
from sidewalkmapper.network.kinds import FOOTWAY


def homes(plan: Plan, block: Any, inside: Any) -> None:
    rng, paint, style = plan.rng, plan.painter, plan.style
    setback_m = rng.uniform(0, 5) if style.village else rng.uniform(4, 8)
    lots = inside.buffer(-setback_m + 0.3)
    has_drives, has_fences = not plan.sometimes(0.35), plan.sometimes(0.6)
    pitch_m = 16 if style.plain else rng.uniform(12, 20)
    for place, heading in plan.along(inside.buffer(-setback_m - 6).boundary, pitch_m):
        house = paint.rectangle(place, heading, rng.uniform(8, 12), 12).intersection(lots)
        height_m = rng.uniform(3, style.height_m + 1)
        colour = BRICK * rng.uniform(0.7, 1.3) if style.village and plan.sometimes(0.6) else None
        paint.building(
            house, place, heading, rng.choice(ROOFS) if colour is None else colour, height_m
        )
        if has_fences:
            fence = paint.rectangle(
                place + heading * pitch_m / 2, heading, rng.uniform(0.2, 0.7), 44
            )
            paint.wall(fence & inside, rng.choice([style.concrete, style.lawn * 0.6, SAND]))
        if plan.sometimes(0.5):
            door = shapely.shortest_line(shapely.Point(place - heading * 2), inside.exterior)
            paint.stroke(door, rng.uniform(0.7, 1.2), style.concrete)
        if has_drives:
            drive = shapely.shortest_line(shapely.Point(place + heading * 3.5), block.exterior)
            colour = style.concrete if rng.random() < 0.6 else style.asphalt
            paint.stroke(drive, rng.uniform(2.8, 5), colour + rng.normal(0, 8))
    if plan.sometimes(0.3):
        _alley(plan, block)
    if style.village and plan.sometimes(0.6):
        paint.wall(inside - inside.buffer(-rng.uniform(0.3, 1.2)), style.lawn * rng.uniform(0.5, 1))
    for place in plan.scattered(inside.buffer(-16), 1 / 250) if plan.sometimes(0.7) else ():
        heading = plan.any_heading()
        shed = paint.rectangle(place, heading, *rng.uniform(3, 8, 2))
        paint.building(shed, place, heading, rng.choice(ROOFS), 3)
    plan.scatter_trees(inside.buffer(-2), 250)


def _alley(plan: Plan, block: Any) -> None:
    """A back lane through the middle of a block, which is for cars."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(block))[:4]
    middles = (corners + np.roll(corners, 1, axis=0)) / 2
    lane = shapely.LineString(middles[plan.rng.integers(2) :: 2]) & block
    surface = plan.rng.choice([plan.style.concrete, plan.style.asphalt, SAND * 0.85])
    plan.painter.stroke(lane, plan.rng.uniform(3.2, 5.5), surface)
    for side in (-1, 1):
        for place, heading in plan.along(shapely.offset_curve(lane, side * 6), 9):
            if plan.sometimes(0.6) and block.buffer(-14).contains(shapely.Point(place)):
                garage = plan.painter.rectangle(place, heading, 6, 6)
                plan.painter.building(garage, place, heading, plan.rng.choice(ROOFS), 3)


def offices(plan: Plan, inside: Any) -> None:
    """Terraces or large flat roofs, built up to the sidewalk or nearly."""
    rng, paint, style = plan.rng, plan.painter, plan.style
    lots = inside.buffer(0.2 if rng.random() < 0.65 else -rng.uniform(1, 5))
    if rng.random() < 0.4:
        paint.fill(inside, style.paving + rng.normal(0, 12))
    paint.fill(inside.buffer(-5), style.asphalt + rng.normal(0, 15))
    pitch_m, depth_m = rng.choice([(6.5, 13), (12, 18), (22, 24), (34, 36)]) * rng.uniform(
        0.85, 1.15
    )
    core = lots.buffer(-depth_m / 2)
    for place, heading in plan.along((core if core.area else lots).boundary, pitch_m):
        if rng.random() < 0.93:
            roof = paint.rectangle(place, heading, pitch_m * 1.1 + 2, depth_m + 3) & lots
            height_m = style.height_m * rng.uniform(0.6, 1.3)
            paint.flat_building(roof, heading, rng.choice(ROOFS), height_m)
    plan.scatter_trees(lots.buffer(-depth_m), 200)


def park(plan: Plan, outline: Any) -> None:
    rng, style = plan.rng, plan.style
    hub = np.array(outline.centroid.coords[0]) + rng.normal(0, 5, 2)
    colour = style.concrete
    if plan.sometimes(0.65):
        colour = rng.choice([style.asphalt + rng.uniform(0, 25), SAND * 0.85, style.paving])
    width_m, count = rng.uniform(1.8, 3.5), rng.integers(3, 6)
    is_straight, lines = plan.sometimes(0.4), []
    for share in (np.arange(count) + rng.uniform(0, 0.5, count)) / count:
        gate = np.array(outline.exterior.interpolate(share, normalized=True).coords[0])
        t = np.linspace(0, 1, 14)[:, None]
        bow = (gate - hub)[::-1] * [1, -1] * rng.normal(0, 0.2) * t * (1 - t) * (not is_straight)
        lines.append(shapely.LineString(hub + (gate - hub) * t + bow))
    for one, other in pairwise(lines):
        if plan.sometimes(0.35):
            lines = [
                *lines,
                shapely.LineString([one.coords[int(rng.integers(7, 14))], other.coords[8]]),
            ]
    if not style.plain:
        _pond_or_pitch(plan, outline.buffer(-7) - shapely.MultiLineString(lines).buffer(6))
    for line in lines:
        wider = rng.uniform(0.7, 2.2) if plan.sometimes(0.5) else 1
        plan.painter.pavement(line, width_m * wider, colour)
        plan.paths.append(TruePath(line, FOOTWAY, width_m=width_m * wider))
    plan.scatter_trees(outline, 200)


def _pond_or_pitch(plan: Plan, lawns: Any) -> None:
    for lawn in shapely.get_parts(lawns.buffer(-3).buffer(3)):
        if lawn.area and plan.sometimes(0.4):
            fill = plan.rng.choice([WATER, WATER * 1.5, SAND, np.array([70, 110, 120])])
            plan.painter.fill(lawn, fill * plan.rng.uniform(0.7, 1.1))
            plan.painter.stroke(lawn.exterior, plan.rng.uniform(0.1, 0.5), plan.style.concrete)


def sports_ground(plan: Plan, ground: Any) -> None:
    rng, paint = plan.rng, plan.painter
    for place, heading in plan.along(ground.buffer(-16).boundary, rng.uniform(20, 45)):
        surface = rng.choice(np.array([(70, 120, 90), (160, 85, 70), (70, 100, 150), SAND]))
        paint.fill(paint.rectangle(place, heading, 17, 31) & ground, surface)
        for size_m in ((11, 24), (8, 13)):
            paint.stroke(paint.rectangle(place, heading, *size_m).exterior & ground, 0.15, PAINT)
    plan.scatter_trees(ground - ground.buffer(-4), 150)


def field(plan: Plan, ground: Any) -> None:
    """Rows of a crop, in soil or grass."""
    rng, heading = plan.rng, plan.any_heading()
    if ground.is_empty:
        return
    soil, crop = rng.choice(np.array([*LAWNS, SAND]), 2) * rng.uniform(0.7, 1.2, (2, 1))
    plan.painter.fill(ground, soil)
    gap_m = rng.uniform(1.5, 5)
    for place in ground.centroid.coords[0] + np.outer(np.arange(-80, 80, gap_m), heading):
        plan.painter.fill(plan.painter.rectangle(place, heading, gap_m / 2, 200) & ground, crop)


def car_park(plan: Plan, lot: Any) -> None:
    rng, paint = plan.rng, plan.painter
    paint.fill(lot, plan.style.asphalt + rng.normal(0, 10))
    full = 0.5 if plan.style.plain else rng.uniform(0.05, 0.95)
    for inset_m in (3, 14, 19):
        for place, heading in plan.along(lot.buffer(-inset_m).boundary, 2.7):
            paint.fill(paint.rectangle(place + heading * 1.35, heading, 0.15, 5), PAINT)
            if rng.random() < full:
                paint.car(place, heading[::-1] * [1, -1], rng.choice(CARS))


def rail_yard(plan: Plan, yard: Any) -> None:
    rng, paint = plan.rng, plan.painter
    if yard.is_empty:
        return
    heading, middle = plan.any_heading(), yard.centroid.coords[0]
    track = shapely.LineString([middle - heading * 150, middle + heading * 150])
    ballast = rng.uniform(105, 170) * np.array([1, 0.95, 0.88])
    for offset_m in np.arange(rng.integers(1, 6)) * rng.uniform(4.2, 7):
        paint.stroke(track.offset_curve(offset_m).intersection(yard), 4, ballast)
        paint.stroke(track.offset_curve(offset_m).intersection(yard), 2.4, ballast * 0.8)
        for rail_m in (-0.72, 0.72):
            paint.stroke(track.offset_curve(offset_m + rail_m).intersection(yard), 0.2, ballast / 2)


def motorway(plan: Plan, ground: Any) -> None:
    """Its pale shoulders and barriers run beside traffic, as sidewalks do."""
    rng, paint = plan.rng, plan.painter
    if ground.is_empty:
        return
    heading, t = plan.any_heading(), np.linspace(-1, 1, 21)[:, None]
    bow = heading[::-1] * [1, -1] * t**2 * rng.normal(0, 25)
    middle = shapely.LineString(ground.centroid.coords[0] + heading * t * 120 + bow)
    surface = rng.choice([plan.style.asphalt, plan.style.concrete])
    lanes, median_m, shoulder_m = rng.integers(2, 5), rng.uniform(1, 5), rng.uniform(1.5, 3.5)

    def strip(offset_m: float, width_m: float, colour: Any) -> None:
        paint.fill(middle.offset_curve(offset_m).buffer(width_m / 2) & ground, colour)

    shoulder = rng.choice([plan.style.asphalt, plan.style.concrete]) + rng.normal(0, 12)
    for side in (-1, 1):
        edge_m = median_m + lanes * 3.6
        strip(side * (median_m + edge_m) / 2, lanes * 3.6 + 2 * shoulder_m, shoulder)
        strip(side * (edge_m + shoulder_m), rng.uniform(0.1, 0.7), plan.style.concrete)
        for lane_m in side * (median_m + 3.6 * np.arange(lanes)):
            strip(lane_m + side * 1.8, 3.6, surface + rng.normal(0, 4))
            strip(lane_m + side * 1.8, 1.0, surface * 0.92)
            strip(lane_m, 0.08, PAINT)
            for place, way in plan.along(middle.offset_curve(lane_m + side * 1.8) & ground, 9):
                if rng.random() < 0.2:
                    paint.car(place, way, rng.choice(CARS))
        strip(side * edge_m, 0.12, PAINT)
    plan.scatter_trees(ground - middle.buffer(edge_m + shoulder_m + 3), 60)
