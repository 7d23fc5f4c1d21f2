"""How walkers are run."""

from typing import Literal

from pydantic import Field

from sidewalkmapper.settings import Settings


class RolloutSettings(Settings):
    looks: int = Field(1, ge=1, le=8)
    top_k: int = Field(3, ge=1, le=20)
    restarts: int = Field(1, ge=1, le=20)
    margin: Literal["mean", "sum"] = "mean"
    expansions: int = Field(4, ge=1, le=16)
    stop_above: float = Field(0.6, ge=0, le=1)
    blend_bins: bool = True
    join_m: float = Field(1.5, ge=0, le=4)
    walkers: int = Field(256, ge=1)
    max_steps: int = Field(0, ge=0)
    seed_heat: float = Field(0.4, gt=0, lt=1)


PAPER_ROLLOUT = RolloutSettings(
    top_k=1, margin="sum", blend_bins=False, join_m=0, walkers=1, max_steps=200
)
