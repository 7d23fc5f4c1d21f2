"""`demo`: the whole job on a synthetic neighbourhood, with no data and no network."""

from collections.abc import Callable
from pathlib import Path

from sidewalkmapper.datasets.site_folder import write_image
from sidewalkmapper.datasets.synthetic import synthetic_scene
from sidewalkmapper.files import check_output
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.jobs.infer import infer
from sidewalkmapper.network.summary import InferResult

SEED, SIZE_M = 4, 320.0
# In the open Atlantic, so that no one takes it for a real place.
CRS, WEST, NORTH = "EPSG:32624", 499_900.0, 3_400_100.0
IMAGE, NETWORK, PICTURE = "synthetic.tif", "paths.gpkg", "paths.png"


def demo(
    out: str | Path = "demo",
    *,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> InferResult:
    """Write the synthetic orthophoto, the traced network and a picture of both to a folder."""
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    for name in (IMAGE, NETWORK, PICTURE):
        check_output(out / name, overwrite)
    scene = synthetic_scene(SEED, SIZE_M, plain=True)
    write_image(out / IMAGE, scene.rgb, Grid(CRS, WEST, NORTH, scene.pixel_m, *scene.valid.shape))
    return infer(
        out / IMAGE, out / NETWORK, preview=out / PICTURE, overwrite=overwrite, progress=progress
    )
