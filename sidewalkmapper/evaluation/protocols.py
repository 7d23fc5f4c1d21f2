"""The two ways to score a model on a site: as it is used, and as the paper does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from sidewalkmapper.datasets.cells import CELL_INSET_M
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.evaluation.prediction import Prediction
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import WINDOW_M
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.tracing.area import trace_imagery
from sidewalkmapper.tracing.hints import Hints
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import Tracer
from sidewalkmapper.tracing.walk import walk

SCENE_M = 100.0
# Up to this size, a site or a chip is one scene.
LARGEST_CHIP_M = 130.0


def trace_from_image(tracer: Tracer, site: Site, seed: int, with_roads: bool) -> Prediction:
    """Exactly what `infer` does. Tracing is not random, so later seeds move the window grid."""
    shift_m = float(np.random.default_rng(seed).uniform(0, WINDOW_M)) if seed else 0.0
    hints = Hints(roads=site.roads) if with_roads else Hints()
    traced = trace_imagery(tracer, site.imagery, site.area, site.crs, hints, shift_m)
    return Prediction.of(traced, site)


def paper_scenes(site: Site) -> Iterator[Site]:
    """Each chip, or a square on each cell and so round each junction, that has a true path."""
    for index, (area, cells) in enumerate(_scene_areas(site)):
        if (paths := site.paths.clipped(area)).length_m:
            yield replace(site, name=f"{site.name}/{index}", area=area, paths=paths, cells=cells)


def trace_from_truth(policy: Policy, site: Site, settings: RolloutSettings, seed: int) -> Graph:
    """From one random true vertex for each restart, with no joining and no tidying."""
    grid = Grid.over(site.crs, site.area.bounds, policy.config.pixel_m, snap_px=4)
    scene, rng = site.scene_on(grid), np.random.default_rng(seed)
    starts = [scene.true_seed(rng) for _ in range(settings.restarts)]
    graph = walk(
        policy, policy.see(scene.rgb[None], scene.valid[None]), scene.valid, starts, settings
    )
    return graph.moved(grid.to_world(graph.xy))


def _scene_areas(site: Site) -> Iterator[tuple[shapely.Geometry, np.ndarray]]:
    for part in shapely.get_parts(site.area):
        cells = site.cells[shapely.intersects(part, shapely.point_on_surface(site.cells))]
        west, south, east, north = part.bounds
        if max(east - west, north - south) <= LARGEST_CHIP_M:
            yield part, cells
            continue
        centres = shapely.get_coordinates(shapely.centroid(cells))
        if not len(cells):
            centres = (
                np.mgrid[west:east:SCENE_M, south:north:SCENE_M].reshape(2, -1).T + SCENE_M / 2
            )
        for index, centre in enumerate(centres):
            area = part.intersection(shapely.box(*(centre - SCENE_M / 2), *(centre + SCENE_M / 2)))
            inner = area.buffer(-CELL_INSET_M, join_style="mitre")
            own = shapely.get_parts(shapely.intersection(cells[index : index + 1], inner))
            yield area, own[shapely.area(own) > 0]
