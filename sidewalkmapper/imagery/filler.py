"""Finds the flat black or white that stands in for missing imagery without being declared."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import cv2
import numpy as np

from sidewalkmapper.arrays import Bools
from sidewalkmapper.geo.grid import Grid
from sidewalkmapper.imagery.base import Patch

BLACK, WHITE = 0, 255
# JPEG does not keep a collar exactly flat.
COLLAR_TOLERANCE = 3
# Anything narrower is a car or a marking.
NARROWEST_M = 6.0
# Anything smaller may be a burnt-out roof, or the shadow of a tower.
SMALLEST_GAP_M2 = {WHITE: 4_000, BLACK: 20_000}
# A roof or a shadow has small things in it, such as vents and cars. A gap has none.
LARGEST_DETAIL_M2 = 100
CONTEXT_M = 160.0
FRINGE_PX = 7


def read_without_filler(
    read: Callable[[Grid], Patch], grid: Grid, collars: Collection[int]
) -> Patch:
    """Filler is a wide, featureless gap, or a grey level in `collars` that adjoins nodata."""
    patch = read(grid)
    filler, is_settled = _filler(patch, grid.pixel_m, collars)
    if not is_settled:
        # Every window must judge a patch alike, whichever part of it each sees.
        pad = math.ceil(CONTEXT_M / grid.pixel_m)
        wider = replace(
            grid,
            west=grid.west - pad * grid.pixel_m,
            north=grid.north + pad * grid.pixel_m,
            width_px=grid.width_px + 2 * pad,
            height_px=grid.height_px + 2 * pad,
        )
        filler |= _filler(read(wider), grid.pixel_m, collars)[0][pad:-pad, pad:-pad]
    return Patch(patch.rgb, patch.valid & ~_grown(filler, FRINGE_PX)) if filler.any() else patch


def _filler(patch: Patch, pixel_m: float, collars: Collection[int]) -> tuple[Bools, bool]:
    """Also whether all that is in doubt lies wholly in the patch."""
    filler, is_settled = np.zeros_like(patch.valid), True
    valid, side = patch.valid.view(np.uint8), max(3, round(NARROWEST_M / pixel_m) | 1)
    for grey in {BLACK, WHITE, *collars}:
        tolerance = COLLAR_TOLERANCE if grey in collars else 1
        flat = cv2.inRange(patch.rgb, (grey - tolerance,) * 3, (grey + tolerance,) * 3) & valid
        if not flat.any():
            continue
        # A collar of any width is as wide as the nodata that it adjoins.
        blank = flat | (valid ^ 1) if grey in collars else flat
        wide = cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((side, side), np.uint8)) & flat
        if not wide.any():
            continue
        _, region, stats, _ = cv2.connectedComponentsWithStats(wide)
        smallest_m2 = SMALLEST_GAP_M2[WHITE if grey > 127 else BLACK]
        is_filler = stats[:, cv2.CC_STAT_AREA] * pixel_m**2 >= smallest_m2
        _, rest, stats, _ = cv2.connectedComponentsWithStats(wide ^ 1)
        is_detail = stats[:, cv2.CC_STAT_AREA] * pixel_m**2 <= LARGEST_DETAIL_M2
        is_filler[region[_grown(is_detail[rest] & (rest > 0), 3)]] = False
        if grey in collars:
            is_filler[region[_grown(~patch.valid, 3)]] = True
        rim = np.concatenate([region[0], region[-1], region[:, 0], region[:, -1]])
        is_settled &= bool(is_filler[rim[rim > 0]].all())
        filler |= is_filler[region] & (region > 0)
    return filler, is_settled


def _grown(mask: Bools, side_px: int) -> Bools:
    return cv2.dilate(mask.view(np.uint8), np.ones((side_px, side_px), np.uint8)) > 0
