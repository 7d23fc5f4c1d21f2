"""From traced windows to a finished map, with what the user has given worked in."""

from collections.abc import Callable, Sequence
from functools import partial

import shapely

from sidewalkmapper.formats.layers import Map
from sidewalkmapper.geo.windows import Window
from sidewalkmapper.imagery.opening import Ground
from sidewalkmapper.jobs.known import Given
from sidewalkmapper.network.spool import Network
from sidewalkmapper.network.table import Settled
from sidewalkmapper.tracing.area import trace_area
from sidewalkmapper.tracing.job import Traced
from sidewalkmapper.tracing.resume import SavedWindows
from sidewalkmapper.tracing.visibility import is_visible
from sidewalkmapper.tracing.workers import Workers


def make_map(
    workers: Workers,
    windows: Sequence[Window],
    ground: Ground,
    given: Given,
    min_confidence: float,
    saved: SavedWindows,
    progress: Callable[[int, int], None] | None,
) -> Map:
    holes, survey = [], given.survey

    def watch(window: Window, traced: Traced) -> None:
        if traced.holes.area:
            holes.append(traced.holes)
        if survey:
            survey.look(window.core, partial(is_visible, traced.visible, window.grid))

    parts = trace_area(
        workers, windows, min_confidence=min_confidence, saved=saved, watch=watch, progress=progress
    )
    if given.existing:
        parts = given.existing.completed(parts)
    if survey:
        parts = (Settled(survey.label(edges), open_xy) for edges, open_xy in parts)
    network = Network(parts)
    streets = survey.result() if survey else None
    return Map(network, ground.crs, ground.area, shapely.union_all(holes), streets)
