"""Trains with a region left out, scores it there, and then adapts the model to that region.

python -m tests.benchmarks.left_out OUT

Massachusetts is left out, and so is a fifth of the pathless chips.
"""

import os
import sys
import time
from pathlib import Path

from sidewalkmapper import dataset, evaluate, train
from sidewalkmapper.datasets.layouts import open_splits
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.policy.checkpoint import load_checkpoint
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import Tracer
from tests.benchmarks.quality import SHOWN, row, table

SITES = Path(os.environ.get("SIDEWALKMAPPER_DATA", "")) / "sites"
LEFT_OUT = ("boston", "cambridge")
ADAPTED_ON = ("cambridge-harvard-north", "boston-common-2021")
SCORED = ("test/boston-public-garden", "train/boston-common-2021", "val/cambridge-harvard-south")
SHORT = """
stages = ["pre"]
maps = {epochs = 4, steps = 600, scenes = 12, average_with_epoch = 0}
pre.epochs = 1
"""
PATHLESS = {
    "fields, shore, scrub and forest": (0, 5),
    "motorways and car parks": (5, 8),
    "rivers and runways": (8, 11),
    "lone houses and works": (11, 14),
}
CHIP_PX = 368


def pack_without_region(out):
    """Gives the pathless strip that it held back."""
    for split, sites in open_splits(SITES, ["train", "val"]).items():
        (out / split).mkdir(parents=True, exist_ok=True)
        for site in sites:
            for at, scene in enumerate([] if site.name.startswith(LEFT_OUT) else scenes_of(site)):
                if not scene.paths.length_m:
                    height, width = scene.valid.shape
                    cut = width - 3 * CHIP_PX
                    scene, strip = scene.part(0, 0, height, cut), scene.part(0, cut, height, width)
                scene.save(out / split / f"{site.name}-{at}.npz")
    return strip


def scenes_of(site):
    whole = [site.scene_on(Grid.over(site.crs, site.area.bounds, 0.25, 4))]
    return site.scenes(0.25) if site.paths.length_m else whole


def scores(model, title):
    for site in SCORED:
        if Path(site).name not in title:
            found = evaluate(SITES / site, model=model)["overall"]
            row(Path(site).name, title, *(found[name] for name in SHOWN))


def adapt(model, name, out):
    began, site = time.monotonic(), SITES / "train" / name
    dataset(site / "image.tif", out / name, lines=site / "truth.gpkg", keep_all=True)
    adapted = train(out / name, out / f"adapted-{name}", start_from=model)
    minutes = (time.monotonic() - began) / 60
    scores(adapted.model, f"Adapted on {name}")
    f1 = adapted.before["f1"], adapted.after["f1"]
    row(f"{name}, held back", f"F1 {f1[0]:.3f}, then {f1[1]:.3f}, in {minutes:.1f} minutes")


def main():
    out = Path(sys.argv[1])
    strip = pack_without_region(out / "packed")
    (out / "short.toml").write_text(SHORT)
    model = out / "left-out/best.safetensors"
    if not model.exists():
        train(out / "packed", model.parent, config=out / "short.toml", resume=True)
    policy = load_checkpoint(model).policy
    table("Unseen pathless chips", "km of path a km²")
    for name, (first, last) in PATHLESS.items():
        part = strip.part(first * CHIP_PX, 0, (last - first) * CHIP_PX, 3 * CHIP_PX)
        traced = Tracer(policy, policy, RolloutSettings()).trace(part.rgb, part.valid)
        row(name, traced.length_m / 1000 / (part.valid.sum() * 0.25**2 / 1e6))
    table("Site", "Model", "IoU", "TravSim", "Precision", "F1", "Routes")
    scores(model, "Left out")
    for name in ADAPTED_ON:
        adapt(model, name, out)


if __name__ == "__main__":
    main()
