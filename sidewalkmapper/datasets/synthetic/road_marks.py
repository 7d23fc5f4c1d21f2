"""What lies across a street and is no crossing: speed humps, stop lines and railway warnings."""

from typing import Any

import numpy as np
import shapely

from sidewalkmapper.datasets.synthetic.plan import Plan
from sidewalkmapper.datasets.synthetic.style import BRICK, PAINT, YELLOW

CLEAR_OF_CROSSINGS_M = 12.0


def false_crossings(plan: Plan, between_junctions: Any, crossings: Any) -> None:
    rng = plan.rng
    for stretch in shapely.get_parts(between_junctions):
        for place, heading in plan.along(stretch, rng.uniform(25, 70)):
            is_clear = not crossings.dwithin(shapely.Point(place), CLEAR_OF_CROSSINGS_M)
            if is_clear and plan.sometimes(0.35):
                (_hump, _hump, _stop_line, _rail_warning)[rng.integers(4)](plan, place, heading)


def _hump(plan: Plan, place: Any, heading: Any) -> None:
    rng, paint, half_m = plan.rng, plan.painter, plan.style.road_m - 0.6
    across, length_m = heading[::-1] * [1, -1], rng.uniform(1, 6)
    surface = rng.choice([plan.style.asphalt + rng.normal(0, 15), BRICK, np.array(YELLOW)])
    paint.fill(paint.rectangle(place, heading, length_m, 2 * half_m), surface)
    tooth_m, gap_m = rng.uniform(0.7, 1.8), rng.uniform(0.9, 2)
    for sign in (-1, 1):
        ramp = place + heading * sign * (length_m / 2 + tooth_m)
        for foot in ramp + np.outer(np.arange(-half_m + 0.5, half_m, gap_m), across):
            corners = [foot - across * 0.35, foot + across * 0.35, foot - heading * sign * tooth_m]
            paint.fill(shapely.Polygon(corners), PAINT)


def _stop_line(plan: Plan, place: Any, heading: Any) -> None:
    half_m, paint = plan.style.road_m, plan.painter
    lane = place + heading[::-1] * [1, -1] * half_m / 2
    paint.fill(paint.rectangle(lane, heading, plan.rng.uniform(0.3, 0.7), half_m - 0.4), PAINT)
    for letter in np.arange(-1.5, 2) * 0.65 if plan.sometimes(0.5) else ():
        middle = lane + heading[::-1] * [1, -1] * letter - heading * 3.5
        paint.stroke(paint.rectangle(middle, heading, 2.2, 0.35).exterior, 0.12, PAINT)


def _rail_warning(plan: Plan, place: Any, heading: Any) -> None:
    """A long X between two bars."""
    half_m, paint = plan.style.road_m, plan.painter
    lane = place + heading[::-1] * [1, -1] * half_m / 2
    corners = shapely.get_coordinates(paint.rectangle(lane, heading, 6, 2.2))
    paint.stroke(shapely.MultiLineString([corners[0:3:2], corners[1:4:2]]), 0.4, PAINT)
    for sign in (-1, 1):
        paint.fill(paint.rectangle(lane + heading * sign * 7, heading, 0.6, half_m - 0.4), PAINT)
