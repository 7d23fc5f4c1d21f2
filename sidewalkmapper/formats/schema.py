"""The layers of our GeoPackage, and the order of our fields. Light to import."""

from typing import Literal, NamedTuple

FORMAT = 2
EDGE_FIELDS = (
    "id", "u", "v", "kind", "length_m", "confidence", "component", "markings", "width_m",
    "incline", "steepest", "new", "seen", "street", "side", "street_id", "parent_id", "no_kind",
)  # fmt: skip


class LayerType(NamedTuple):
    """A layer of this name is ours if it has these fields. Only `always` is written empty."""

    shape: Literal["Point", "LineString", "Polygon"]
    fields: tuple[str, ...]
    always: bool = False


LAYERS = {
    "edges": LayerType("LineString", ("id", "u", "v"), always=True),
    "nodes": LayerType("Point", ("id", "degree"), always=True),
    "review": LayerType("Point", ("rank", "issue", "detail"), always=True),
    "streets": LayerType("LineString", ("name", "left_unseen", "right_unseen"), always=True),
    "gaps": LayerType("LineString", ("rank", "kind", "saving_m"), always=True),
    "destinations": LayerType("Point", ("destination",)),
    "rejected": LayerType("LineString", ("edge_id", "kind")),
    "nodata": LayerType("Polygon", ("area_m2",)),
    "coverage": LayerType("Polygon", ("date", "imagery", "model")),
    "sight": LayerType("Polygon", ("cells",)),
    "as_written": LayerType("LineString", ("id", "kind")),
}
# The layers that a job is sure to write, so that a clash with the user's is found before the work.
EVERY_NETWORKS = ("review", "as_written")
OF_A_RUN = ("coverage", "sight")
OF_STREETS = ("streets", "gaps")
