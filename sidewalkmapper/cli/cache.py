"""`sidewalkmapper cache`"""

from typing import Annotated

from typer import Option, echo


def command(
    clear: Annotated[bool, Option("--clear", help="Delete what is cached.")] = False,
) -> None:
    """Show the cache of downloads and unfinished work, or clear it."""
    from sidewalkmapper.cache import cache_folder, cache_sizes, clear_cache

    if clear:
        clear_cache()
    echo(cache_folder())
    for part, size in cache_sizes().items():
        echo(f"{part}: {size / 1e6:.1f} MB")
