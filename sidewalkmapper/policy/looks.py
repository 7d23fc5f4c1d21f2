"""Sees an image in other orientations, and pools what was seen. Each look errs in other places."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sidewalkmapper.policy.encoder import HEADINGS, Encoder

# Whether the axes are swapped, and which are then flipped. Any first few differ as much as can be.
ORIENTATIONS = (
    (False, ()), (True, (-1, -2)), (True, (-1,)), (False, (-1,)),
    (False, (-1, -2)), (True, ()), (True, (-2,)), (False, (-2,)),
)  # fmt: skip


class Chances(NamedTuple):
    """The encoder's maps from 0 to 1, but for `measures`, which are as in its logits."""

    heat: Tensor
    heading: Tensor
    kind: Tensor
    measures: Tensor | None = None


def look_at(encoder: Encoder, image: Tensor, look: int) -> Chances:
    """Upright maps from one orientation."""
    swapped, flips = ORIENTATIONS[look % len(ORIENTATIONS)]

    def upright(cells: Tensor) -> Tensor:
        cells = cells.flip(flips) if flips else cells
        return cells.mT if swapped else cells

    turned = image.mT if swapped else image
    turned = turned.flip(flips) if flips else turned
    seen = encoder(turned.contiguous(memory_format=torch.channels_last))
    # Swapping the axes mirrors a heading about 45 degrees, and one flip mirrors it about 0.
    bins = HEADINGS // 2 - torch.arange(HEADINGS) if swapped else torch.arange(HEADINGS)
    bins = (-bins if len(flips) == 1 else bins) % HEADINGS
    return Chances(
        upright(seen.heat).sigmoid().contiguous(),
        upright(seen.heading)[:, bins.to(image.device, non_blocking=True)].sigmoid(),
        upright(seen.kind).softmax(dim=1),
        None if seen.measures is None else upright(seen.measures),
    )


def pool_looks(seen: Sequence[Any]) -> Any:
    """Means, but for the heat the root mean square, so that a path which only some show stays."""
    if len(seen) == 1:
        return seen[0]
    heats, *others = (maps for maps in zip(*seen, strict=True) if maps[0] is not None)
    heat = torch.stack(heats).square().mean(dim=0).sqrt()
    return type(seen[0])(heat, *(sum(maps) / len(seen) for maps in others))
