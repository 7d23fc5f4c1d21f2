"""Chooses where, and in what precision, a policy runs."""

import logging
import os

import torch

from sidewalkmapper.errors import SidewalkMapperError

# What torch raises for a device that is absent, too old, too new or full.
DEVICE_ERRORS = (RuntimeError, AssertionError, ImportError)
# `auto` passes over a GPU that has less free memory than a run takes on the CPU.
ROOM_BYTES = 2 * 10**9


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the first GPU that really computes, or else the CPU."""
    if name != "auto":
        try:
            return _tried(name)
        except DEVICE_ERRORS as error:
            raise SidewalkMapperError(
                f"The device {name!r} cannot be used here ({_gist(error)}). "
                "Use --device auto, cpu, cuda, cuda:N or mps."
            ) from None
    for kind, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if backend.is_available():
            try:
                return _tried(kind, ROOM_BYTES)
            except DEVICE_ERRORS as error:
                logging.getLogger(__name__).warning("Not using %s (%s).", kind, _gist(error))
    return torch.device("cpu")


def _tried(name: str, room_bytes: int = 0) -> torch.device:
    """Torch calls a card available even when it has no kernels for it, so run some."""
    torch.empty(room_bytes, dtype=torch.uint8, device=name)
    ones = torch.ones(1, 8, 8, 8, device=name)
    (torch.conv2d(ones, ones[:, :, :3, :3]).relu() @ ones[0, 0, :6]).cpu()
    return ones.device


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:120]


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware does it natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("AVX2", "SSE"))
        native = device.type == "cpu" and bool(features.get("avx512_bf16")) and not capped
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
