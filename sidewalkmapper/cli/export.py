"""`sidewalkmapper export`"""

from typing import Annotated

from typer import Option

import sidewalkmapper
from sidewalkmapper.cli import options
from sidewalkmapper.cli.display import print_summary
from sidewalkmapper.limits import SNAP_M


def command(
    network: options.Network,
    out: options.Out,
    format: options.Format = None,
    crs: options.Crs = None,
    snap: Annotated[
        float, Option(metavar="METRES", help="Join a loose end to a line this near.")
    ] = SNAP_M,
    overwrite: options.Overwrite = False,
    roads: options.Roads = None,
    dem: options.Dem = None,
    destinations: options.Destinations = None,
) -> None:
    """Rebuild the nodes of an edited network, and write it in any format."""
    print_summary(sidewalkmapper.convert(**locals()))
