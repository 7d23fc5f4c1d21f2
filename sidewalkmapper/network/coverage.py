"""Records the ground that a run covered, and what it could not see there."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas
import shapely

from sidewalkmapper.network.network import Network, carried


def covered(
    network: Network, area: Any, holes: Any, boxes: Sequence[Any], cells: Sequence[str]
) -> Network:
    """Adds to what earlier runs covered. A hole stays one until some run has imagery there."""
    old_holes = network.outline("nodata")
    if old_holes.area or "coverage" in network.layers:
        mapped = network.outline("coverage").difference(old_holes).union(area.difference(holes))
        holes = old_holes.union(holes).difference(mapped)
    holes = shapely.get_parts(holes)
    holes = holes[shapely.area(holes) > 0.5]
    about = {"date": date.today().isoformat()} | {
        name: network.metadata[name] for name in ("imagery", "model")
    }
    parts = shapely.get_parts(area)
    added = {
        "coverage": network.table(parts[shapely.area(parts) > 0]).assign(**about),
        "sight": network.table(boxes, cells=pandas.array(cells, "str")),
    }
    layers = {
        name: pandas.concat([network.layers.get(name), table], ignore_index=True)
        for name, table in added.items()
    }
    nodata = network.table(holes, area_m2=np.round(shapely.area(holes)))
    return network.with_layers(**layers, nodata=carried(nodata, network.layers.get("nodata"), ()))
