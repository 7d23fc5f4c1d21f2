"""Settings for the whole process, which a command may choose and a library may not."""

import ctypes
import gc
import os
import platform

M_MMAP_THRESHOLD = -3


def tune_process() -> None:
    # Torch then asks for huge pages, which spares the encoder most of its page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Each full collection walks the million objects that importing torch makes.
    gc.set_threshold(50_000, 20, 100)
    # Left to itself, glibc keeps freed tensors in each thread's heap: a fifth of the peak memory.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 8 * 2**20)
