"""The kinds of NumPy array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Bounds = tuple[float, float, float, float]


def mask_of(indices: Ints, count: int) -> Bools:
    mask = np.zeros(count, bool)
    mask[indices] = True
    return mask
