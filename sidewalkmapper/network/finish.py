"""The steps that every network goes through before it is written."""

from collections.abc import Callable
from dataclasses import replace

import shapely
from geopandas import GeoDataFrame

from sidewalkmapper.arrays import Floats
from sidewalkmapper.network.gaps import with_gaps
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.review import review
from sidewalkmapper.network.slope import with_slopes
from sidewalkmapper.network.streets import Stations, survey, with_streets


def finish(
    network: Network,
    roads: GeoDataFrame | None = None,
    destinations: Floats | None = None,
    heights_m: Callable[[Floats], Floats] | None = None,
    undrawn: Graph | None = None,
    *,
    reviewed: bool = True,
) -> Network:
    """Roads and destinations that a file already holds serve again, unless others are given."""
    if roads is not None:
        network = with_streets(network, roads)
    if destinations is not None:
        points = network.table(shapely.points(destinations))
        network = network.with_layers(destinations=points.assign(destination=points.index + 1))
    if "streets" in network.layers:
        stations = Stations(network)
        network = with_gaps(survey(network, stations), stations)
    if heights_m:
        network = with_slopes(network, heights_m)
    network = identify(network)
    if reviewed:
        network = review(network, undrawn)
    # A copy, without the arrays that were worked out on the way, leaves more room for writing.
    return replace(network)
