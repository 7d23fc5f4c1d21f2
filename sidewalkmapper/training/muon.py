"""Muon (Jordan et al., 2024): momentum, with each matrix's singular values all brought near 1.

PyTorch's own always multiplies in bfloat16, which is 25 times as slow on a processor that lacks it.
"""

from typing import Any

import torch
from torch import Tensor

from sidewalkmapper.policy.devices import fast_precision

MOMENTUM = 0.95
# The published polynomial, whose repeats lift small singular values fastest.
LINEAR, CUBIC, QUINTIC, REPEATS = 3.4445, -4.775, 2.0315, 5
# The root mean square of an update of AdamW's, so that both take one learning rate.
UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Each group has its `lr` and `weight_decay`."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                trend = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                ahead = matrix.grad.lerp(trend.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                size = group["lr"] * UPDATE_RMS * max(matrix.shape) ** 0.5
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(_evened(ahead), alpha=size)


def _evened(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _evened(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with fast_precision(matrix.device):
        for _ in range(REPEATS):
            square = matrix @ matrix.T
            factor = square.addmm(square, square, beta=CUBIC, alpha=QUINTIC)
            matrix = matrix.addmm(factor, matrix, beta=LINEAR)
    return matrix
