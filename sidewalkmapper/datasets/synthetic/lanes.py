"""What runs along a street and is no path: tram tracks, cycle lanes and hatched medians."""

from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from sidewalkmapper.datasets.synthetic.plan import Plan
from sidewalkmapper.datasets.synthetic.style import PAINT

CYCLE_RED = np.array([175, 112, 108])
NARROWEST_WITH_LANES_M = 9.0
TRACK_GAP_M, GAUGE_M = 3.0, 1.44


def lanes(plan: Plan, street: Any, between_junctions: Any) -> None:
    if 2 * plan.style.road_m < NARROWEST_WITH_LANES_M:
        return
    if plan.sometimes(0.25):
        _tramway(plan, street, between_junctions)
    elif plan.sometimes(0.3):
        for stretch in shapely.get_parts(between_junctions):
            if stretch.length > 30:
                _hatched_median(plan, stretch)
    if plan.sometimes(0.2):
        for side in (-1, 1):
            cycle_lane(plan, street.offset_curve(side * (plan.style.road_m - 1)), 1.6)


def cycle_lane(plan: Plan, line: Any, width_m: float) -> None:
    rng, paint = plan.rng, plan.painter
    if rng.random() < 0.75:
        worn = rng.uniform(0, 0.6)
        paint.stroke(line, width_m, CYCLE_RED * (1 - worn) + plan.style.asphalt * worn)
    dash_m = rng.uniform(0.15, 0.45)
    for side in (-1, 1):
        for place, heading in plan.along(shapely.offset_curve(line, side * width_m / 2), 1.1):
            paint.fill(paint.rectangle(place, heading, 0.5, dash_m), PAINT)


def _tramway(plan: Plan, street: Any, between_junctions: Any) -> None:
    rng, paint, style = plan.rng, plan.painter, plan.style
    slabs = rng.choice([style.asphalt, (style.asphalt + style.concrete) / 2, style.concrete])
    paint.stroke(street, 2 * TRACK_GAP_M, slabs)
    bed = rng.choice([slabs, style.lawn, np.array([115, 92, 84]) * rng.uniform(0.8, 1.3)])
    for stretch in shapely.get_parts(between_junctions):
        if stretch.length > 30:
            paint.stroke(substring(stretch, 12, -12), 2 * TRACK_GAP_M, bed)
    rail = slabs * rng.uniform(0.55, 0.85)
    for offset_m in np.add.outer([-TRACK_GAP_M, TRACK_GAP_M], [-GAUGE_M, GAUGE_M]).ravel() / 2:
        paint.stroke(street.offset_curve(offset_m), 0.15, rail)


def _hatched_median(plan: Plan, stretch: Any) -> None:
    """Its stripes are a zebra's, but they slant."""
    rng, paint = plan.rng, plan.painter
    middle = substring(stretch, 10, rng.uniform(20, stretch.length - 10))
    area = middle.buffer(rng.uniform(0.8, 2.5))
    paint.fill(area, plan.style.asphalt)
    paint.stroke(area.boundary, 0.15, PAINT)
    stripe_m = rng.uniform(0.25, 0.5)
    for place, heading in plan.along(middle, rng.uniform(1, 2.5)):
        slant = (heading + heading[::-1] * [1, -1]) / np.sqrt(2)
        paint.fill(paint.rectangle(place, slant, stripe_m, 9) & area, PAINT)
