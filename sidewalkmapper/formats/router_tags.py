"""Edges in OpenStreetMap's words, which OpenSidewalks and osmnx use too."""

import numpy as np
import pandas
from geopandas import GeoDataFrame

from sidewalkmapper.formats.reading import free_names
from sidewalkmapper.formats.rows import edge_table
from sidewalkmapper.network import tags
from sidewalkmapper.network.kinds import STEPS
from sidewalkmapper.network.network import Network

HIGHWAYS = (
    f"{tags.FOOT_CLASSES}|corridor|elevator|platform|track|living_street|service|residential|"
    "unclassified|(?:tertiary|secondary|primary|trunk|motorway)(?:_link)?|construction|proposed"
)
# Routers know these only in lower case, and their values too, but for a name's.
KNOWN = ("foot", "surface", "bridge", "tunnel", "layer", "access", "wheelchair", "smoothness")
PLACED = ("id", "u", "v", "length_m")


def tagged_edges(network: Network) -> GeoDataFrame:
    """Standard fields are text under their standard names. The rest are as they were."""
    edges = edge_table(network)
    kind, stated = edges["kind"].to_numpy(), tags.words(edges, *tags.CLASS_FIELDS)
    old, is_known = tags.words(edges, "footway"), stated.str.fullmatch(HIGHWAYS).to_numpy(bool)
    # The kind is what the user edits, so it wins over a tag that names another.
    footway = np.where(np.isin(kind, ("sidewalk", "crossing")), kind, "")
    footway = np.where((footway == "") & ~old.str.contains("sidewalk|crossing"), old, footway)
    marked, style = tags.marked(edges), tags.words(edges, "crossing:markings", "markings")
    style = style.where(
        ~style.str.fullmatch("|true|t|y|1") & (marked == 1), np.where(marked, "yes", "no")
    )
    values = {
        name: tags.words(edges, name).replace({"true": "yes", "false": "no"}) for name in KNOWN
    }
    values |= {
        "highway": np.select([kind == STEPS, is_known], [STEPS, stated], "footway"),
        "footway": footway,
        "crossing:markings": style.where((kind == "crossing") & ~np.isnan(marked), ""),
        "width": _text(tags.widths_m(edges), "{:.4g}", tags.words(edges, "width")),
        "incline": _text(100 * tags.inclines(edges), "{:.4g}%", tags.words(edges, "incline")),
    }
    for name in ("bridge", "tunnel"):
        values[name] = values[name].replace({"t": "yes", "1": "yes", "f": "no", "0": "no"})
    own = {name: tags.field(edges, name) for name in (*values, "name", "markings", "width_m")}
    standard = {
        name: pandas.Series(words, dtype="str").replace("", None) for name, words in values.items()
    }
    if own["name"]:
        standard["name"] = edges[own["name"]].astype("string")
    if own["highway"] and not is_known.all():
        spare = free_names([*edges.columns.drop(own["highway"]), "highway"], ["highway"])[-1]
        standard[spare] = edges[own["highway"]].mask(is_known)
    edges = edges.drop(columns=["kind", *filter(None, own.values())])
    return edges.assign(**{name: one for name, one in standard.items() if one.notna().any()})


def present(edge: dict[str, object]) -> dict[str, object]:
    """Its fields that have a value, but for those that each format has its own place for."""
    return {name: value for name, value in edge.items() if value is not None and name not in PLACED}


def _text(numbers: np.ndarray, form: str, otherwise: pandas.Series) -> np.ndarray:
    """A value that is not a number, such as `incline=up`, stays as the user gave it."""
    codes, values = pandas.factorize(numbers)
    return np.where(codes < 0, otherwise, np.array([*map(form.format, values), ""], object)[codes])
