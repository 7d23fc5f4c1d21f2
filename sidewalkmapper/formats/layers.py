"""A finished map, and its layers as batches of rows in any CRS."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import shapely

from sidewalkmapper.arrays import Floats
from sidewalkmapper.geo.grid import project
from sidewalkmapper.network.graph import KINDS
from sidewalkmapper.network.review import Place, places_to_review
from sidewalkmapper.network.spool import Network
from sidewalkmapper.network.streets import SIDES, Streets


class Rows(NamedTuple):
    values: pyarrow.RecordBatch
    shapes: Any

    def with_coordinates(self, decimals: int) -> Iterator[tuple[dict[str, Any], list[list[float]]]]:
        xy: Floats = shapely.get_coordinates(self.shapes).round(decimals)
        ends = np.cumsum(shapely.get_num_coordinates(self.shapes)).tolist()
        for row, start, end in zip(self.values.to_pylist(), [0, *ends], ends, strict=False):
            yield row, xy[start:end].tolist()


@dataclass(frozen=True)
class Map:
    """Everything is in `crs`, which is in metres. Each layer gives at least one batch."""

    network: Network
    crs: str
    area: Any
    holes: Any = field(default_factory=shapely.Polygon)
    streets: Streets | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @cached_property
    def places(self) -> list[Place]:
        return places_to_review(self.network, self.area, self.holes)

    def edge_rows(self, crs: str) -> Iterator[Rows]:
        for part in self.network.parts():
            edges = part.edges
            columns = {
                "id": part.id,
                "u": part.ends[:, 0],
                "v": part.ends[:, 1],
                "kind": pyarrow.array(KINDS).take(edges.kind),
                "length_m": edges.lengths_m.round(2),
                "confidence": edges.confidence.round(3),
                "component": part.component,
            }
            yield self._rows(columns | edges.fields, edges.lines(), crs)

    def node_rows(self, crs: str) -> Iterator[Rows]:
        for nodes in (part.nodes for part in self.network.parts()):
            yield self._rows(
                {"id": nodes.id, "degree": nodes.degree}, shapely.points(nodes.xy), crs
            )

    def review_rows(self, crs: str) -> Iterator[Rows]:
        places = self.places
        columns = {
            "rank": np.arange(len(places)) + 1,
            "issue": pyarrow.array([place.issue for place in places], "string"),
            "detail": pyarrow.array([place.detail for place in places], "string"),
        }
        xy = np.array([(place.x, place.y) for place in places]).reshape(-1, 2)
        yield self._rows(columns, shapely.points(xy), crs)

    def street_rows(self, crs: str) -> Iterator[Rows]:
        streets = self.streets or Streets.empty()
        segments, states = streets.segments, streets.states
        columns = {
            "id": np.arange(len(segments)) + 1,
            "name": segments.fields["name"],
            "length_m": segments.lengths_m.round(2),
        }
        for at, side in enumerate(SIDES):
            columns |= {
                side: pyarrow.array(states[:, at], "string"),
                f"{side}_share": pyarrow.array(streets.share[:, at], from_pandas=True),
                f"{side}_unseen": pyarrow.array(streets.unseen[:, at], from_pandas=True),
            }
        yield self._rows(columns, segments.lines(), crs)

    def hole_rows(self, crs: str) -> Iterator[Rows]:
        holes = shapely.get_parts(self.holes)
        holes = holes[shapely.area(holes) > 0]
        yield self._rows({"area_m2": shapely.area(holes).round()}, holes, crs)

    def _rows(self, columns: dict[str, Any], shapes: Any, crs: str) -> Rows:
        return Rows(pyarrow.record_batch(columns), project(shapes, self.crs, crs))


def as_arrow(layer: Iterator[Rows]) -> pyarrow.RecordBatchReader:
    """With the shapes as WKB, in the column `geometry`."""
    batches = (
        values.append_column("geometry", pyarrow.array(shapely.to_wkb(shapes), pyarrow.binary()))
        for values, shapes in layer
    )
    first = next(batches)
    return pyarrow.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def features(layer: Iterator[Rows], decimals: int) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each row's values and its rounded coordinates, as plain Python."""
    return chain.from_iterable(rows.with_coordinates(decimals) for rows in layer)
