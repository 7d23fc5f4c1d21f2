"""A layer as batches of rows in any CRS, so that a city is never converted all at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
import shapely
from geopandas import GeoDataFrame

from sidewalkmapper.formats.schema import EDGE_FIELDS
from sidewalkmapper.network.network import Network

BATCH_ROWS = 50_000
Feature = tuple[dict[str, Any], list[list[float]]]


def edge_table(network: Network) -> GeoDataFrame:
    """Our fields first, and then the user's."""
    ours = [name for name in EDGE_FIELDS if name in network.edges]
    return network.edges[[*ours, *network.edges.columns.drop(ours)]]


def as_arrow(table: GeoDataFrame, crs: str) -> pyarrow.RecordBatchReader:
    """With the shapes as WKB, in the column `geometry`."""
    values = _values(table)
    batches = (
        batch.append_column(
            "geometry", pyarrow.array(shapely.to_wkb(shapes, flavor="iso"), "binary")
        )
        for batch, shapes in _batches(values, table, crs)
    )
    schema = values.schema.append(pyarrow.field("geometry", pyarrow.binary()))
    return pyarrow.RecordBatchReader.from_batches(schema, batches)


def features(table: GeoDataFrame, crs: str, decimals: int) -> Iterator[Feature]:
    """Each row's values and its rounded coordinates, with heights if it has them."""
    for batch, shapes in _batches(_values(table), table, crs):
        xyz = shapely.get_coordinates(shapes, include_z=True).round(decimals)
        ends = np.cumsum(shapely.get_num_coordinates(shapes)).tolist()
        has_z = ~np.isnan(xyz[np.subtract(ends, 1), 2])
        rows = zip(batch.to_pylist(), [0, *ends], ends, (2 + has_z).tolist(), strict=False)
        yield from ((row, xyz[start:end, :axes].tolist()) for row, start, end, axes in rows)


def shape_name(table: GeoDataFrame, shape: str) -> str:
    return f"{shape} Z" if table.has_z.any() else shape


def _values(table: GeoDataFrame) -> pyarrow.Table:
    values = pyarrow.Table.from_pandas(table.drop(columns="geometry"), preserve_index=False)
    return values.replace_schema_metadata().combine_chunks()


def _batches(values: pyarrow.Table, table: GeoDataFrame, crs: str) -> Iterator[tuple[Any, Any]]:
    start = 0
    for batch in filter(len, values.to_batches(BATCH_ROWS)):
        yield batch, table.geometry.iloc[start : start + len(batch)].to_crs(crs).to_numpy()
        start += len(batch)
