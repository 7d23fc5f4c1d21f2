"""Every value that training uses, the presets, and the TOML file that changes them."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import Field

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.settings import Settings
from sidewalkmapper.tracing.rollout_settings import PAPER_ROLLOUT, RolloutSettings

Stage = Literal["pre", "global", "local"]


class Schedule(Settings):
    """`steps` is updates in an epoch, where 0 is one pass over the data; `scenes` is per update."""

    epochs: int = Field(ge=0)
    steps: int = Field(ge=0)
    scenes: int = Field(ge=1)
    scene_m: float = Field(default=64.0, ge=16, le=512)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    gradient_clip: float = Field(default=1.0, gt=0)
    decay: bool = True
    optimiser: Literal["adamw", "muon"] = "adamw"


class MapsSettings(Schedule):
    average_with_epoch: int = Field(default=0, ge=0)
    average_with_start: bool = False
    teacher: str = ""
    backbone_share: float = Field(default=0.15, ge=0, le=1)


class ImitationSettings(Schedule):
    states: int = Field(default=256, ge=1)
    noise_m: float = Field(default=0.0, ge=0, le=5)
    drift_m: float = Field(default=0.4, ge=0, le=2)
    own_share: float = Field(default=0.5, ge=0, le=1)
    soft_targets: bool = True
    chord_share: float = Field(default=0.85, ge=0.2, le=1)
    blunder_share: float = Field(default=0.0, ge=0, lt=1)
    learns_norms: bool = False
    branch_stress: float = Field(default=1.0, ge=1)


class GrpoSettings(Schedule):
    group: int = Field(default=8, ge=2)
    buffer_m: float = Field(default=1.0, gt=0, le=4)
    std_floor: float = Field(default=1e-3, gt=0)
    advantage_clip: float = Field(default=5.0, gt=0)
    shaping: float = Field(default=0.5, ge=0)
    shaping_clip: float = Field(default=3.0, gt=0)
    kl: float = Field(default=0.02, ge=0)
    empty_m2: float = Field(default=0.0, ge=0)
    link_reward: float = Field(default=0.0, ge=0)
    stop_breaks_even: bool = True
    temperature: float = Field(default=0.6, gt=0, le=1)
    from_truth: bool = True


class DataSettings(Settings):
    augment: bool = True
    doubt: float = Field(default=2.5, ge=0)
    synthetic_scenes: int = Field(default=250, ge=0)
    synthetic_share: float = Field(default=0.14, ge=0, lt=1)
    true_seeds: bool = False
    seeded_val_scenes: int = Field(default=64, ge=1)


class Recipe(Settings):
    seed: int = Field(default=0, ge=0)
    pretrained: bool = True
    stages: tuple[Stage, ...] = Field(default=("pre", "local"), min_length=1)
    policy: PolicyConfig = PolicyConfig(
        backbone="convnext_tiny.fb_in22k_ft_in1k",
        partner="convnext_atto.d2_in1k",
        pixel_m=0.3125,
        activation="hardswish",
        decoder=(64, 96, 128, 128),
        sees_roads=True,
        takes_roads=True,
        measures=True,
    )
    rollout: RolloutSettings = RolloutSettings()
    data: DataSettings = DataSettings()
    maps: MapsSettings = MapsSettings(
        epochs=7,
        steps=620,
        scenes=16,
        scene_m=80,
        learning_rate=2e-3,
        weight_decay=0.05,
        optimiser="muon",
    )
    pre: ImitationSettings = ImitationSettings(
        epochs=1, steps=1000, scenes=6, learning_rate=3e-3, optimiser="muon"
    )
    grpo: GrpoSettings = GrpoSettings(epochs=1, steps=250, scenes=4, scene_m=80, learning_rate=4e-4)


_AS_PUBLISHED = {"steps": 0, "scene_m": 100, "decay": False, "optimiser": "adamw"}
PRESETS = {
    "default": Recipe(),
    "fast": Recipe().changed({
        "policy": {"backbone": "convnext_atto.d2_in1k", "partner": "", "decoder": (32, 64, 96, 96)},
        "maps": {"epochs": 3, "steps": 800, "backbone_share": 0.3, "teacher": "default"},
    }),
    "adapt": Recipe().changed({
        "stages": ["pre"],
        "data": {"synthetic_scenes": 48, "synthetic_share": 0.25},
        "maps": {
            "epochs": 1, "steps": 300, "scenes": 8, "learning_rate": 8e-4,
            "average_with_start": True,
        },
        "pre": {"epochs": 1, "steps": 100, "learning_rate": 3e-4},
    }),
    "paper": Recipe(rollout=PAPER_ROLLOUT, policy=PolicyConfig()).changed({
        "policy": {"kind": "crop", "backbone": "resnet18.a1_in1k", "reach_m": 20},
        "data": {"augment": False, "synthetic_scenes": 0, "true_seeds": True},
        "pre": _AS_PUBLISHED | {
            "epochs": 50, "scenes": 1, "states": 16, "learning_rate": 1e-4,
            "noise_m": 2, "drift_m": 0, "own_share": 0, "soft_targets": False,
        },
        "grpo": _AS_PUBLISHED | {
            "epochs": 15, "scenes": 8, "group": 4, "learning_rate": 3e-5, "shaping": 0.1,
            "kl": 0.05, "temperature": 1, "stop_breaks_even": False, "from_truth": False,
        },
    }),
}  # fmt: skip
PRESETS["paper-cpu"] = PRESETS["paper"].changed({
    "policy": {"pixel_m": 0.3125, "crop_m": 22, "crop_px": 64, "sees_paths": True},
    "data": {
        "augment": True, "synthetic_scenes": 24, "synthetic_share": 0.1, "seeded_val_scenes": 32,
    },
    "pre": {
        "epochs": 4, "steps": 800, "scenes": 20, "scene_m": 64, "states": 256, "decay": True,
        "optimiser": "muon", "learning_rate": 1e-2, "learns_norms": True, "soft_targets": True,
        "chord_share": 0.3, "noise_m": 0.5, "drift_m": 1, "blunder_share": 0.08, "branch_stress": 3,
    },
    "grpo": {
        "epochs": 1, "steps": 40, "scenes": 3, "scene_m": 64, "decay": True, "learning_rate": 2e-4,
        "temperature": 0.6, "stop_breaks_even": True, "shaping": 0.5, "from_truth": True,
    },
})  # fmt: skip


def preset(name: str) -> Recipe:
    if name not in PRESETS:
        raise SidewalkMapperError(f"There is no preset {name!r}. Use {' or '.join(PRESETS)}.")
    return PRESETS[name]


def with_config(recipe: Recipe, path: Path) -> Recipe:
    try:
        return recipe.changed(tomllib.loads(path.read_text("utf-8-sig")), str(path))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SidewalkMapperError(f"{path} is not TOML in UTF-8: {error}. Correct it.") from None
    except OSError as error:
        raise SidewalkMapperError(
            f"Cannot read {path}: {error.strerror}. Check the path."
        ) from None
