"""Chooses where, and in what precision, a policy runs."""

import os

import torch

from sidewalkmapper.errors import SidewalkMapperError


def choose_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, is_present in present.items() if is_present), "cpu")
    try:
        return torch.empty(1, device=name).add(1).to("cpu").to(name).device
    except (RuntimeError, AssertionError, ImportError):
        raise SidewalkMapperError(
            f"There is no device {name!r} here. Use --device auto, cpu, cuda, cuda:N or mps."
        ) from None


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware does it natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("AVX2", "SSE"))
        native = device.type == "cpu" and bool(features.get("avx512_bf16")) and not capped
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
