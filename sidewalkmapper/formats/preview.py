"""Draws a map as a picture or a web page, by the file's name."""

from pathlib import Path

from sidewalkmapper.formats.layers import Map
from sidewalkmapper.formats.output import is_webpage
from sidewalkmapper.formats.picture import by_kind, write_picture
from sidewalkmapper.formats.webpage import write_webpage
from sidewalkmapper.imagery.base import Imagery


def write_preview(path: Path, result: Map, imagery: Imagery | None, title: str) -> None:
    if is_webpage(path):
        write_webpage(path, result, imagery, title)
    else:
        write_picture(path, imagery, result.crs, result.area, *by_kind(result.network))
