"""What the rollout, the teacher and GRPO know of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sidewalkmapper.arrays import Bools, Floats, Ints, Pixels
from sidewalkmapper.policy.actions import ActionSpace
from sidewalkmapper.settings import Settings


class PolicyConfig(Settings):
    kind: Literal["fast", "crop"] = "fast"
    # A bare timm name. With a prefix such as `hf-hub:`, a checkpoint could choose what is fetched.
    backbone: str = Field(default="convnext_atto.d2_in1k", pattern=r"^[\w.]+$")
    pixel_m: float = Field(default=0.25, ge=0.05, le=1)
    directions: int = Field(default=36, ge=4, le=360, multiple_of=2)
    distances: int = Field(default=10, ge=1, le=100)
    reach_m: float = Field(default=10.0, ge=3, le=40)
    stages: int = Field(default=3, ge=2, le=4)
    crop_m: float = Field(default=50.0, ge=10, le=200)
    crop_px: int = Field(default=256, ge=32, le=1024)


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
