"""Settings for the whole process, which a command may choose and a library may not."""

import atexit
import ctypes
import gc
import os
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


def tune_process() -> None:
    # Torch then asks for huge pages, which spares the encoder most of its page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Each full collection walks the million objects that importing torch makes, and so do
    # those at exit, unless the objects are frozen.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    # Left to itself, glibc keeps freed tensors in each thread's heap: a fifth of the peak memory.
    _tune_malloc(M_MMAP_THRESHOLD, 8)


def keep_freed_memory() -> None:
    """Each step of training makes the same tensors again, and fresh pages cost a third of it."""
    for setting, megabytes in ((M_MMAP_THRESHOLD, 32), (M_TRIM_THRESHOLD, 2000), (M_TOP_PAD, 256)):
        _tune_malloc(setting, megabytes)


def _tune_malloc(setting: int, megabytes: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)
