"""`export`: a network, edited or not, in any of the formats."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.output import Output
from sidewalkmapper.limits import SNAP_M, WIDEST_SNAP_M

if TYPE_CHECKING:
    from sidewalkmapper.jobs.summary import InferResult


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
    from sidewalkmapper.jobs.stored import open_map
    from sidewalkmapper.jobs.summary import summarise

    result, notes = open_map(network, snap)
    output.write(result)
    return summarise(output.path, result, notes, time.monotonic() - began)
