"""Makes what was traced a network of its own, or adds it to one that is known."""

from collections.abc import Sequence
from typing import Any

from sidewalkmapper.geo.windows import Window
from sidewalkmapper.network.conflate import conflate
from sidewalkmapper.network.coverage import covered
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.measure import measure
from sidewalkmapper.network.network import Network
from sidewalkmapper.network.prune import at_least
from sidewalkmapper.network.revisit import revisit
from sidewalkmapper.tracing.area import TracedArea


def as_network(
    traced: TracedArea,
    area: Any,
    windows: Sequence[Window],
    blank: Network,
    known: Network | None,
    min_confidence: float,
) -> Network:
    """`blank` has the run's CRS and metadata."""
    seen = area, traced.holes, [window.grid.box for window in windows], traced.sight
    this_run, drawn = covered(blank, *seen), at_least(traced.graph, min_confidence)
    if not known:
        return measure(this_run.with_edges(Network.of(drawn, blank.crs).edges))
    proposed = Graph.stack([traced.undrawn, traced.graph.without("kind", "bridge")])
    # A known line is judged by what this run could see, and not by what earlier ones did.
    known = revisit(known, proposed, this_run.is_visible)
    return measure(covered(conflate(drawn, known).with_metadata(**blank.metadata), *seen))
