"""The layout of the TraversRL authors' code: lists of ids, and `pairs/ID/`."""

import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from sidewalkmapper.datasets.cells import cells_from_roads
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.geo.grid import LONLAT, project, project_points, utm_zone
from sidewalkmapper.imagery.raster import Raster, RasterHints
from sidewalkmapper.network.graph import Graph

SAFE_CLASSES = {
    ("builtins", "dict"),
    ("builtins", "set"),
    ("builtins", "object"),
    ("copyreg", "_reconstructor"),
    ("_codecs", "encode"),
    ("collections", "OrderedDict"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    *(
        (f"numpy.{core}.multiarray", name)
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
}


class _Inert:
    """Stands in for every networkx and shapely class. It holds their state, and runs nothing."""

    def __init__(self, *arguments: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _GraphUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module)
        if module.startswith(("networkx.classes.", "shapely.")):
            return _Inert
        if (module, name) in SAFE_CLASSES:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which a graph does not need")


def list_pairs(folder: Path) -> Iterator[tuple[str, Path]]:
    lists = [
        path for split in ("train", "val", "test") if (path := folder / f"{split}.txt").exists()
    ]
    for path in lists:
        for name in path.read_text("utf-8-sig", "replace").split():
            yield path.stem, folder / "pairs" / name
    if not lists:
        yield from (("", pair) for pair in sorted((folder / "pairs").iterdir()) if pair.is_dir())


def open_pair(pair: Path) -> Site:
    try:
        west, east, south, north = map(float, json.loads((pair / "bbox.json").read_bytes())["bbox"])
        with (pair / "graph.pickle").open("rb") as file:
            neighbours = _GraphUnpickler(file).load().state["_adj"]
        ends = np.array([(u, v) for u, others in neighbours.items() for v in others], float)
    except (
        OSError,
        EOFError,
        pickle.UnpicklingError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ) as error:
        raise SidewalkMapperError(
            f"Cannot read {pair}: {error}. It needs satellite.png, bbox.json and a networkx "
            "graph.pickle."
        ) from None
    imagery = Raster(pair / "satellite.png", RasterHints(LONLAT, (west, south, east, north)))
    crs = utm_zone(imagery.outline_lonlat)
    lonlat = ends.reshape(-1, 2) * [east - west, north - south] + [west, south]
    paths = Graph.of(project_points(lonlat, LONLAT, crs), np.arange(len(lonlat))).welded()
    area = project(shapely.box(west, south, east, north), LONLAT, crs)
    # There are no roads to make cells from, so the scene is one cell.
    site = Site(pair.name, imagery, crs, paths, area, cells_from_roads(Graph.empty(), area))
    site.check_labels_are_on_imagery(area)
    return site
