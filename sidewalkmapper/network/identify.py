"""Gives edges and nodes their ids, which they keep for life, and the fields that link them."""

from typing import Any

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Floats, Ints
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import best_of_each, groups
from sidewalkmapper.network.network import CLEARANCE, Network
from sidewalkmapper.network.noding import ROUNDING_M


def identify(network: Network) -> Network:
    """Rows that share an id are parts of one edge. Each gets its own, and names its parent."""
    edges, (ends, node_xyz) = network.edges, network.junctions
    given = ids_in(edges, "id")
    is_part = pandas.Series(given).duplicated(keep=False).to_numpy() & (given > 0)
    edge_id, last_edge = _numbered(np.where(is_part, 0, given), network, "edge", given)
    old = network.layers.get("nodes", network.table([], id=[])).reset_index(drop=True)
    old_id = np.append(ids_in(old, "id"), 0)
    was = _same_nodes(network, old, is_part)
    node_id, last_node = _numbered(old_id[was], network, "node", old_id)
    length_m, piece = shapely.length(network.lines), groups(len(node_xyz), ends)[ends[:, 0]]
    by_length = np.argsort(-np.bincount(piece, length_m).round(2), kind="stable")
    columns = {
        "id": edge_id,
        "u": node_id[ends[:, 0]],
        "v": node_id[ends[:, 1]],
        "length_m": length_m.round(2),
        "confidence": edges["confidence"].to_numpy(float).round(3),
        "component": by_length.argsort()[piece] + 1,
    }
    if is_part.any():
        parent = np.where(is_part, given, ids_in(edges, "parent_id"))
        columns["parent_id"] = pandas.arrays.IntegerArray(parent, parent == 0)
    network = network.with_columns(**columns)
    del columns
    points = shapely.points(node_xyz[:, :2])
    has_height = ~np.isnan(node_xyz[:, 2])
    points[has_height] = shapely.points(node_xyz[has_height])
    nodes = network.table(points, id=node_id, degree=np.bincount(ends.ravel()))
    crossings = np.bincount(ends[edges["kind"] == "crossing"].ravel(), minlength=len(nodes))
    nodes["crossing_end"] = (crossings > 0) & ~((crossings == 2) & (nodes["degree"] == 2))
    theirs = old.drop(columns=nodes.columns, errors="ignore")
    lost = theirs.notna().any(axis=1) & ~theirs.index.isin(was)
    if lost.any():
        network = network.with_notes(
            f"{lost.sum()} node(s) with values of yours are at no edge's end, and were left out."
        )
    if not tags.field(theirs, "kerb"):
        theirs.insert(0, "kerb", pandas.Series(dtype="str"))
    nodes = nodes.join(theirs.reindex(was).reset_index(drop=True))
    return network.with_layers(nodes=nodes).with_metadata(
        last_edge_id=str(last_edge), last_node_id=str(last_node)
    )


def ids_in(table: Any, name: str) -> Ints:
    """0 where there is none."""
    if name not in table:
        return np.zeros(len(table), np.int64)
    found = pandas.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.nan_to_num(found).clip(0, 2**53).astype(np.int64)


def _numbered(kept: Ints, network: Network, noun: str, used: Ints) -> tuple[Ints, int]:
    """New ids go on from the last that was ever given, so that none is reused."""
    last = max(int(network.metadata.get(f"last_{noun}_id", 0)), int(used.max(initial=0)))
    return np.where(kept > 0, kept, last + np.cumsum(kept == 0)), last + int((kept == 0).sum())


def _same_nodes(network: Network, old: GeoDataFrame, is_part: np.ndarray) -> Ints:
    """For each node, its row among the old ones, or -1. One that has moved is told by its edges."""
    (ends, node_xyz), old_id = network.junctions, ids_in(old, "id")
    was = np.full(len(node_xyz), -1)
    if old.empty:
        return was
    old_xyz = shapely.get_coordinates(old.geometry, include_z=True)
    away_m, nearest = KDTree(_flat(old_xyz)).query(_flat(node_xyz))
    node = np.flatnonzero(away_m < 2 * ROUNDING_M)
    row, cost = nearest[node], away_m[node]
    claims = np.column_stack([ids_in(network.edges, end) for end in "uv"])[~is_part].ravel()
    first = np.unique(old_id, return_index=True)[1]
    claimed = pandas.Index(old_id[first]).get_indexer(np.where(claims > 0, claims, -1))
    is_free = (claimed >= 0) & ~np.isin(ends[~is_part].ravel(), node)
    node = np.append(node, ends[~is_part].ravel()[is_free])
    row, cost = np.append(row, first[claimed[is_free]]), np.append(cost, np.ones(is_free.sum()))
    # A point that the user has copied has the id of another.
    chosen = best_of_each(np.where(old_id[row] > 0, old_id[row], -1 - row), cost)
    was[node[chosen]] = row[chosen]
    return was


def _flat(xyz: Floats) -> Floats:
    """Heights count for just enough to tell apart two nodes that are over each other."""
    return np.nan_to_num(xyz) * [1, 1, ROUNDING_M / CLEARANCE / 100]
