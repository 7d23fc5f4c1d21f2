"""The steps that every network goes through before it is written."""

from geopandas import GeoDataFrame

from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.review import review
from sidewalkmapper.network.streets import survey, with_streets


def finish(network: Network, roads: GeoDataFrame | None = None) -> Network:
    if roads is not None:
        network = with_streets(network, roads)
    return review(identify(survey(network)))
