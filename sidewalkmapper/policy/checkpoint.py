"""Models on disk: safetensors, with the configuration in the header. Loading runs no code."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.files import atomic
from sidewalkmapper.policy.base import Policy, PolicyConfig
from sidewalkmapper.policy.crop import CropPolicy
from sidewalkmapper.policy.fast import FastPolicy

FORMAT = 1
HEADER_KEY = "sidewalkmapper"
WEIGHTS = "policy."
PACKAGE = Path(__file__).parents[1]
# A wheel holds the weights inside the package, and a checkout beside it.
MODELS = PACKAGE / "models" if (PACKAGE / "models").is_dir() else PACKAGE.parent / "models"


@dataclass(frozen=True)
class Checkpoint:
    """`notes` and `extras` hold whatever else the writer stored, such as a trainer's state."""

    policy: Policy
    path: Path
    notes: dict
    extras: dict[str, Tensor]

    @property
    def identity(self) -> str:
        return f"{self.path.name} sha256:{hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]}"


def build_policy(config: PolicyConfig, pretrained: bool = False) -> Policy:
    if not timm.is_model(config.backbone):
        raise SidewalkMapperError(
            f"timm has no backbone {config.backbone!r}. Use a name such as resnet18.a1_in1k."
        )
    kind = FastPolicy if config.kind == "fast" else CropPolicy
    return kind(config, pretrained).to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def save_checkpoint(
    path: Path, policy: Policy, notes: dict | None = None, extras: dict[str, Tensor] | None = None
) -> None:
    tensors = {WEIGHTS + name: value for name, value in policy.state_dict().items()} | (
        extras or {}
    )
    header = {"format": FORMAT, "policy": policy.config.model_dump(), "notes": notes or {}}
    with atomic(path) as draft:
        plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
        save_file(plain, draft, {HEADER_KEY: json.dumps(header)})


def load_checkpoint(model: str | Path = "default") -> Checkpoint:
    """Open the shipped model by the name `default`, or any checkpoint by its path."""
    path = MODELS / "default.safetensors" if model == "default" else Path(model)
    if not path.is_file():
        raise SidewalkMapperError(f"No model at {path}. Give a .safetensors file, or 'default'.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["format"] > FORMAT:
            raise SidewalkMapperError(f"{path} is from a newer sidewalkmapper. Upgrade to open it.")
        policy = build_policy(PolicyConfig().changed(header["policy"], str(path)))
        names = [name for name in tensors if name.startswith(WEIGHTS)]
        policy.load_state_dict({name.removeprefix(WEIGHTS): tensors.pop(name) for name in names})
    except (SafetensorError, KeyError, ValueError, RuntimeError):
        raise SidewalkMapperError(
            f"{path} is cut short, damaged or not a sidewalkmapper model. "
            "Copy it again, or give a file that `sidewalkmapper train` wrote."
        ) from None
    return Checkpoint(policy, path, header["notes"], tensors)
