"""Draws a network as a picture or a web page, by the file's name."""

from pathlib import Path
from typing import Any

from sidewalkmapper.files import atomic
from sidewalkmapper.formats.output import is_webpage
from sidewalkmapper.formats.picture import by_kind, write_picture
from sidewalkmapper.formats.webpage import write_webpage
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network.network import Network


def write_preview(
    path: Path, overwrite: bool, network: Network, area: Any, imagery: Imagery | None, title: str
) -> None:
    with atomic(path, overwrite) as draft:
        if is_webpage(path):
            write_webpage(draft, network, area, imagery, title)
        else:
            write_picture(draft, imagery, network.crs, area, *by_kind(network))
