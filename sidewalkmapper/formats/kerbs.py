"""Where a crossing meets the kerb, for the formats that route from kerb to kerb."""

import numpy as np
import shapely
from geopandas import GeoDataFrame
from shapely.ops import substring

from sidewalkmapper.arrays import Ints, mask_of
from sidewalkmapper.network import tags
from sidewalkmapper.network.network import Network

# Kerbs are not detected. This is half a sidewalk, and at most a quarter of the crossing.
KERB_M = 1.5
SHORTEST_CROSSING_M = 1.0


def tagged_nodes(network: Network) -> GeoDataFrame:
    """A node is a kerb only if a surveyor has said of what type."""
    nodes = network.layers["nodes"].drop(columns=["degree", "crossing_end"])
    kerb = tags.words(nodes, "kerb").replace("", None)
    nodes = nodes.drop(columns=tags.field(nodes, "kerb")).assign(kerb=kerb)
    barrier = tags.words(nodes, "barrier").mask(kerb.notna() & (kerb != "no"), "kerb")
    return nodes.drop(columns=tags.field(nodes, "barrier") or []).assign(
        barrier=barrier.replace("", None)
    )


def at_kerbs(nodes: GeoDataFrame, moved: Ints) -> tuple[GeoDataFrame, list[dict[str, str]]]:
    """The nodes, less the kerbs of those in `moved`, which lie on their crossings, and each kerb.

    On the node itself, a raised kerb would also block the way along the sidewalk.
    """
    fields = nodes.columns.intersection(["barrier", "kerb", "tactile_paving"])
    kerbs = [
        {k: v for k, v in row.items() if isinstance(v, str)}
        for row in nodes[fields].to_dict("records")
    ]
    is_moved = mask_of(moved, len(nodes))
    return nodes.assign(**{name: nodes[name].mask(is_moved) for name in fields}), kerbs


def with_kerbs(network: Network, at_nodes: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The lines, with a vertex at the kerb where a crossing ends on a sidewalk at such a node.

    With them, for each line and end, how many vertices in from that end the kerb is, or 0.
    """
    kind, ends, lines = network.edges["kind"].to_numpy(), network.junctions[0], network.lines.copy()
    has_kerb = np.isin(ends, ends[kind == "sidewalk"]) & at_nodes[ends]
    has_kerb &= ((kind == "crossing") & (shapely.length(lines) >= SHORTEST_CROSSING_M))[:, None]
    inward = np.zeros(ends.shape, int)
    for row in np.flatnonzero(has_kerb.any(axis=1)):
        line = lines[row]
        first_m, last_m = has_kerb[row] * min(KERB_M, line.length / 4)
        stops_m = 0, first_m, line.length - last_m, line.length
        first, middle, last = (
            list(substring(line, *stops_m[at : at + 2]).coords) for at in range(3)
        )
        lines[row] = shapely.LineString(first[:-1] + middle + last[1:])
        inward[row] = len(first) - 1, len(last) - 1
    return lines, inward
