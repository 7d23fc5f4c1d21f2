"""Opens a line layer as a network: a city's own, or an output of ours, edited or not."""

import json
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas
import pyarrow.parquet
import pyogrio
import shapely
from geopandas import GeoDataFrame

from sidewalkmapper.arrays import Bools
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import unparsed
from sidewalkmapper.formats.reading import PARQUET, Layer, free_names, layer_names, read_layer
from sidewalkmapper.formats.schema import FORMAT, LAYERS
from sidewalkmapper.geo.grid import LONLAT, is_lonlat, utm_zone
from sidewalkmapper.limits import SNAP_M, WIDEST_DEG
from sidewalkmapper.network import tags
from sidewalkmapper.network.corrections import with_corrections
from sidewalkmapper.network.identify import ids_in
from sidewalkmapper.network.kinds import KINDS, STEPS
from sidewalkmapper.network.network import Network, line_ends
from sidewalkmapper.network.noding import ROUNDING_M, node_lines
from sidewalkmapper.network.streets import STREET_FIELDS

SIGNATURE = {"u", "v", "kind", "length_m", "confidence"}
ALWAYS_OURS = (
    "id",
    "u",
    "v",
    "length_m",
    "confidence",
    "component",
    "parent_id",
    "no_kind",
    "steepest",
)
FLAG_WORDS = {"true", "false", "1", "0", ""}
OUR_KEYS = ("fid", "OBJECTID")
# No footbridge is this high above a path. QGIS gives a line that is drawn in it a height of 0.
NOT_A_HEIGHT = 30.0


def read_network(
    layer: Layer,
    crs: str | None = None,
    coming: Collection[str] = (),
    snap_m: float = ROUNDING_M,
    cross: bool = False,
) -> Network:
    """Its lines are noded where they have not been before. The caller will add `coming` fields."""
    metadata = read_metadata(layer)
    crs = crs or metadata.get("metric_crs") or _metric_crs(layer)
    lines, is_ours = _without_false_heights(layer.table(crs)), set(layer.features) >= SIGNATURE
    layers = our_layers(layer, crs, LAYERS) if is_ours else {}
    if is_ours and "nodes" not in layers:
        layers["nodes"] = _claimed_nodes(lines)
    is_same = _is_as_written(lines, layers["nodes"]) if is_ours else np.zeros(len(lines), bool)
    lines = _with_our_fields(lines, is_ours, [*coming, *STREET_FIELDS * ("streets" in layers)])
    written, network = layers.pop("as_written", None), Network(lines, layers, metadata, layer.notes)
    if written is not None:
        network = with_corrections(network, written, ~is_same)
    # A wider snap than usual is asked for in order to close gaps, and so applies to every line.
    edges = node_lines(network.edges, snap_m, cross=cross, settled=is_same & (snap_m <= SNAP_M))
    if doubles := len(lines) - edges.index.nunique():
        network = network.with_notes(
            f"{layer.path.name}: left out {doubles} line(s) that only repeat others."
        )
    return network.with_edges(edges)


def read_metadata(layer: Layer) -> dict[str, str]:
    """What an output of ours says of itself. Other files say nothing."""
    path, stored = layer.path, None
    if path.suffix.lower() in PARQUET:
        stored = json.loads(pyarrow.parquet.read_schema(path).metadata.get(b"sidewalkmapper", "{}"))
    elif path.suffix.lower() == ".gpkg" and layer.name == "edges":
        with unparsed(path) as file:
            about = pyogrio.read_info(file, layer.name)
        stored = about["dataset_metadata"] or about["layer_metadata"]
    elif path.suffix.lower() in (".geojson", ".json"):
        with suppress(ValueError):
            stored = json.loads(path.read_bytes()).get("metadata")
    if not isinstance(stored, dict) or not {"model", "metric_crs"} & stored.keys():
        return {}
    if int(stored.get("format", 1)) > FORMAT:
        raise SidewalkMapperError(f"{path} is from a newer sidewalkmapper. Upgrade to open it.")
    return {name: str(value) for name, value in stored.items()}


def _metric_crs(layer: Layer) -> str:
    if layer.features.empty:
        raise SidewalkMapperError(
            f"{layer.path} holds no lines ({layer.unusable} empty or malformed). Give a network "
            "that has some."
        )
    stated = layer.features.crs
    west, south, east, north = layer.table(LONLAT).total_bounds
    if east - west > WIDEST_DEG or not is_lonlat((west, south, east, north)):
        raise SidewalkMapperError(
            f"The lines of {layer.path} run from longitude {west:.0f} to {east:.0f}, and one map "
            f"spans at most {WIDEST_DEG}°. Check its CRS, and look for a stray line."
        )
    box = shapely.box(west, south, east, north)
    return stated.to_string() if stated.utm_zone else utm_zone(box)


def our_layers(edges: Layer, crs: str, names: Collection[str]) -> dict[str, GeoDataFrame]:
    """Those with our names and our fields. A user's own `streets` is not among them."""
    present = layer_names(edges.path) if edges.name == "edges" else {}
    found: dict[str, GeoDataFrame] = {}
    for name in (name for name in names if name in present and name != "edges"):
        with unparsed(edges.path) as file:
            fields = pyogrio.read_info(file, name)["fields"]
        if set(LAYERS[name].fields) <= set(fields):
            table = _without_our_key(read_layer(edges.path, LAYERS[name].shape, name).table(crs))
            found |= {name: table} if len(table) or name == "nodes" else {}
    return found


def _without_our_key(table: GeoDataFrame) -> GeoDataFrame:
    """The row number of our own file, which comes first, is not the user's."""
    is_key = str(table.columns[0]).removeprefix("source_").removeprefix("source_") in OUR_KEYS
    return table.iloc[:, 1:] if is_key else table


def _claimed_nodes(edges: GeoDataFrame) -> GeoDataFrame:
    """For a format with no layer of nodes: each is where its first edge says."""
    ids = np.column_stack([ids_in(edges, "u"), ids_in(edges, "v")]).ravel()
    points = shapely.points(line_ends(edges.geometry.to_numpy()).reshape(-1, 3))
    nodes = GeoDataFrame({"id": ids}, geometry=points, crs=edges.crs)
    return nodes[ids > 0].drop_duplicates("id")


def _is_as_written(edges: GeoDataFrame, nodes: GeoDataFrame) -> Bools:
    """Which edges have their stated length, and still end on their nodes."""
    places = nodes.get_coordinates().set_axis(ids_in(nodes, "id"))
    places, ends = places[~places.index.duplicated()], line_ends(edges.geometry.to_numpy())
    is_same = np.abs(tags.numbers(edges, "length_m") - edges.length.to_numpy()) < 0.011
    for at, end in enumerate("uv"):
        apart = places.reindex(ids_in(edges, end)).to_numpy() - ends[:, at, :2]
        is_same &= np.hypot(*apart.T) < ROUNDING_M
    ids = pandas.Series(ids_in(edges, "id"))
    return is_same & ((ids > 0) & ~ids.duplicated()).to_numpy()


def _with_our_fields(lines: GeoDataFrame, is_ours: bool, coming: Collection[str]) -> GeoDataFrame:
    """A field of the user's that has one of our names gets a prefix."""
    kind, own = tags.kinds(lines), set(ALWAYS_OURS if is_ours else ())
    confidence = np.ones(len(lines))
    if is_ours:
        lines = _without_our_key(lines)
        confidence = np.nan_to_num(tags.numbers(lines, "confidence"), nan=1).clip(0, 1)
        own |= set(STREET_FIELDS) if set(STREET_FIELDS) <= set(lines) else set()
        flags = [name for name in ("new", "seen") if name in lines]
        own |= {name for name in flags if set(tags.words(lines, name)) <= FLAG_WORDS}
    if set(tags.words(lines, "kind")) <= {*KINDS, STEPS, ""}:
        own.add(tags.field(lines, "kind") or "kind")
    theirs = [name for name in lines.columns if name not in own and name != "geometry"]
    names = free_names(theirs, (*ALWAYS_OURS, "kind", *coming))
    lines = lines.rename(columns=dict(zip(theirs, names, strict=True)))
    lines = lines.drop(columns=tags.field(lines, "kind") or [])
    no_kind = (kind == "") | (is_ours & tags.is_yes(lines, "no_kind"))
    lines["kind"] = pandas.array(np.where(kind == "", "footway", kind), "str")
    if no_kind.any():
        lines["no_kind"] = pandas.arrays.BooleanArray(no_kind, ~no_kind)
    return lines.assign(confidence=confidence)


def _without_false_heights(lines: GeoDataFrame) -> GeoDataFrame:
    z = line_ends(lines.geometry.to_numpy())[..., 2]
    is_flat = np.isnan(z).any(axis=1) | (z == 0).all(axis=1)
    if is_flat.all() or np.median(np.abs(z[~is_flat])) < NOT_A_HEIGHT:
        return lines
    return lines.set_geometry(lines.geometry.mask(is_flat, lines.force_2d()))
