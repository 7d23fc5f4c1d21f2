"""Imagery as a cloud-optimised GeoTIFF."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.features import geometry_mask
from rasterio.windows import Window

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.geo.windows import PREFETCHED_WINDOWS, plan_windows
from sidewalkmapper.imagery.opening import Ground
from sidewalkmapper.imagery.raster import GDAL_OPTIONS


def write_cog(
    path: Path,
    ground: Ground,
    pixel_m: float,
    progress: Callable[[int, int], None] | None,
    overwrite: bool = False,
) -> float:
    """Lossless, on the tracer's own grid. Returns the share of the area that has no imagery."""
    imagery, grid = ground.imagery, Grid.over(ground.crs, ground.area.bounds, pixel_m)
    windows = plan_windows(ground.area, ground.crs, pixel_m)
    wanted_px = found_px = 0
    with atomic(path, overwrite) as draft, rasterio.Env(**GDAL_OPTIONS):
        # The COG driver only copies, so the pixels go to a plain tiled file first.
        plain = draft.with_name("plain-" + draft.name)
        with rasterio.open(
            plain,
            "w",
            "GTiff",
            grid.width_px,
            grid.height_px,
            4,
            ground.crs,
            grid.transform,
            "uint8",
            tiled=True,
            compress="zstd",
            zstd_level=1,
            photometric="rgb",
            alpha="yes",
            sparse_ok=True,
            bigtiff="yes",
        ) as dataset:
            dataset.update_tags(TIFFTAG_COPYRIGHT=imagery.attribution, SOURCE=imagery.name)
            for done, window in enumerate(windows):
                for ahead in windows[done : done + PREFETCHED_WINDOWS]:
                    imagery.prefetch(ahead.grid)
                part, where = grid.part(window.own.bounds)
                rgb, valid = imagery.read(part)
                inside = geometry_mask([window.area], part.shape, part.transform, invert=True)
                wanted_px, found_px = wanted_px + inside.sum(), found_px + (inside & valid).sum()
                rgba = (
                    np.dstack([rgb, np.full(part.shape, 255, np.uint8)])
                    * (inside & valid)[..., None]
                )
                dataset.write(rgba.transpose(2, 0, 1), window=Window.from_slices(*where))
                if progress:
                    progress(done + 1, len(windows))
        if not found_px:
            raise SidewalkMapperError(
                f"{imagery.name} has no imagery in this area. Give another --source."
            )
        rasterio.shutil.copy(
            plain, draft, driver="COG", compress="deflate", predictor="yes", bigtiff="if_safer"
        )
    return float(1 - found_px / wanted_px)
