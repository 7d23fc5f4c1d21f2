"""A finished map, and its layers as streams of rows that GDAL can write."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow
import shapely

from sidewalkmapper.imagery.grid import project
from sidewalkmapper.network.table import Edges

BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Map:
    """`edges` and `holes` are in `crs`, which is in metres."""

    edges: Edges
    crs: str
    holes: Any = field(default_factory=shapely.Polygon)
    metadata: dict[str, str] = field(default_factory=dict)

    def edge_rows(self, crs: str) -> pyarrow.RecordBatchReader:
        edges = self.edges
        return _stream(
            self._batch(edges.columns(rows), edges.lines(rows), crs) for rows in _slices(len(edges))
        )

    def node_rows(self, crs: str) -> pyarrow.RecordBatchReader:
        nodes = self.edges.topology
        ids = np.arange(len(nodes.xy)) + 1
        return _stream(
            self._batch(
                {"id": ids[rows], "degree": nodes.degree[rows]}, shapely.points(nodes.xy[rows]), crs
            )
            for rows in _slices(len(ids))
        )

    def hole_rows(self, crs: str) -> pyarrow.RecordBatchReader:
        holes = shapely.get_parts(self.holes)
        holes = holes[shapely.area(holes) > 0]
        return _stream(iter([self._batch({"area_m2": shapely.area(holes).round()}, holes, crs)]))

    def _batch(self, columns: dict[str, Any], shapes: Any, crs: str) -> pyarrow.RecordBatch:
        geometry = pyarrow.array(shapely.to_wkb(project(shapes, self.crs, crs)), pyarrow.binary())
        return pyarrow.record_batch(columns | {"geometry": geometry})


def _slices(count: int) -> Iterator[slice]:
    """At least one, so that an empty layer still has its columns."""
    return (slice(start, start + BATCH_ROWS) for start in range(0, max(count, 1), BATCH_ROWS))


def _stream(batches: Iterator[pyarrow.RecordBatch]) -> pyarrow.RecordBatchReader:
    first = next(batches)
    return pyarrow.RecordBatchReader.from_batches(first.schema, chain([first], batches))
