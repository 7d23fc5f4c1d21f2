"""Where a step ends: on new ground, on a path that it meets, or nowhere if it retraces a line."""

import math
from collections.abc import Iterator

from sidewalkmapper import thresholds
from sidewalkmapper.tracing.canvas import Canvas, Point

SAME_STEP_M = 0.5


def nearest_on_segment(point: Point, start: Point, end: Point) -> tuple[float, float]:
    """The fraction along a segment that is nearest to a point, and the distance between them."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    px, py = point[0] - start[0], point[1] - start[1]
    along = (px * dx + py * dy) / (dx * dx + dy * dy + 1e-12)
    along = 0.0 if along < 0 else 1.0 if along > 1 else along
    return along, math.hypot(px - along * dx, py - along * dy)


def land(canvas: Canvas, vertex: int, end: Point, join_m: float) -> int | None:
    """The vertex at which a step from `vertex` towards `end` stops, made if need be."""
    points = canvas.points
    start = points[vertex]
    if any(math.dist(end, points[other]) < SAME_STEP_M for other in canvas.neighbours[vertex]):
        return None
    contacts = sorted(_contacts(canvas, start, end, join_m)) if join_m else []
    if not contacts:
        return canvas.add_vertex(end)
    step_m, detour, slack_m = (
        math.dist(start, end),
        thresholds.TRAIL_DETOUR,
        thresholds.TRAIL_SLACK_M,
    )
    trail = canvas.trail(vertex, step_m * detour + slack_m)
    for progress, gap_m, u, v, along in contacts:
        (ux, uy), (vx, vy) = points[u], points[v]
        place = (ux + (vx - ux) * along, uy + (vy - uy) * along)
        length_m, direct_m = math.hypot(vx - ux, vy - uy), math.dist(start, place)
        from_u, from_v = along * length_m, (1 - along) * length_m
        walk_m = min(trail.get(u, math.inf) + from_u, trail.get(v, math.inf) + from_v)
        if walk_m >= direct_m * detour + slack_m:
            if min(from_u, from_v) < join_m:
                return u if from_u < from_v else v
            return canvas.split(u, v, place)
        if gap_m < thresholds.RETRACE_SLOPE * progress * step_m:
            return None
    return canvas.add_vertex(end)


def _contacts(
    canvas: Canvas, start: Point, end: Point, within_m: float
) -> Iterator[tuple[float, float, int, int, float]]:
    """Each near approach: progress along the step, the gap, the segment, and the place on it."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    step_m = math.hypot(dx, dy)
    beside, behind = within_m * step_m, min(0, step_m - within_m) * step_m
    for u, v in canvas.segments_near(start, end, within_m):
        one, other = canvas.points[u], canvas.points[v]
        px, py, qx, qy = (
            one[0] - start[0],
            one[1] - start[1],
            other[0] - start[0],
            other[1] - start[1],
        )
        # Most segments are wholly behind the step, or well to one side of it.
        if px * dx + py * dy <= behind and qx * dx + qy * dy <= behind:
            continue
        left, also_left = px * dy - py * dx, qx * dy - qy * dx
        if min(left, also_left) > beside or max(left, also_left) < -beside:
            continue
        along, gap_m = nearest_on_segment(end, one, other)
        if gap_m < within_m:
            yield 1.0, gap_m, u, v, along
        for along, point in ((0.0, one), (1.0, other)):
            progress, gap_m = nearest_on_segment(point, start, end)
            if gap_m < within_m and progress > 0:
                yield progress, gap_m, u, v, along
        ex, ey = qx - px, qy - py
        if abs(cross := dx * ey - dy * ex) > 1e-9:
            progress, along = (px * ey - py * ex) / cross, left / cross
            if 1e-6 < progress <= 1 and 0 <= along <= 1:
                yield progress, 0.0, u, v, along
