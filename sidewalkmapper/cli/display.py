"""Progress goes to standard error, and results to standard output."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING

from typer import echo

if TYPE_CHECKING:
    from sidewalkmapper.network.summary import InferResult

PLAIN_PROGRESS_LINES = 100
PIPED_WIDTH = 200


@contextmanager
def stages_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal, and a plain line for each per cent anywhere else."""
    if not sys.stderr.isatty() or os.environ.get("NO_COLOR"):
        began: dict[str, tuple[float, int]] = {}

        def plain(label: str, done: int, total: int) -> None:
            first_s, first = began.setdefault(label, (time.monotonic(), done))
            if done * PLAIN_PROGRESS_LINES // total > (done - 1) * PLAIN_PROGRESS_LINES // total:
                left_s = (time.monotonic() - first_s) / max(done - first, 1) * (total - done)
                left = f", {timedelta(seconds=round(left_s))} left" if first < done < total else ""
                echo(f"{label}: {done}/{total}{left}", err=True)

        yield plain
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = cache(lambda label, first: bar.add_task(label, completed=first))
        firsts: dict[str, int] = {}
        yield lambda label, done, total: bar.update(
            task(label, firsts.setdefault(label, done)), completed=done, total=total
        )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    with stages_bar() as show:
        yield partial(show, label)


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*titles, box=None, header_style=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    # Names come from users' files, and must not be read as markup. A figure is never cut short.
    Console(markup=False, emoji=False, highlight=False, width=PIPED_WIDTH).print(table)


def print_credits(imagery: str, attribution: str, notes: Iterable[str]) -> None:
    if imagery or attribution:
        echo(
            f"{'Imagery' if imagery else 'Credits'}: "
            f"{', '.join(filter(None, [imagery, attribution]))}"
        )
    for note in notes:
        echo(f"Note: {note}")


def print_summary(result: "InferResult") -> None:
    kinds = ", ".join(f"{km:.2f} km {kind}" for kind, km in result.km.items())
    echo(f"Wrote {result.path}: {result.area_km2:.2f} km² in {result.seconds:.1f} s")
    if result.edges:
        echo(f"Paths: {kinds}")
        echo(
            f"Network: {result.edges} edges and {result.nodes} nodes in {result.components} "
            f"piece(s), the largest with {result.largest_share:.0%} of the length"
        )
    if result.existing_km:
        new_km = sum(result.km.values()) - result.existing_km
        echo(f"New: {new_km:.2f} km, added to {result.existing_km:.2f} km that existed")
    if result.confirmed_km or result.lost_km:
        seen = f"{result.confirmed_km:.2f} km confirmed, {result.lost_km:.2f} km no longer seen"
        echo(f"Of that: {seen}")
    if result.street_km:
        sides = ", ".join(f"{km:.2f} km {sides}" for sides, km in result.street_km.items())
        echo(f"Streets, by sides with a sidewalk: {sides}")
    if result.gap_km:
        echo(f"Gaps: {', '.join(f'{km:.2f} km {kind}' for kind, km in result.gap_km.items())}")
    print_credits(result.imagery, result.attribution, result.notes)
