"""`export`: a network, edited or not, in any of the formats."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.output import Output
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
) -> "InferResult":
    """Rebuild a line layer's nodes, and write it to `out`. `snap` is in metres."""
    began = time.monotonic()
    if not 0 <= snap <= WIDEST_SNAP_M:
        raise SidewalkMapperError(f"--snap is in metres. Give 0 to {WIDEST_SNAP_M:g}.")
    output = Output.checked(Path(out), format, crs, overwrite, [network])
    from sidewalkmapper.formats.network_reader import read_network
    from sidewalkmapper.formats.reading import read_layer
    from sidewalkmapper.network.finish import finish
    from sidewalkmapper.network.summary import summarise

    result = finish(read_network(read_layer(network, "LineString"), snap_m=snap, cross=True))
    output.write(result)
    return summarise(output.path, result, result.area.area / 1e6, time.monotonic() - began)
