"""What is scored: lines, and the places that were listed for review."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.evaluation.scores import Tally, tally
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.identify import identify
from sidewalkmapper.network.measure import measure
from sidewalkmapper.network.network import Network, labelled_graph
from sidewalkmapper.network.review import MOST_PER_KM2, review

if TYPE_CHECKING:
    from sidewalkmapper.tracing.area import TracedArea


class Prediction(NamedTuple):
    """`places` are in order of rank, and None if there is no such list."""

    graph: Graph
    places: Floats | None = None

    @classmethod
    def of(cls, traced: "TracedArea", site: Site) -> "Prediction":
        network = measure(Network.of(traced.graph, site.crs))
        ground = {"coverage": network.table([site.area]), "nodata": network.table([traced.holes])}
        network = review(identify(network.with_layers(**ground)), traced.undrawn)
        graph = labelled_graph(network.edges, network.lines)
        return cls(graph, shapely.get_coordinates(network.layers["review"].geometry))

    def tally(self, site: Site, quick: bool = False) -> Tally:
        """Only as many places count as a person would look at."""
        places = self.places
        if places is not None:
            places = places[shapely.contains_xy(site.area, *places.T)]
            places = places[: int(np.ceil(MOST_PER_KM2 * site.area.area / 1e6))]
        graphs = self.graph.clipped(site.area), site.paths.clipped(site.area)
        return tally(*graphs, site.cells, places, quick=quick)
