"""What the rollout, the teacher and GRPO know of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sidewalkmapper.arrays import Bools, Floats, Ints, Pixels
from sidewalkmapper.policy.actions import ActionSpace
from sidewalkmapper.policy.config import PolicyConfig


class States(NamedTuple):
    """A batch of walkers: the image that each is on, its place, and the canvas at its probes."""

    image: Ints
    xy: Floats
    traced_m: Floats

    def take(self, rows: Ints | slice) -> "States":
        return States(self.image[rows], self.xy[rows], self.traced_m[rows])

    @classmethod
    def join(cls, batches: Sequence["States"]) -> "States":
        return cls(*(np.concatenate(column) for column in zip(*batches, strict=True)))


class Policy(nn.Module, ABC):
    """`see` looks at images once; `act` then decides for any number of walkers on them."""

    probes_m: Floats
    """Where, relative to a walker, the policy reads the canvas."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        self.actions = ActionSpace(config.directions, config.distances, config.reach_m)

    @abstractmethod
    def see(self, rgb: Pixels, valid: Bools) -> Any:
        """A view of a batch of images. It never carries a gradient."""

    @abstractmethod
    def act(self, view: Any, states: States) -> Tensor:
        """Logits of every action, for each state."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: Any) -> Tensor:
        """An array on this policy's device. Floats become single, as Apple's GPUs need."""
        kind = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=kind, device=self.device)
