"""Reads points, from a layer or from a table as a spreadsheet saves it."""

import csv
from pathlib import Path

import geopandas
import pandas
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.reading import Layer, read_layer

LONLAT_TITLES = (("lon", "lng", "long", "longitude", "x"), ("lat", "latitude", "y"))


def read_points(source: str | Path) -> Layer:
    """A layer of points, or a CSV table with columns of longitude and latitude."""
    path = Path(source)
    if path.suffix.lower() != ".csv":
        return read_layer(source, "Point")
    try:
        table = pandas.read_csv(
            path,
            sep=None,
            engine="python",
            dtype=str,
            keep_default_na=False,
            index_col=False,
            encoding="utf-8-sig",
            encoding_errors="replace",
        )
    except (OSError, ValueError, csv.Error) as error:
        raise SidewalkMapperError(
            f"Cannot read {path} as a table ({error}). Check the file."
        ) from None
    titles = {str(title).strip().lower(): title for title in table.columns}
    columns = [
        next((titles[name] for name in names if name in titles), None) for names in LONLAT_TITLES
    ]
    if None in columns:
        raise SidewalkMapperError(
            f"The first line of {path} does not name the columns lon and lat. Add such a line."
        )
    text = table[columns].fillna("").map(str.strip)
    text = text[(text != "").any(axis=1)]
    # Between -180 and 180, a comma can only be a decimal comma.
    numbers = text.map(lambda word: word.replace(",", ".").replace("\N{MINUS SIGN}", "-")).apply(
        pandas.to_numeric, errors="coerce"
    )
    wrong = ~(numbers.astype(float).abs() <= [180, 90]).all(axis=1)
    if wrong.any():
        raise SidewalkMapperError(
            f"{path} has a row with {' and '.join(map(repr, text[wrong].iloc[0]))}. "
            "Give longitude and latitude in decimal degrees."
        )
    points = shapely.points(numbers.to_numpy(float))
    return Layer(geopandas.GeoDataFrame(geometry=points, crs="EPSG:4326"), path)
