"""GeoParquet 1.1: the edges, as WKB."""

import json
from pathlib import Path

from pyarrow.parquet import ParquetWriter
from pyproj import CRS

from sidewalkmapper.formats.layers import Map, as_arrow


def write(result: Map, draft: Path, replaces: Path, crs: str) -> None:
    column = {"encoding": "WKB", "geometry_types": ["LineString"], "crs": CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    batches = as_arrow(result.edge_rows(crs))
    metadata = {"geo": json.dumps(geo), "sidewalkmapper": json.dumps(result.metadata)}
    with ParquetWriter(draft, batches.schema.with_metadata(metadata), compression="zstd") as file:
        for batch in filter(len, batches):
            file.write_batch(batch)
