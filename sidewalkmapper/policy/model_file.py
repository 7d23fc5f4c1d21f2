"""Finds a model and reads its header, without the seconds that importing torch takes."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from sidewalkmapper.errors import SidewalkMapperError

FORMAT = 2
SHIPPED = ("default", "fast")
HEADER_KEY = "sidewalkmapper"
PACKAGE = Path(__file__).parents[1]
# A wheel holds the weights inside the package, and a checkout beside it.
MODELS = PACKAGE / "models" if (PACKAGE / "models").is_dir() else PACKAGE.parent / "models"


@dataclass(frozen=True)
class ModelFile:
    path: Path
    policy: dict[str, Any]
    notes: dict[str, Any]

    @classmethod
    def find(cls, model: str | Path) -> "ModelFile":
        """A shipped model by its name, or any checkpoint by its path."""
        path = MODELS / f"{model}.safetensors" if model in SHIPPED else Path(model)
        if not path.is_file():
            raise SidewalkMapperError(
                f"No model at {path}. Give a .safetensors file, 'default' or 'fast'."
            )
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})[HEADER_KEY])
            if header["format"] > FORMAT:
                raise SidewalkMapperError(
                    f"{path} is from a newer sidewalkmapper. Upgrade to open it."
                )
            return cls(path, header["policy"], header["notes"])
        except (SafetensorError, KeyError, ValueError, TypeError):
            raise damaged(path) from None

    @property
    def pixel_m(self) -> float:
        """Of the imagery that is read. The paper's policy is scouted for by the shipped model."""
        scout = self if self.policy["kind"] == "fast" else ModelFile.find("default")
        return scout.policy["pixel_m"]

    @property
    def identity(self) -> str:
        return f"{self.path.name} sha256:{hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]}"


def shipped_model(quality: str) -> str:
    return "fast" if quality == "fast" else "default"


def damaged(path: Path) -> SidewalkMapperError:
    return SidewalkMapperError(
        f"{path} is cut short, damaged or not a sidewalkmapper model. "
        "Copy it again, or give a file that `sidewalkmapper train` wrote."
    )
