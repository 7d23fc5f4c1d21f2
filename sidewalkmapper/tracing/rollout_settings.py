"""How walkers are run."""

from typing import Literal

from pydantic import Field

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.settings import Settings


class RolloutSettings(Settings):
    looks: int = Field(default=1, ge=1, le=8)
    top_k: int = Field(default=3, ge=1, le=20)
    restarts: int = Field(default=1, ge=1, le=20)
    margin: Literal["mean", "sum"] = "mean"
    expansions: int = Field(default=4, ge=1, le=16)
    stop_above: float = Field(default=0.6, ge=0, le=1)
    ask_again_above: float = Field(default=0.04, ge=0, le=1)
    blend_bins: bool = True
    join_m: float = Field(default=1.5, ge=0, le=4)
    walkers: int = Field(default=256, ge=1)
    max_steps: int = Field(default=0, ge=0)
    seed_heat: float = Field(default=0.5, gt=0, lt=1)


PAPER_ROLLOUT = RolloutSettings(
    top_k=1, ask_again_above=0, margin="sum", blend_bins=False, join_m=0, walkers=1, max_steps=200
)

QUALITIES = {
    "fast": RolloutSettings(),
    "balanced": RolloutSettings(),
    "best": RolloutSettings(looks=4),
}


def at_quality(name: str) -> RolloutSettings:
    if name not in QUALITIES:
        raise SidewalkMapperError(f"There is no quality {name!r}. Use {', '.join(QUALITIES)}.")
    return QUALITIES[name]
