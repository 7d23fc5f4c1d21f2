"""Opens the built-in sources of an area. Each gives way to the next where it has no imagery."""

from contextlib import ExitStack
from typing import Any

import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.base import Imagery, is_too_coarse
from sidewalkmapper.imagery.catalogue import NOT_COVERED, Source, built_in_sources, sources_covering
from sidewalkmapper.imagery.levels import template_levels
from sidewalkmapper.imagery.patchwork import Patchwork
from sidewalkmapper.imagery.served import ServedTiles
from sidewalkmapper.imagery.tiles import Tiled, sample_places
from sidewalkmapper.web import Failed, Web

ADVICE = "If it has moved or been retired, give another with --source."
# Windows read a margin of some tens of metres round the area.
MARGIN_DEG = 0.002
BOTH = " and "


def open_source(source: Source, area_lonlat: Any, pixel_m: float) -> Tiled:
    levels = template_levels(source.address(), source.finest_zoom)
    supply = ServedTiles(Web(source.name, ADVICE, source.pause_s, source.patience_s), levels)
    imagery = Tiled(source.name, levels, supply, area_lonlat, pixel_m, source.resolution_m)
    imagery.attribution = source.credit
    imagery.outline_lonlat = area_lonlat.envelope.buffer(MARGIN_DEG, join_style="mitre")
    if source.last_resort:
        imagery.notes += (
            f"{source.name} is a last resort. It is flown in summer, when leaves hide sidewalks.",
        )
    return imagery


def is_built_in(name: str) -> bool:
    """Whether imagery of this name is one built-in source, or several that `open_best` joined."""
    return set(name.split(BOTH)) <= built_in_sources().keys()


def open_best(area_lonlat: Any, pixel_m: float, allow_coarse: bool) -> Imagery:
    covering = sources_covering(area_lonlat)
    by_name = [
        f"{one.name} has {one.resolution_m:.2f} m a pixel here, but is never chosen for you. "
        f"Read its terms ({one.terms}), then pass --source {one.name}."
        for one in covering
        if not one.automatic and one.outline.intersects(area_lonlat)
    ]
    used: list[Tiled] = []
    failures: list[Failed] = []
    unseen = sample_places(area_lonlat)
    with ExitStack() as opened:
        for source in (one for one in covering if one.automatic):
            part = source.part_of(area_lonlat)
            asked = shapely.intersects_xy(part, unseen)
            if used and not asked.any():
                continue
            try:
                imagery = open_source(source, part, pixel_m)
            except Failed as failure:
                failures.append(failure)
                continue
            opened.callback(imagery.close)
            asked[asked] = imagery.shows(unseen[asked])
            if is_too_coarse(imagery) and not allow_coarse:
                found = f"{source.name} has only {imagery.resolution_m:.2f} m a pixel here"
                failures.append(Failed(found, "Pass --allow-coarse to try it anyway."))
            elif not used or asked.any():
                used, unseen = [*used, imagery], unseen[~asked]
            if imagery not in used:
                imagery.close()
        causes = [f"{failure.args[0]}." for failure in failures]
        if not used:
            advice = [failures[0].args[1]] if failures else []
            raise SidewalkMapperError(" ".join(causes + advice + by_name) or NOT_COVERED)
        opened.pop_all()
    first, *others = used
    notes = [" ".join([*causes, f"{first.name} was used."])] if causes else []
    notes += [f"Where {first.name} has no imagery, {other.name} was used." for other in others]
    notes += [note for one in used for note in one.notes]
    is_last_resort = any(one.last_resort and one.name == first.name for one in covering)
    whole = Patchwork(BOTH.join(one.name for one in used), used) if others else first
    whole.notes = (*notes, *(by_name if is_last_resort else ()))
    return whole
