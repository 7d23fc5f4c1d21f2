"""Models on disk: safetensors, with the configuration in the header. Loading runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.policy.crop import CropPolicy
from sidewalkmapper.policy.fast import FastPolicy
from sidewalkmapper.policy.model_file import FORMAT, HEADER_KEY, ModelFile, damaged

WEIGHTS = "policy."


@dataclass(frozen=True)
class Checkpoint:
    """`notes` and `extras` hold whatever else the writer stored, such as a trainer's state."""

    policy: Policy
    notes: dict[str, Any]
    extras: dict[str, Tensor]


def build_policy(config: PolicyConfig, pretrained: bool = False) -> Policy:
    try:
        policy: Any = (FastPolicy if config.kind == "fast" else CropPolicy)(config, pretrained)
    except (OSError, RuntimeError) as error:
        raise SidewalkMapperError(
            f"Cannot load {config.backbone} ({str(error).splitlines()[0]}). Check its name and the "
            "connection to huggingface.co, or set pretrained = false."
        ) from None
    return policy.to(memory_format=torch.channels_last).eval()


def save_checkpoint(
    path: Path,
    policy: Policy,
    notes: dict[str, Any] | None = None,
    extras: dict[str, Tensor] | None = None,
) -> None:
    tensors = {WEIGHTS + name: value for name, value in policy.state_dict().items()} | (
        extras or {}
    )
    header = {"format": FORMAT, "policy": policy.config.model_dump(), "notes": notes or {}}
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(save(plain, {HEADER_KEY: json.dumps(header)}))


def load_checkpoint(model: str | Path = "default") -> Checkpoint:
    file = ModelFile.find(model)
    policy = build_policy(PolicyConfig().changed(file.policy, str(file.path)))
    tensors = load(file.path.read_bytes())
    names = [name for name in tensors if name.startswith(WEIGHTS)]
    try:
        policy.load_state_dict({name.removeprefix(WEIGHTS): tensors.pop(name) for name in names})
    except RuntimeError:
        raise damaged(file.path) from None
    return Checkpoint(policy, file.notes, tensors)
