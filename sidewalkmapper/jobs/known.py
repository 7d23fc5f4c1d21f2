"""Reads `--seeds`, `--roads` and `--existing`, and checks that they lie in the area."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import shapely

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.formats.reading import Layer, read_layer, read_roads, read_seeds
from sidewalkmapper.geo.grid import LONLAT, project
from sidewalkmapper.geo.windows import MARGIN_M
from sidewalkmapper.imagery.opening import Ground
from sidewalkmapper.network.attributes import STREET_FIELDS, edges_of
from sidewalkmapper.network.existing import Existing
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.network.noding import cut_at_junctions
from sidewalkmapper.network.roads import is_footpath, named_streets, road_graph
from sidewalkmapper.network.streets import StreetSurvey
from sidewalkmapper.network.table import NEW
from sidewalkmapper.osm import OSM, OSM_CREDIT, highways_around
from sidewalkmapper.tracing.known import Known

Source = str | Path | None


@dataclass(frozen=True)
class Given:
    """`known` goes to each window. `notes` say what was left out."""

    known: Known
    survey: StreetSurvey | None
    existing: Existing | None
    notes: list[str]
    credits: list[str]


def read_given(seeds: Source, roads: Source, existing: Source, ground: Ground) -> Given:
    notes: list[str] = []
    credits = [OSM_CREDIT] if OSM in (roads, existing) else []
    points, survey, network = np.empty((0, 2)), None, None
    graph = Graph.empty()
    if seeds is not None:
        points = _seeds(read_seeds(seeds), ground, notes)
    if roads is not None:
        layer = osm_highways(ground) if roads == OSM else read_roads(roads)
        lines, nearby = layer.shapes(ground.crs), _surroundings(ground)
        is_near = shapely.intersects(nearby, lines)
        lines, tags = lines[is_near], layer.features[is_near]
        graph = road_graph(lines, tags).clipped(nearby)
        _check_in_area(graph.length_m > 0, roads, "road", "--roads", notes)
        survey = StreetSurvey.within(named_streets(lines, tags), ground.area)
        notes += layer.notes
    if existing is not None:
        layer = read_paths(existing, ground)
        edges = edges_of(layer, ground.crs, (NEW, *(STREET_FIELDS if survey else ())))
        is_here = shapely.intersects(_surroundings(ground), edges.lines()).any()
        _check_in_area(is_here, existing, "path", "--existing", notes)
        network = Existing(cut_at_junctions(edges))
        notes += layer.notes
        credits.append(layer.metadata().get("attribution", ""))
    dead_ends = network.dead_ends if network else np.empty((0, 2))
    return Given(Known(points, graph, dead_ends), survey, network, notes, credits)


def osm_highways(ground: Ground) -> Layer:
    outline = project(_surroundings(ground).simplify(MARGIN_M / 2), ground.crs, LONLAT)
    return Layer(highways_around(outline), Path("OpenStreetMap"), 0)


def read_paths(source: str | Path, ground: Ground) -> Layer:
    """A layer of lines, or OpenStreetMap's footways with their tags."""
    if source != OSM:
        return read_layer(source, "LineString")
    highways = osm_highways(ground)
    paths = highways.features[is_footpath(highways.features)]
    tags = paths.drop(columns="geometry").dropna(axis="columns", how="all")
    return Layer(paths, highways.path, 0, lambda: pyarrow.Table.from_pandas(tags, None, False))


def _surroundings(ground: Ground) -> Any:
    nearby = ground.area.buffer(2 * MARGIN_M)
    shapely.prepare(nearby)
    return nearby


def _check_in_area(is_here: bool, source: Source, noun: str, option: str, notes: list[str]) -> None:
    if source == OSM and not is_here:
        notes.append(f"OpenStreetMap has no {noun}s here.")
    elif not is_here:
        raise SidewalkMapperError(
            f"No {noun} in {source} is in the area. Check its CRS, or leave out {option}."
        )


def _seeds(layer: Layer, ground: Ground, notes: list[str]) -> Any:
    xy = shapely.get_coordinates(layer.shapes(ground.crs))
    if not len(xy):
        raise SidewalkMapperError(f"{layer.path} holds no points. Add some, or leave out --seeds.")
    outside = int((~shapely.intersects_xy(ground.area, *xy.T)).sum())
    if outside == len(xy):
        raise SidewalkMapperError(
            f"None of the {len(xy)} seeds in {layer.path} is in the area. Check their CRS, "
            "and that longitude and latitude are not swapped."
        )
    notes += [*layer.notes, *([f"{outside} seed(s) lie outside the area."] if outside else [])]
    return xy
