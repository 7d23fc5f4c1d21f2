"""Turns what the model saw along each edge into its width and its markings."""

import numpy as np
import pandas

from sidewalkmapper import thresholds
from sidewalkmapper.network import tags
from sidewalkmapper.network.kinds import EVIDENCE
from sidewalkmapper.network.network import Network


def measure(network: Network) -> Network:
    """Null where they cannot be seen. A value that the user gave, by any name, stays."""
    edges = network.edges
    visible, marked, log_width, error = edges.reindex(columns=EVIDENCE).to_numpy(float).T
    is_crossing, in_view = (
        (edges["kind"] == "crossing").to_numpy(),
        visible >= thresholds.LEAST_VISIBLE,
    )
    is_marked = marked >= thresholds.MARKED
    is_told = is_crossing & (is_marked | (in_view & (marked >= 0))) & np.isnan(tags.marked(edges))
    markings = pandas.Series(np.where(is_marked, "yes", "no"), dtype="str").where(is_told)
    has_width = ~is_crossing & in_view & (error <= thresholds.MOST_WIDTH_ERROR)
    has_width &= (tags.words(edges, "width") == "").to_numpy()
    network = network.with_edges(edges.drop(columns=list(EVIDENCE), errors="ignore"))
    network = network.filled("markings", markings)
    return network.filled("width_m", np.where(has_width, np.exp(log_width).round(1), np.nan))
