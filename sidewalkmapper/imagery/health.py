"""Asks built-in sources for one tile each, to learn which still answer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.catalogue import Source
from sidewalkmapper.imagery.levels import template_levels
from sidewalkmapper.imagery.served import imagery_in
from sidewalkmapper.web import Failed, Transient, Web

WORKS, NO_KEY = "works", "not tried: it needs a key"
# Tracing uses this zoom in most places.
ZOOM = 19


def check_sources(sources: Sequence[Source]) -> list[str]:
    """For each, WORKS, NO_KEY or what is wrong. The cache is neither read nor written."""
    with ThreadPoolExecutor(len(sources)) as pool:
        return list(pool.map(_check, sources))


def _check(source: Source) -> str:
    try:
        level = template_levels(source.address(), min(source.finest_zoom, ZOOM))[-1]
    except SidewalkMapperError:
        return NO_KEY
    address = level.address(level, level.tile_at(np.array(source.town)))
    with closing(Web(source.name, "", patience_s=source.patience_s)) as web:
        try:
            found = web.get_once(address, lambda response: imagery_in(web, response))
        except (Failed, Transient) as error:
            return error.args[0].removeprefix(f"{source.name} ")
    return WORKS if found else "has no imagery in a town that it should cover"
