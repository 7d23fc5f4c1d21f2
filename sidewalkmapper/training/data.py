"""Gathers the scenes that a run trains and validates on."""

from pathlib import Path

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.training.recipe import Recipe

DEFAULT_PIXEL_M = Recipe().policy.pixel_m
SYNTHETIC_SCENE_M = 160
FEWEST, MOST_ALONE, CROPS_PER_SCENE = 24, 64, 20
HELD_BACK_SHARE = 0.2
# Seeds from here up are kept for validation; the demo and the tests use low ones.
SYNTHETIC_TRAIN_SEED, SYNTHETIC_VAL_SEED = 1000, 1_000_000


def gather_scenes(data: Path | None, recipe: Recipe) -> tuple[list[Scene], list[Scene]]:
    """Scenes to train on and scenes to validate on. A `test` split is never opened."""
    pixel_m, count = recipe.policy.pixel_m, _synthetic_count(recipe)
    if data is None:
        count = min(count, MOST_ALONE) or FEWEST
        train = _synthetic(SYNTHETIC_TRAIN_SEED, count, pixel_m)
        return train, _synthetic(SYNTHETIC_VAL_SEED, count // 8 + 1, pixel_m)
    train, val = real_scenes(data, pixel_m)
    return train + _synthetic(SYNTHETIC_TRAIN_SEED, count, pixel_m), val


def _synthetic_count(recipe: Recipe) -> int:
    """Each takes a fifth of a second to paint, and only a long run of the encoder needs many."""
    maps, data = recipe.maps, recipe.data
    crops = maps.epochs * maps.steps * maps.scenes if "pre" in recipe.stages else 0
    wanted = FEWEST + round(crops * data.synthetic_share / CROPS_PER_SCENE)
    return min(data.synthetic_scenes, wanted if recipe.policy.kind == "fast" else FEWEST)


def real_scenes(data: Path, pixel_m: float) -> tuple[list[Scene], list[Scene]]:
    if any(data.glob("train/*.npz")):
        train, val = (
            [Scene.load(file).at(pixel_m) for file in sorted(data.glob(f"{split}/*.npz"))]
            for split in ("train", "val")
        )
    else:
        # Imported here, so that packed scenes train on a machine with no GDAL.
        from sidewalkmapper.datasets.layouts import open_splits

        splits = open_splits(data, ("train", "val", ""))
        train, val = (
            [scene for site in sites for scene in site.scenes(pixel_m)]
            for sites in (splits["train"] + splits[""], splits["val"])
        )
    if train and not val:
        train, val = _hold_back(train)
    for scenes, purpose in ((train, "train"), (val, "validate")):
        if not any(scene.paths.length_m for scene in scenes):
            raise SidewalkMapperError(
                f"{data} has no labelled paths to {purpose} on. "
                "Put sites with lines in their truth.gpkg in its train and val folders."
            )
    return train, val


def pack_scenes(data: Path, out: Path, pixel_m: float = DEFAULT_PIXEL_M) -> None:
    """Save a dataset as plain arrays, which `train --data` reads with NumPy alone."""
    for split, scenes in zip(("train", "val"), real_scenes(data, pixel_m), strict=True):
        (out / split).mkdir(parents=True)
        for index, scene in enumerate(scenes):
            scene.save(out / split / f"{index:05}.npz")


def _hold_back(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Every fifth scene or, of only a few, a strip of each. No ground is on both sides."""
    every = round(1 / HELD_BACK_SHARE)
    if len(scenes) >= 2 * every:
        return [scene for at, scene in enumerate(scenes) if at % every], scenes[::every]
    train, val = [], []
    for scene in scenes:
        height, width = scene.valid.shape
        cut = int(width * (1 - HELD_BACK_SHARE)) // 4 * 4
        train.append(scene.part(0, 0, height, cut))
        val.append(scene.part(0, cut, height, width - cut))
    return [scene for scene in train if scene.valid[::8, ::8].any()], val


def _synthetic(first_seed: int, count: int, pixel_m: float) -> list[Scene]:
    return [synthetic_scene(first_seed + at, SYNTHETIC_SCENE_M, pixel_m) for at in range(count)]
