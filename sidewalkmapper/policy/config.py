"""What a policy is built from. A checkpoint stores it beside the weights."""

from typing import Literal

from pydantic import Field

from sidewalkmapper.settings import Settings


class PolicyConfig(Settings):
    kind: Literal["fast", "crop"] = "fast"
    # Bare timm names. With a prefix such as `hf-hub:`, a checkpoint could choose what is fetched.
    backbone: str = Field(default="convnext_atto.d2_in1k", pattern=r"^[\w.]+$")
    partner: str = Field(default="", pattern=r"^[\w.]*$")
    pixel_m: float = Field(default=0.25, ge=0.05, le=1)
    directions: int = Field(default=36, ge=4, le=360, multiple_of=2)
    distances: int = Field(default=10, ge=1, le=100)
    reach_m: float = Field(default=10.0, ge=3, le=40)
    stages: int = Field(default=3, ge=2, le=4)
    activation: Literal["backbone", "hardswish"] = "backbone"
    decoder: tuple[int, int, int, int] = (32, 64, 96, 96)
    sees_roads: bool = False
    takes_roads: bool = False
    measures: bool = False
    sees_paths: bool = False
    crop_m: float = Field(default=50.0, ge=10, le=200)
    crop_px: int = Field(default=256, ge=32, le=1024)
