"""The one network that every step takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from sidewalkmapper.arrays import Bools, Floats, Ints
from sidewalkmapper.network import tags
from sidewalkmapper.network.graph import NO_VALUES, Graph, place_keys
from sidewalkmapper.network.kinds import KINDS
from sidewalkmapper.network.sight import is_visible

# Lines whose heights differ by more pass over each other.
CLEARANCE = 2.5


@dataclass(frozen=True)
class Network:
    """`edges` has a line from node to node in each row, a `kind`, and any other columns.

    `layers` holds `nodes`, and the other tables that go with it, by name. All is in one CRS, whose
    unit is the metre. `notes` are for the summary of a run, and are not stored.
    """

    edges: GeoDataFrame
    layers: dict[str, GeoDataFrame] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, graph: Graph, crs: str) -> Self:
        """An edge for each chain of one kind, with the means of the graph's other columns."""
        is_bridge = graph.columns.get("bridge", False)
        chains = graph.having(sort=2 * graph["kind"] + is_bridge).chains(by="sort")
        columns: Any = {"confidence": np.ones(len(chains))} | graph.pooled(chains.of_segment)
        columns |= {k: v.astype(np.float32) for k, v in columns.items() if v.dtype == np.float16}
        if np.any(is_bridge := columns.pop("bridge", False)):
            columns["bridge"] = pandas.Series("yes", range(len(chains))).where(is_bridge).array
        columns["kind"] = pandas.array(KINDS, "str").take(
            columns.get("kind", NO_VALUES).astype(int)
        )
        return cls(GeoDataFrame(columns, geometry=graph.chain_lines(chains), crs=crs))

    @classmethod
    def empty(cls, crs: str) -> Self:
        return cls.of(Graph.empty(), crs)

    @property
    def crs(self) -> str:
        return self.edges.crs.to_string()

    @cached_property
    def lines(self) -> Any:
        return self.edges.geometry.to_numpy()

    @cached_property
    def area(self) -> Any:
        """The ground that was looked at or, for a network from elsewhere, that it spans."""
        if "coverage" in self.layers:
            return self.outline("coverage")
        return shapely.linestrings(self.graph.xy).convex_hull.buffer(0.5)

    @cached_property
    def graph(self) -> Graph:
        """The segments, with their row as `edge`. The first vertices are the nodes."""
        (ends, node_xyz), sizes = self.junctions, shapely.get_num_coordinates(self.lines)
        xy, last = shapely.get_coordinates(self.lines), np.cumsum(sizes) - 1
        is_inner = np.ones(len(xy), bool)
        is_inner[last] = is_inner[last - sizes + 1] = False
        vertex = np.cumsum(is_inner, dtype=np.int32) + len(node_xyz) - 1
        vertex[last - sizes + 1], vertex[last] = ends.T
        pairs = np.column_stack([np.delete(vertex, last), np.delete(vertex, last - sizes + 1)])
        edge = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes - 1)
        return Graph(np.concatenate([node_xyz[:, :2], xy[is_inner]]), pairs, {"edge": edge})

    @cached_property
    def junctions(self) -> tuple[Ints, Floats]:
        """The nodes of each edge, counted from 0 as they are met, and each node's x, y and z."""
        xyz = line_ends(self.lines).reshape(-1, 3)
        node = places_and_heights(xyz)
        first = np.unique(node, return_index=True)[1]
        rank = first.argsort().argsort().astype(np.int32)
        return rank[node].reshape(-1, 2), xyz[np.sort(first)]

    def is_visible(self, xy: Floats) -> Bools:
        """Whether our imagery showed the ground. A network from elsewhere is taken as complete."""
        if "sight" not in self.layers:
            return ~shapely.contains_xy(self.outline("nodata"), *xy.T)
        sight = self.layers["sight"]
        found = is_visible(sight.geometry.to_numpy(), sight["cells"], xy)
        shapely.prepare(self.area)
        return found & shapely.contains_xy(self.area, *xy.T)

    def inland(self, rim_m: float) -> Any:
        return inland(self.area, self.outline("nodata"), rim_m)

    def outline(self, layer: str) -> Any:
        shapes = self.layers[layer].geometry.to_numpy() if layer in self.layers else []
        return shapely.union_all([shapely.Polygon(), *shapely.make_valid(shapes)])

    def table(self, shapes: Any, **columns: Any) -> GeoDataFrame:
        return GeoDataFrame(columns, geometry=np.asarray(shapes, object), crs=self.edges.crs)

    def with_edges(self, edges: GeoDataFrame) -> Self:
        return replace(self, edges=edges.reset_index(drop=True))

    def with_columns(self, **columns: Any) -> Self:
        return self._reshaped_alike(edges=self.edges.assign(**columns))

    def with_layers(self, **layers: GeoDataFrame) -> Self:
        return self._reshaped_alike(layers=self.layers | layers)

    def with_metadata(self, **metadata: str) -> Self:
        return self._reshaped_alike(metadata=self.metadata | metadata)

    def with_notes(self, *notes: str) -> Self:
        return self._reshaped_alike(notes=(*self.notes, *notes))

    def filled(self, name: str, values: Any) -> Self:
        """With these values in a column, wherever it has none. NaN and None are no value."""
        own, ours = tags.field(self.edges, name), pandas.Series(values)
        if own is None or self.edges[own].isna().all():
            return self.with_columns(**{own or name: ours})
        theirs, is_number = self.edges[own], pandas.api.types.is_numeric_dtype
        kind = "float64" if is_number(theirs) and is_number(ours) else "string"
        is_given = tags.words(self.edges, name) != ""
        return self.with_columns(**{own: theirs.astype(kind).where(is_given, ours.astype(kind))})

    def _reshaped_alike(self, **changes: Any) -> Self:
        """The lines are the same, so what has been worked out of them still holds."""
        other = replace(self, **changes)
        vars(other).update({k: v for k, v in vars(self).items() if k in ("graph", "junctions")})
        return other


def labelled_graph(table: Any, lines: Any) -> Graph:
    """With the columns that are scored and learnt."""
    kind, marked = tags.kind_numbers(tags.kinds(table)), tags.marked(table)
    return Graph.from_lines(lines, kind=kind, marked=marked, width_m=tags.widths_m(table))


def inland(area: Any, holes: Any, rim_m: float) -> Any:
    """The mapped ground that is not near its edge, ready for many questions."""
    inner = area.difference(holes).buffer(-rim_m, join_style="mitre")
    shapely.prepare(inner)
    return inner


def line_ends(lines: Any) -> Floats:
    """By line, end and axis. A line with no heights has NaN."""
    sizes = shapely.get_num_coordinates(lines)
    last = np.cumsum(sizes) - 1
    return shapely.get_coordinates(lines, include_z=True)[np.column_stack([last - sizes + 1, last])]


def places_and_heights(xyz: Floats) -> Ints:
    """A number for each point, which it shares with those at its place and near its height."""
    key = place_keys(xyz[:, :2])
    order = np.lexsort((xyz[:, 2], key.imag, key.real))
    is_new = (np.diff(key[order]) != 0) | (np.diff(xyz[order, 2]) > CLEARANCE)
    group = np.zeros(len(xyz), np.int64)
    group[order[1:]] = np.cumsum(is_new)
    return group


def middles(lines: Any) -> Floats:
    return shapely.get_coordinates(shapely.line_interpolate_point(lines, 0.5, normalized=True))


def carried(
    new: GeoDataFrame, old: GeoDataFrame | None, ours: Sequence[str], within_m: float = 3.0
) -> GeoDataFrame:
    """A layer that was made again, with the user's fields of the old rows at the same places."""
    if old is None:
        return new
    theirs = old.drop(columns=[*ours, *new.columns], errors="ignore").reset_index(drop=True)
    return new.join(theirs.reindex(same_rows(new, old, within_m)).set_axis(new.index))


def same_rows(new: GeoDataFrame, old: GeoDataFrame, within_m: float) -> Ints:
    """For each new row, the nearest old one if it is near enough, or else -1."""
    new_xy, old_xy = (shapely.get_coordinates(table.centroid) for table in (new, old))
    row = KDTree(old_xy).query(new_xy, distance_upper_bound=within_m)[1]
    return np.where(row < len(old), row, -1)


def joined_credits(*credits: str) -> str:
    """Each may itself be a joined line. No credit is given twice."""
    parts = (part.strip() for credit in credits for part in credit.split("; "))
    return "; ".join(dict.fromkeys(filter(None, parts)))
