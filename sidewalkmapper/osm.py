"""OpenStreetMap through osmnx, with its cache in ours and its retries bounded."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sidewalkmapper.cache import cache_part
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.web import (
    TRANSIENT,
    USER_AGENT,
    Transient,
    retry_after_s,
    timeout_s,
    with_retries,
)

OSM = "osm"
OSM_CREDIT = "© OpenStreetMap contributors (ODbL)"
OVERPASS_TIMEOUT_S = 180
# Overpass blocks a client that does not wait this long after a refusal.
OVERPASS_PAUSE_S = 30
# Nominatim allows one request a second.
NOMINATIM_PAUSE_S = 1
# Long enough to resume a run. Next year's survey must not get this year's streets.
ANSWER_LASTS_S = 7 * 86_400

Result = TypeVar("Result")


def place_outline(name: str) -> Any:
    """The boundary of a named place, in longitude and latitude."""
    import osmnx
    from osmnx._errors import InsufficientResponseError

    try:
        found = _ask("Nominatim", lambda: osmnx.geocode_to_gdf(name), NOMINATIM_PAUSE_S)
        return found.geometry.make_valid().union_all()
    except (InsufficientResponseError, TypeError):
        raise SidewalkMapperError(
            f"OpenStreetMap has no boundary for {name!r}. Add the region and country, or use "
            "--bbox."
        ) from None


def highways_around(area_lonlat: Any) -> Any:
    """A GeoDataFrame of the area's highways that are lines, with their tags."""
    import geopandas
    import osmnx
    from osmnx._errors import InsufficientResponseError

    try:
        found = _ask(
            "Overpass",
            lambda: osmnx.features_from_polygon(area_lonlat, {"highway": True}),
            OVERPASS_PAUSE_S,
            OVERPASS_TIMEOUT_S,
        )
    except InsufficientResponseError:
        return geopandas.GeoDataFrame(geometry=[], crs="EPSG:4326")
    lines = found[found.geom_type == "LineString"]
    return lines.assign(osm_id=lines.index.get_level_values("id")).reset_index(drop=True)


def _ask(
    service: str, question: Callable[[], Result], pause_s: float, patience_s: float = 0
) -> Result:
    import requests
    from osmnx import settings
    from osmnx._errors import ResponseStatusCodeError

    def bound_retries(response: requests.Response, **_: object) -> None:
        # Left to see these, osmnx would retry without end.
        if response.status_code in TRANSIENT:
            wait_s = retry_after_s(response.headers.get("retry-after", ""))
            raise Transient(f"answered {response.status_code}", max(wait_s, pause_s), attempts=3)
        if "json" not in response.headers.get("content-type", "") and not response.is_redirect:
            raise Transient(
                f"answered {response.status_code}, with a page in place of data", attempts=1
            )
        # Overpass reports a query that it gave up on with status 200, and part of the data.
        if b'"remark": "runtime' in response.content[-1000:]:
            raise Transient("gave up on the query", pause_s, attempts=2)

    for answer in cache_part("osm").glob("*.json"):
        with suppress(FileNotFoundError):
            if answer.stat().st_mtime < time.time() - ANSWER_LASTS_S:
                answer.unlink()
    ours = {
        "cache_folder": cache_part("osm"),
        "http_user_agent": USER_AGENT,
        "requests_timeout": round(max(timeout_s(), patience_s)),
        # With this on, osmnx polls the server's status without end. A 429 tells us the same.
        "overpass_rate_limit": False,
        "overpass_url": os.environ.get("SIDEWALKMAPPER_OVERPASS_URL", settings.overpass_url),
        "requests_kwargs": {"hooks": {"response": bound_retries}},
        "nominatim_url": os.environ.get("SIDEWALKMAPPER_NOMINATIM_URL", settings.nominatim_url),
    }
    theirs = {name: getattr(settings, name) for name in ours}
    vars(settings).update(ours)
    try:
        return with_retries(question, time.sleep)
    except (Transient, ResponseStatusCodeError, requests.RequestException) as error:
        cause = error if isinstance(error, Transient) else "could not be reached"
        raise SidewalkMapperError(
            f"OpenStreetMap's {service} {cause}. Try again later, or give the same data as a file."
        ) from None
    finally:
        vars(settings).update(theirs)
