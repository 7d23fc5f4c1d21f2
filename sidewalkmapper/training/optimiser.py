"""AdamW, or Muon for the weight matrices with AdamW for the rest, which can be saved."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from sidewalkmapper.training.muon import Muon
from sidewalkmapper.training.recipe import Schedule

WARM_UP_SHARE = 0.02
# Muon suits hidden layers. An image's bands and a layer of logits are narrower than this.
NARROWEST_MATRIX = 16


class Optimiser:
    def __init__(
        self, trained: Mapping[str, tuple[nn.Parameter, float]], schedule: Schedule
    ) -> None:
        self.schedule = schedule
        self.parameters = [value for value, _ in trained.values()]
        self.matrices: list[tuple[nn.Parameter, Tensor]] = []
        # Weights that are treated alike share a group, which a GPU updates in one go.
        groups: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
        for value, share in trained.values():
            decay = schedule.weight_decay if value.ndim > 1 else 0.0
            if schedule.optimiser == "adamw":
                groups[False, share, decay].append(value)
            elif value.ndim > 1 and min(value.shape[:2]) >= NARROWEST_MATRIX:
                self.matrices.append((value, _as_matrix(value.detach())))
                groups[True, share, decay].append(self.matrices[-1][1])
            else:
                groups[False, share / 3 if share < 1 else share, decay].append(value)
        adamw, muon = (
            [
                {"params": values, "share": share, "weight_decay": decay}
                for (is_muon, share, decay), values in groups.items()
                if is_muon == wanted
            ]
            for wanted in (False, True)
        )
        self.parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(adamw, fused=True)]
        if muon:
            self.parts.append(Muon(muon))

    def step(self, progress: float) -> None:
        """`progress` runs from 0 to 1 over the stage."""
        rate = self.schedule.learning_rate
        if self.schedule.decay:
            rate *= min(progress / WARM_UP_SHARE, 1 - progress)
        nn.utils.clip_grad_norm_(self.parameters, self.schedule.gradient_clip)
        for value, matrix in self.matrices:
            matrix.grad = None if value.grad is None else _as_matrix(value.grad)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = rate * group["share"]
            part.step()
        for value in self.parameters:
            value.grad = None

    def state(self) -> dict[str, Tensor]:
        return {
            f"{index}.{parameter}.{name}": value
            for index, part in enumerate(self.parts)
            for parameter, values in part.state_dict()["state"].items()
            for name, value in values.items()
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        states = [part.state_dict() for part in self.parts]
        for key, value in tensors.items():
            index, parameter, name = key.split(".")
            states[int(index)]["state"].setdefault(int(parameter), {})[name] = value
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
            # A file holds tensors row by row, and the fused update needs its weight's own order.
            for weight, held in part.state.items():
                for name in held.keys() - {"step"}:
                    held[name] = torch.empty_like(weight).copy_(held[name])


def _as_matrix(weight: Tensor) -> Tensor:
    """Muon takes two dimensions. This is a view, so its updates reach the weights."""
    if weight.ndim == 4:
        return weight.permute(0, 2, 3, 1).view(len(weight), -1)
    return weight.view(len(weight), -1)
