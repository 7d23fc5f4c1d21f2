"""One HTML file that shows a network over its imagery, with no connection."""

import base64
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sidewalkmapper.formats import palette
from sidewalkmapper.formats.geojson import to_json
from sidewalkmapper.formats.picture import backdrop, picture_grid
from sidewalkmapper.formats.rows import edge_table, features
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Imagery
from sidewalkmapper.network.network import Network

TEMPLATE = Path(__file__).with_name("webpage.html")
LAYERS = ("review", "streets", "gaps")
DATA_MARK = "/*DATA*/"
LONGEST_SIDE_PX = 6000
JPEG_QUALITY = 80


def write_webpage(
    path: Path, network: Network, area: Any, imagery: Imagery | None, title: str
) -> None:
    grid = picture_grid(network.crs, area, LONGEST_SIDE_PX)
    image = backdrop(imagery, grid, area)
    jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    data = {
        "title": title,
        "credit": network.metadata.get("attribution", ""),
        "image": "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode(),
        "size": [grid.width_px * grid.pixel_m, grid.height_px * grid.pixel_m],
        "kinds": palette.KIND_COLOURS,
        "issues": palette.ISSUE_COLOURS,
        "opacity": [palette.FAINTEST, palette.SOLID_FROM],
        "states": palette.STATE_COLOURS,
        "missing": palette.GAP_COLOURS,
        "edges": _table(edge_table(network), grid),
        **{name: _table(network.layers.get(name, network.edges[:0]), grid) for name in LAYERS},
    }
    # With no "<" in it, no text of the user's can close the script element.
    page = TEMPLATE.read_text("utf-8").replace(DATA_MARK, to_json(data).replace("<", "\\u003c"))
    path.write_text(page, "utf-8")


def _table(layer: Any, grid: Grid) -> dict[str, Any]:
    """Each row is its values, and then its flat coordinates in metres from the top left."""
    names: list[str] = []
    rows = []
    for values, places in features(layer[layer.intersects(grid.box)], grid.crs, 2):
        names = names or list(values)
        rows.append(
            [*values.values(), grid.to_local(np.array(places)[:, :2]).round(2).ravel().tolist()]
        )
    return {"names": names, "rows": rows}
