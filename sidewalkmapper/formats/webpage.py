"""One HTML file that shows a network over its imagery, with no connection."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sidewalkmapper.files import atomic
from sidewalkmapper.formats import palette
from sidewalkmapper.formats.geojson import to_json
from sidewalkmapper.formats.layers import Map, Rows, features
from sidewalkmapper.formats.picture import backdrop, picture_grid
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Imagery

TEMPLATE = Path(__file__).with_name("webpage.html")
DATA_MARK = "/*DATA*/"
LONGEST_SIDE_PX = 6000
JPEG_QUALITY = 80


def write_webpage(path: Path, result: Map, imagery: Imagery | None, title: str) -> None:
    grid = picture_grid(result.crs, result.area, LONGEST_SIDE_PX)
    image = backdrop(imagery, grid, result.area)
    jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    data = {
        "title": title,
        "credit": result.metadata.get("attribution", ""),
        "image": "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode(),
        "size": [grid.width_px * grid.pixel_m, grid.height_px * grid.pixel_m],
        "kinds": palette.KIND_COLOURS,
        "issues": palette.ISSUE_COLOURS,
        "opacity": [palette.FAINTEST, palette.SOLID_FROM],
        "edges": _table(result.edge_rows(result.crs), grid),
        "review": _table(result.review_rows(result.crs), grid),
    }
    # With no "<" in it, no text of the user's can close the script element.
    page = TEMPLATE.read_text("utf-8").replace(DATA_MARK, to_json(data).replace("<", "\\u003c"))
    with atomic(path) as draft:
        draft.write_text(page, "utf-8")


def _table(layer: Iterator[Rows], grid: Grid) -> dict[str, Any]:
    """Each row is its values, and then its flat coordinates in metres from the top left."""
    names: list[str] = []
    rows = []
    for values, places in features(layer, 2):
        names = names or list(values)
        rows.append([*values.values(), grid.to_local(np.array(places)).round(2).ravel().tolist()])
    return {"names": names, "rows": rows}
