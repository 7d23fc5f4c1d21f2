"""GeoParquet 1.1: the edges, as WKB."""

import json
from pathlib import Path

from pyarrow.parquet import ParquetWriter
from pyproj import CRS

from sidewalkmapper.formats.rows import as_arrow, edge_table
from sidewalkmapper.network.network import Network


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    shapes = ["LineString Z" if has_z else "LineString" for has_z in network.edges.has_z.unique()]
    column = {"encoding": "WKB", "geometry_types": shapes, "crs": CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    batches = as_arrow(edge_table(network), crs)
    metadata = {"geo": json.dumps(geo), "sidewalkmapper": json.dumps(network.metadata)}
    with ParquetWriter(draft, batches.schema.with_metadata(metadata), compression="zstd") as file:
        for batch in batches:
            file.write_batch(batch)
