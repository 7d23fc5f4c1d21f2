"""`export`: a network, edited or not, in any of the formats."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.output import FORMATS, Output
from sidewalkmapper.formats.schema import EVERY_NETWORKS, OF_STREETS
from sidewalkmapper.limits import SNAP_M, WIDEST_SNAP_M

if TYPE_CHECKING:
    from sidewalkmapper.network.summary import InferResult


def convert(
    network: str | Path,
    out: str | Path,
    *,
    format: str | None = None,
    crs: str | None = None,
    snap: float = SNAP_M,
    overwrite: bool = False,
    roads: str | Path | None = None,
    dem: str | Path | None = None,
    destinations: str | Path | None = None,
) -> "InferResult":
    """Rebuild a line layer's nodes, and write it to `out`. `snap` is in metres."""
    began = time.monotonic()
    if not 0 <= snap <= WIDEST_SNAP_M:
        raise SidewalkMapperError(f"--snap is in metres. Give 0 to {WIDEST_SNAP_M:g}.")
    inputs, layers = (
        [network, roads, dem, destinations],
        EVERY_NETWORKS + OF_STREETS * (roads is not None),
    )
    output = Output.checked(Path(out), format, crs, overwrite, inputs, layers)
    from sidewalkmapper.formats.inputs import Inputs
    from sidewalkmapper.formats.network_reader import read_network
    from sidewalkmapper.formats.reading import read_layer
    from sidewalkmapper.network.finish import finish
    from sidewalkmapper.network.network import joined_credits
    from sidewalkmapper.network.streets import STREET_FIELDS
    from sidewalkmapper.network.summary import summarise

    coming = STREET_FIELDS * (roads is not None)
    result = read_network(read_layer(network, "LineString"), None, coming, snap, cross=True)
    given = Inputs(result.area, result.crs)
    around = given.surroundings(roads, destinations, dem, result)
    has_layers = output.format in (FORMATS["gpkg"], FORMATS["gdb"])
    result = finish(result, *around, reviewed=has_layers).with_notes(*given.notes)
    if roads is not None:
        credit = joined_credits(result.metadata.get("attribution", ""), *given.credits)
        result = result.with_metadata(roads=Path(roads).name, attribution=credit)
    result = output.write(result)
    return summarise(output.path, result, result.area.area / 1e6, time.monotonic() - began)
