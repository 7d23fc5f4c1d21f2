"""Finds the colours in a raster's bands, and brings them to 8 bits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from sidewalkmapper.arrays import Floats
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.imagery.base import Patch

COLOURS = ("red", "green", "blue")
SAMPLE_PX = 64
THINNED_SIDES_PX = (1024, 4096)
NOMINAL_WHITES = (1, 255, 1023, 2047, 4095, 16383, 65535)
# Black specks this small are shadow that happens to equal the nodata value.
SPECK_PX = 9
EMPTY_STEP_PX = 8
# The spread of band 1 less band 2, over that of band 2 less band 3, is 0.6 to 1.6 in real towns,
# and mostly 2 to 4 where band 1 is infrared.
FALSE_COLOUR_SPREAD, FALSE_COLOUR_RED_SHARE = 1.8, 0.02
OWN_MASK = [MaskFlags.per_dataset]


class NotImagery(SidewalkMapperError):
    """Among other rasters, this one is left out. The second argument says why, in brief."""

    def __str__(self) -> str:
        return self.args[0]


@dataclass(frozen=True)
class Bands:
    """`colours` is three band numbers, or one for grey or a palette."""

    colours: tuple[int, ...]
    alpha: int | None

    @classmethod
    def of(cls, dataset: Any, name: str, chosen: Sequence[int] | None = None) -> "Bands":
        tags = [tag.name for tag in dataset.colorinterp]
        titles = [(title or "").lower() for title in dataset.descriptions]
        if chosen:
            if len(chosen) != 3 or not set(chosen) <= set(dataset.indexes):
                raise NotImagery(
                    f"{name} has {dataset.count} band(s). Give --bands three of their numbers, "
                    "for red, green and blue.",
                    "without the bands in --bands",
                )
            colours = tuple(chosen)
        elif labels := next((one for one in (titles, tags) if set(COLOURS) <= set(one)), None):
            colours = tuple(labels.index(colour) + 1 for colour in COLOURS)
        else:
            colours = (1, 2, 3) if dataset.count >= 3 else (1,)
        alpha = tags.index("alpha") + 1 if "alpha" in tags else None
        if alpha in colours or (alpha and _is_a_picture(_sample(dataset, [alpha]))):
            alpha = None
        return cls(colours, alpha)

    def is_grey(self, dataset: Any) -> bool:
        return len(self.colours) == 1 and dataset.colorinterp[0] != ColorInterp.palette

    def sample(self, dataset: Any, may_read_all: bool) -> Floats:
        """Some pixels (pixel, band), with no nodata or collar among them."""

        def imagery_among(planes: np.ndarray) -> Floats:
            pixels = planes.reshape(len(planes), -1).T
            is_imagery = (np.isfinite(pixels) & (pixels != dataset.nodata) & (pixels > 0)).all(1)
            # Only a collar, or a highlight, is the same as its neighbour in every band.
            is_imagery[1:] &= (pixels[1:] != pixels[:-1]).any(axis=1)
            return pixels[is_imagery].astype(np.float32)

        bands = list(self.colours)
        pixels = imagery_among(_sample(dataset, bands))
        for side_px in THINNED_SIDES_PX if may_read_all else ():
            # The squares miss a corridor, so look everywhere.
            if len(pixels) < SAMPLE_PX**2:
                shape = [len(bands), *(min(side, side_px) for side in dataset.shape)]
                pixels = imagery_among(dataset.read(bands, out_shape=shape))
        return pixels

    def is_empty(self, dataset: Any, window: Window, shape: tuple[int, int]) -> bool:
        """One pixel settles it for most windows. The others get a thin sample."""
        if not self.alpha and dataset.nodata is None and dataset.mask_flag_enums[0] != OWN_MASK:
            return False
        middle = Window(
            window.col_off + window.width // 2, window.row_off + window.height // 2, 1, 1
        )
        thin = tuple(math.ceil(side / EMPTY_STEP_PX) for side in shape)
        bands = self.colours if dataset.nodata is not None else self.colours[:1]
        return not any(
            dataset.read(self.alpha, window=where, out_shape=size).any()
            if self.alpha
            else dataset.read_masks(band, window=where, out_shape=size).any()
            for where, size in ((middle, (1, 1)), (window, thin))
            for band in bands
        )

    def read(self, dataset: Any, window: Window, shape: tuple[int, int], white: float) -> Patch:
        """`white` is the value that becomes 255, in a raster of more than 8 bits."""
        is_palette = dataset.colorinterp[0] == ColorInterp.palette
        method = Resampling.nearest if is_palette else Resampling.average
        bands = [*self.colours, *([self.alpha] if self.alpha else [])]
        planes = dataset.read(
            bands, window=window, out_shape=(len(bands), *shape), resampling=method
        )
        valid = planes[-1] > 0 if self.alpha else np.ones(shape, bool)
        planes = planes[: len(self.colours)]
        if dataset.mask_flag_enums[0] == OWN_MASK:
            valid &= dataset.read_masks(1, window=window, out_shape=shape) > 0
        if dataset.nodata is not None:
            present = (planes != dataset.nodata).any(axis=0).view(np.uint8)
            speck = np.ones((SPECK_PX, SPECK_PX), np.uint8)
            valid &= cv2.morphologyEx(present, cv2.MORPH_CLOSE, speck) > 0
        if is_palette:
            colours = dataset.colormap(1)
            rgba = np.array([colours[index] for index in sorted(colours)], np.uint8)[planes[0]]
            return Patch(np.ascontiguousarray(rgba[..., :3]), valid & (rgba[..., 3] > 0))
        if planes.dtype != np.uint8:
            scaled = planes.astype(np.float32)
            valid &= np.isfinite(scaled).all(axis=0)
            planes = np.rint(np.nan_to_num(scaled).clip(0, white) * (255 / white)).astype(np.uint8)
        return Patch(np.asarray(cv2.merge(list(planes) * (3 // len(planes)))), valid)


def white_level(sample: Floats) -> float:
    """The top of the data's bit range, or less where the data leaves most of that range unused."""
    if not sample.size:
        return 255.0
    bright = float(np.percentile(sample, 99.5))
    nominal = next((level for level in NOMINAL_WHITES if bright <= level * 1.1), math.inf)
    return min(nominal, bright * 1.6)


def is_false_colour(sample: Floats) -> bool:
    """Whether infrared stands in for red."""
    red, green, blue = sample.T
    if (red > 1.3 * np.maximum(green, blue)).sum() <= FALSE_COLOUR_RED_SHARE * len(sample):
        return False
    return bool((red - green).std() > FALSE_COLOUR_SPREAD * (green - blue).std())


def _is_a_picture(band: np.ndarray) -> bool:
    """Infrared is often tagged as alpha. True alpha is nearly all clear or opaque."""
    return bool(((band > 0) & (band < band.max())).sum() > 0.5 * (band > 0).sum())


def _sample(dataset: Any, bands: list[int]) -> np.ndarray:
    """Small squares from all over the raster, so that a huge one is not read whole."""
    squares = [
        dataset.read(bands, window=Window(column, row, SAMPLE_PX, SAMPLE_PX)).reshape(
            len(bands), -1
        )
        for row in np.linspace(0, dataset.height, 7, dtype=int)[1:-1].clip(0, dataset.height - 1)
        for column in np.linspace(0, dataset.width, 7, dtype=int)[1:-1].clip(0, dataset.width - 1)
    ]
    return np.concatenate(squares, axis=1)
