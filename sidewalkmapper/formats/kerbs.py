"""Where a crossing meets the kerb, for the formats that route from kerb to kerb."""

import numpy as np
import shapely
from shapely.ops import substring

from sidewalkmapper.arrays import Ints
from sidewalkmapper.network.network import Network

# Kerbs are not detected. This is half a sidewalk, and at most a quarter of the crossing.
KERB_M = 1.5
SHORTEST_CROSSING_M = 1.0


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
