"""Street centrelines as a graph whose kinds are the classes that matter to a walker."""

from typing import Any

import numpy as np

from sidewalkmapper.network.graph import Graph

STREET, MOTORWAY, BRIDGE = range(3)
FIELDS = ["highway", "bridge", "tunnel"]
NOT_ROADS = "footway|path|steps|pedestrian|cycleway|bridleway|corridor|proposed"


def road_graph(lines: Any, tags: Any) -> Graph:
    """`tags` is a table with any of OpenStreetMap's fields. Without them, all lines are streets."""

    def has(field: str, words: str) -> Any:
        if field not in tags:
            return np.zeros(len(lines), bool)
        return tags[field].map(str).str.lower().str.contains(rf"\b(?:{words})").to_numpy(bool)

    kind = np.select(
        [has("highway", "motorway"), has("bridge", "yes|viaduct")], [MOTORWAY, BRIDGE], STREET
    )
    is_seen = ~has("highway", NOT_ROADS) & ~has("tunnel", "yes")
    return Graph.from_lines(lines[is_seen], kind[is_seen])
