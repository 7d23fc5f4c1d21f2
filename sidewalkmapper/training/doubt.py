"""Makes the encoder's maps as unsure as they are in a strange city.

On the scenes that it was trained on, the encoder is nearly always right. A head that learns from
those maps alone stops at the first gap in the heat.
"""

import numpy as np
import torch
from torch.nn.functional import interpolate

from sidewalkmapper.policy.encoder import HEADINGS
from sidewalkmapper.policy.fast import View

GRAIN_CELLS = 7


def with_doubt(view: View, strength: float, rng: np.random.Generator) -> View:
    """Add smooth noise, mostly downwards, to the logits of the heat and the headings."""
    count, rows, columns, _ = view.cells.shape
    coarse = rng.normal(-0.4, 1, (count, 1, rows // GRAIN_CELLS + 2, columns // GRAIN_CELLS + 2))
    noise = torch.as_tensor(coarse * rng.uniform(0, 2 * strength, (count, 1, 1, 1))).to(view.heat)
    fine = interpolate(noise.clamp(max=1.0), view.heat.shape[1:], mode="bilinear")[:, 0]
    cells = view.cells.clone()
    headings = cells[:, 1:-1, 1:-1, :HEADINGS]
    headings[:] = (headings.logit() + fine[:, ::2, ::2, None]).sigmoid()
    return view._replace(heat=(view.heat.logit() + fine).sigmoid(), cells=cells)
