"""Works out what the user deleted, by comparing the edges with those that were written."""

from typing import Any

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper import thresholds
from sidewalkmapper.arrays import Bools
from sidewalkmapper.network import tags
from sidewalkmapper.network.alongside import is_alongside
from sidewalkmapper.network.graph import Graph, groups
from sidewalkmapper.network.identify import ids_in
from sidewalkmapper.network.network import Network

PIECE_M = 5.0
ON_LINE_M = 0.05
SHORTEST_CUT_M = 3.0
# Deleted lines that are this far from all that is left, and this near each other, are a district
# that was clipped off if they are long enough, or enough of the map.
CLEARED_M, SAME_DISTRICT_M = 25.0, 100.0
DISTRICT_M, DISTRICT_SHARE = 1000.0, 0.1


def with_corrections(network: Network, written: GeoDataFrame, is_edited: Bools) -> Network:
    """Adds what was deleted to `rejected`. A district that was clipped off leaves `coverage`."""
    deleted, network = (
        _deleted(network, written, is_edited),
        _without_stale_slopes(network, written, is_edited),
    )
    if deleted.empty:
        return network
    pieces = Network(deleted).graph.densified(PIECE_M)
    drawn = Graph.from_lines(network.lines[is_edited])
    is_redrawn = (
        pieces.mean_by(pieces["edge"], is_alongside(pieces, drawn, thresholds.ALONGSIDE_M)) >= 0.5
    )
    is_clipped = _in_district(pieces, network.graph.densified(PIECE_M), written.length.sum())
    if is_clipped.any() and "coverage" in network.layers:
        network = _without_district(network, deleted.geometry[is_clipped].to_numpy())
    rejected = deleted.loc[~is_redrawn & ~is_clipped, ["id", "kind", "geometry"]]
    both = [network.layers.get("rejected"), rejected.rename(columns={"id": "edge_id"})]
    return network.with_layers(rejected=pandas.concat(both, ignore_index=True))


def _deleted(network: Network, written: GeoDataFrame, is_edited: Bools) -> GeoDataFrame:
    """Whole edges, and the parts cut from an edge whose rest has stayed where it was."""
    now, then = ids_in(network.edges, "id"), ids_in(written, "id")
    edited = network.edges[is_edited & np.isin(now, then)]
    left = edited[["geometry"]].dissolve(ids_in(edited, "id")).geometry.to_numpy()
    before = written.iloc[pandas.Index(then).get_indexer_for(np.unique(ids_in(edited, "id")))]
    is_cut = shapely.covers(shapely.buffer(before.geometry.to_numpy(), ON_LINE_M), left)
    cut = shapely.difference(before.geometry.to_numpy(), shapely.buffer(left, ON_LINE_M))
    parts = before.set_geometry(cut, crs=written.crs)[is_cut].explode()
    parts = parts[parts.length > SHORTEST_CUT_M]
    return pandas.concat([written[~np.isin(then, now)], parts], ignore_index=True)


def _in_district(deleted: Graph, kept: Graph, total_m: float) -> Bools:
    """By edge. A district takes with it the deleted lines at its border."""
    is_cleared = KDTree(kept.middles).query(deleted.middles)[0] > CLEARED_M
    # One piece stands for each small square, so that the pairs do not grow with the density.
    squares, square = np.unique(
        deleted.middles[is_cleared] // CLEARED_M, axis=0, return_inverse=True
    )
    near = KDTree(squares).query_pairs(SAME_DISTRICT_M / CLEARED_M, output_type="ndarray")
    cluster = groups(len(squares), near)[square]
    cluster_m = np.bincount(cluster, deleted.lengths_m[is_cleared])[cluster]
    district = deleted.middles[is_cleared][cluster_m > min(DISTRICT_M, DISTRICT_SHARE * total_m)]
    is_by_district = KDTree(district).query(deleted.middles)[0] < 2 * CLEARED_M
    return deleted.mean_by(deleted["edge"], is_by_district) >= 0.5


def _without_district(network: Network, lines: Any) -> Network:
    """Or its streets would all seem to lack their sidewalks."""
    district = shapely.union_all(shapely.buffer(lines, SAME_DISTRICT_M, quad_segs=2))
    near = network.lines[shapely.intersects(district, network.lines)]
    district -= (
        shapely.union_all(shapely.buffer(near, CLEARED_M / 2, quad_segs=2))
        .buffer(SAME_DISTRICT_M, 2)
        .buffer(-SAME_DISTRICT_M, 2)
    )
    coverage = network.layers["coverage"]
    coverage = coverage.set_geometry(coverage.difference(district)).explode(ignore_index=True)
    return network.with_layers(coverage=coverage[coverage.area > 1].reset_index(drop=True))


def _without_stale_slopes(network: Network, written: GeoDataFrame, is_edited: Bools) -> Network:
    """An edge has a `steepest` only while its incline is ours, and of its present shape."""
    edges = network.edges
    if "steepest" not in edges or "incline" not in edges:
        return network
    before = pandas.Series(tags.inclines(written), ids_in(written, "id")).reindex(
        ids_in(edges, "id")
    )
    is_ours = edges["steepest"].notna().to_numpy() & (tags.inclines(edges) == before.to_numpy())
    return network.with_columns(
        incline=edges["incline"].mask(is_ours & is_edited),
        steepest=edges["steepest"].where(is_ours & ~is_edited),
    )
