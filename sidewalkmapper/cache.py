"""The folder for downloads and unfinished work."""

import os
import shutil
from pathlib import Path

import platformdirs

PARTS = ("tiles", "osm", "datasets", "work")
# The cache may be moved to a folder that has its own `tiles` or `work`, which clearing must spare.
PREFIX = "sidewalkmapper-"


def cache_folder() -> Path:
    return Path(
        os.environ.get("SIDEWALKMAPPER_CACHE") or platformdirs.user_cache_dir("sidewalkmapper")
    )


def cache_sizes() -> dict[str, int]:
    """Bytes in each part."""
    root = cache_folder()
    return {
        part: sum(f.stat().st_size for f in (root / (PREFIX + part)).rglob("*") if f.is_file())
        for part in PARTS
    }


def cache_part(part: str) -> Path:
    folder = cache_folder() / (PREFIX + part)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def clear_cache() -> None:
    for part in PARTS:
        shutil.rmtree(cache_folder() / (PREFIX + part), ignore_errors=True)
