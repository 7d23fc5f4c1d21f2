"""How far the encoder's maps are from what it should see."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sidewalkmapper.network.kinds import CROSSING, KINDS
from sidewalkmapper.policy.encoder import HEADINGS, Logits
from sidewalkmapper.policy.looks import Chances
from sidewalkmapper.training.map_lesson import MapLesson

TAUGHT_SHARE = 0.75
CROSSING_STRESS = 1.5


def map_loss(maps: Logits, lesson: MapLesson, taught: Chances | None = None) -> Tensor:
    """Cross-entropy and Dice on the heat, and a loss for each other map.

    With `taught`, the chances of a larger model on the same crops are most of each target.
    """
    valid = lesson.valid.float()
    coarse = valid[:, None, ::2, ::2]
    heat, ridges = lesson.heat.float(), lesson.ridges * coarse
    heading, kind, marked, width = ridges.split([HEADINGS, len(KINDS), 2, 2], dim=1)
    heading, kind = heading.clamp(max=1), kind.clamp(max=1)
    if taught:
        on_path = taught.heat[:, None, ::2, ::2] * coarse
        heat = heat.lerp(taught.heat, TAUGHT_SHARE)
        heading = heading.lerp(taught.heading, TAUGHT_SHARE)
        kind = kind.lerp(taught.kind * on_path, TAUGHT_SHARE)
    # Crossings are a tenth of the length, and most trips need one.
    weight = 1 + CROSSING_STRESS * kind[:, CROSSING].repeat_interleave(2, 1).repeat_interleave(2, 2)
    seen, heat = maps.heat.sigmoid() * valid, heat * valid
    dice = 1 - (2 * (seen * heat).sum() + 20) / (seen.square().sum() + heat.square().sum() + 20)
    loss = (
        4 * cross_entropy(maps.heat, heat, valid * weight)
        + dice
        + 8 * cross_entropy(maps.heading, heading, coarse)
        - 0.25 * (maps.kind.log_softmax(dim=1) * kind).sum() / (kind.sum() + 100)
    )
    if maps.measures is not None:
        loss += _measures_loss(maps.measures, marked, width)
    if maps.road is None:
        return loss
    return loss + cross_entropy(maps.road, lesson.road, lesson.has_roads * valid[:, 3::4, 3::4])


def _measures_loss(measures: Tensor, marked: Tensor, width: Tensor) -> Tensor:
    """Only where the labels say. The error of a width is learnt too, to know when to give none."""
    logit, log_width, log_error = measures.unbind(dim=1)
    weight, (has_width, log_sum) = marked.sum(dim=1), width.unbind(dim=1)
    marks = cross_entropy(logit, marked[:, 0] / (weight + 1e-6), weight, reduction="sum")
    error = (log_width - log_sum / (has_width + 1e-6)).abs()
    widths = error + 0.1 * (error.detach() * (-log_error).exp() + log_error)
    return 0.1 * marks / (weight.sum() + 100) + 0.4 * (widths * has_width).sum() / (
        has_width.sum() + 300
    )
