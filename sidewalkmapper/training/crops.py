"""Draws square training scenes from large ones, turned, scaled and relit."""

from collections.abc import Sequence

import cv2
import numpy as np

from sidewalkmapper.arrays import Floats
from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.training.photometric import (
    add_grain,
    add_shadows,
    add_trees,
    change_camera,
    coarsen,
    harvest_canopy,
)

# A km² of ground is worth as many crops as this much path, so that pathless scenes get some.
PATH_M_PER_KM2 = 10_000
COARSEST_TRAINED_M = 0.75
COARSEST_CELL_PX = 8
# Below 1, so that one large site does not crowd out the other cities.
SITE_POWER = 0.7
SKEW = 0.04
LATTICE = np.mgrid[-0.45:0.45:6j, -0.45:0.45:6j].reshape(2, -1).T


class CropSampler:
    """Crops depend on the generator passed in alone, so a resumed run draws the same ones."""

    def __init__(self, scenes: Sequence[Scene], synthetic_share: float, augment: bool) -> None:
        self.scenes, self.augment = scenes, augment
        self.paths = [scene.paths.densified(4.0) for scene in scenes]
        self.roads = [scene.roads and scene.roads.densified(8.0) for scene in scenes]
        self.ground = [
            (np.argwhere(scene.valid[::8, ::8])[:, ::-1] * 8 + 0.5) * scene.pixel_m
            for scene in scenes
        ]
        km2 = np.array([scene.valid.sum() * scene.pixel_m**2 / 1e6 for scene in scenes])
        path_m = np.array([scene.paths.length_m for scene in scenes])
        self.area_m2, self.path_m = km2.sum() * 1e6, path_m.sum()
        worth = path_m + km2 * PATH_M_PER_KM2
        site = np.unique([scene.name for scene in scenes], return_inverse=True)[1]
        worth *= np.bincount(site, worth)[site] ** (SITE_POWER - 1)
        synthetic = np.array([scene.synthetic for scene in scenes])
        if synthetic.any() and not synthetic.all():
            worth[synthetic] *= synthetic_share / worth[synthetic].sum()
            worth[~synthetic] *= (1 - synthetic_share) / worth[~synthetic].sum()
        self.chance = worth / worth.sum()
        self.pathless = [s for s in scenes if not s.synthetic and not s.paths.length_m]
        self.canopy = harvest_canopy(scenes, np.random.default_rng(0)) if augment else []

    def draw(self, size_m: float, rng: np.random.Generator) -> Scene:
        index = int(rng.choice(len(self.scenes), p=self.chance))
        scene, roads = self.scenes[index], self.roads[index]
        size_px = round(size_m / scene.pixel_m / COARSEST_CELL_PX) * COARSEST_CELL_PX
        size_m = size_px * scene.pixel_m
        to_crop = self._place(index, size_m, rng)
        # OpenCV counts from the middle of the first pixel, and we count from its corner.
        warp = to_crop.copy()
        warp[:, 2] = warp[:, 2] / scene.pixel_m + warp[:, :2].sum(axis=1) / 2 - 0.5
        shape = (size_px, size_px)
        rgb = cv2.warpAffine(scene.rgb, warp, shape, flags=cv2.INTER_LINEAR)
        valid = cv2.warpAffine(scene.valid.view(np.uint8), warp, shape, flags=cv2.INTER_NEAREST)
        paths = _in_crop(self.paths[index], to_crop, size_m, 6)
        paths = paths.having(width_m=paths["width_m"] * np.sqrt(abs(np.linalg.det(to_crop[:, :2]))))
        roads = roads and _in_crop(roads, to_crop, size_m, 16)
        if self.augment:
            if self.canopy and rng.random() < 0.3:
                rgb = add_trees(rgb, paths.xy / scene.pixel_m, self.canopy, rng)
            if rng.random() < 0.3:
                dx, dy = np.diff(rng.choice(paths.ends), axis=0)[0] if paths.length_m else (1, 0)
                rgb = add_shadows(rgb, float(np.degrees(np.arctan2(dy, dx))), rng)
            if rng.random() < 0.15:
                rgb = coarsen(rgb, scene.pixel_m / rng.uniform(0.4, COARSEST_TRAINED_M))
            rgb = change_camera(rgb, rng)
            grains = [one for one in self.pathless if min(one.valid.shape) >= size_px]
            if scene.synthetic and grains:
                rgb = add_grain(rgb, grains[rng.integers(len(grains))], rng)
        return Scene(
            scene.name, np.asarray(rgb), valid > 0, scene.pixel_m, paths, scene.synthetic, roads
        )

    def _place(self, index: int, size_m: float, rng: np.random.Generator) -> Floats:
        """The affine map from the scene's metres to a crop's."""
        scene, vertices = self.scenes[index], self.paths[index].xy
        if len(vertices) and rng.random() < 0.65:
            anchor = rng.choice(vertices)
        else:
            anchor = rng.choice(self.ground[index])
        # Of a few places near by, take the one that spends the fewest pixels on nodata.
        centres = anchor + rng.uniform(-0.3, 0.3, (4, 2)) * size_m
        probes = ((centres[:, None] + LATTICE * size_m) / scene.pixel_m).astype(int)
        inside = np.clip(probes, 0, np.array(scene.valid.shape[::-1]) - 1)
        seen = scene.valid[inside[..., 1], inside[..., 0]] & (inside == probes).all(axis=2)
        centre = centres[seen.sum(axis=1).argmax()]
        turn = np.eye(2)
        if self.augment:
            # Many cities are laid out on the compass, and so on the pixel grid.
            angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.8 else rng.integers(4) * np.pi / 2
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            turn = turn * [rng.choice([-1, 1]), 1] * np.exp(rng.uniform(-0.22, 0.22))
            turn = turn @ (np.eye(2) + rng.normal(0, SKEW, (2, 2)))
        return np.column_stack([turn, size_m / 2 - turn @ centre])


def _in_crop(graph: Graph, to_crop: Floats, size_m: float, margin_m: float) -> Graph:
    graph = graph.moved(graph.xy @ to_crop[:, :2].T + to_crop[:, 2])
    is_near = np.maximum(*np.abs(graph.xy - size_m / 2).T) < size_m / 2 + margin_m
    return graph.keep(np.logical_and(*is_near[graph.segments.T]))
