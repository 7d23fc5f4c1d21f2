"""A Shapefile of the edges, or a file geodatabase of the layers that an analyst works with."""

import warnings
from pathlib import Path

import pandas
import pyogrio
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError, FieldError

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import unparsed
from sidewalkmapper.formats.rows import as_arrow, edge_table, shape_name
from sidewalkmapper.formats.schema import LAYERS
from sidewalkmapper.formats.xml_text import text
from sidewalkmapper.network import tags
from sidewalkmapper.network.network import Network

IN_GEODATABASE = ("edges", "nodes", "review", "streets", "gaps", "rejected", "nodata", "coverage")


def write(network: Network, draft: Path, replaces: Path, crs: str) -> list[str]:
    """Gives notes on the names and values that the format could not hold as they were."""
    credit = text(network.metadata.get("attribution", ""))
    about = f"<metadata><dataIdInfo><idCredit>{credit}</idCredit></dataIdInfo></metadata>"
    tables, is_shapefile = (
        network.layers | {"edges": edge_table(network)},
        draft.suffix.lower() == ".shp",
    )
    try:
        with (
            unparsed(draft.parent) as folder,
            warnings.catch_warnings(record=True, action="always") as warned,
        ):
            for name in ["edges"] if is_shapefile else filter(tables.__contains__, IN_GEODATABASE):
                table = _with_short_integers(tables[name])
                key = "fid" if tags.field(table, "objectid") else "OBJECTID"
                pyogrio.write_arrow(
                    as_arrow(table, crs),
                    folder / f"layer{draft.suffix.lower()}",
                    layer=name,
                    driver="ESRI Shapefile" if is_shapefile else "OpenFileGDB",
                    geometry_name="geometry",
                    geometry_type=shape_name(table, LAYERS[name].shape),
                    crs=crs,
                    layer_options={"ENCODING": "UTF-8"}
                    if is_shapefile
                    else {"FID": key, "DOCUMENTATION": about},
                )
    except (DataSourceError, DataLayerError, FeatureError, FieldError) as error:
        raise SidewalkMapperError(
            f"Cannot write {replaces}: {error}. Write a .gpkg instead."
        ) from None
    for file in list(draft.parent.glob("layer.*")):
        file.rename(
            draft if file.suffix == draft.suffix.lower() else draft.with_suffix(file.suffix)
        )
    if is_shapefile:
        draft.with_suffix(".shp.xml").write_text(about, "utf-8")
    changed = (str(one.message) for one in warned if one.category is RuntimeWarning)
    return [f"{replaces.name}: {message}" for message in dict.fromkeys(changed)]


def _with_short_integers(table: GeoDataFrame) -> GeoDataFrame:
    """ArcGIS before Pro 3.2 has no 64-bit integers."""
    whole = [name for name in table if pandas.api.types.is_integer_dtype(table[name])]
    return table.astype({n: "Int32" for n in whole if table[n].abs().fillna(0).lt(2**31).all()})
