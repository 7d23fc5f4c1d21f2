"""The program's entry, and the one place where errors become messages."""

import re
import sys
from typing import Annotated

import typer

from sidewalkmapper.cli import (
    cache,
    dataset,
    demo,
    download,
    evaluate,
    export,
    infer,
    qgis_plugin,
    sources,
    train,
    view,
)
from sidewalkmapper.cli.tuning import tune_process
from sidewalkmapper.errors import SidewalkMapperError

BOX_OPTIONS = ("--bbox", "--image-bounds")
BOX_WORD = re.compile(r"(?!--$)[-+\d.,;()\[\] ]+|\[\w+:\w+\]")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("infer")(infer.command)
app.command("demo")(demo.command)
app.command("view")(view.command)
app.command("export")(export.command)
app.command("qgis-plugin")(qgis_plugin.command)
app.command("dataset")(dataset.command)
app.command("eval")(evaluate.command)
app.command("train")(train.command)
app.command("sources")(sources.command)
app.command("download")(download.command)
app.command("cache")(cache.command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("sidewalkmapper"))
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Map routable sidewalks, crossings and footpaths from aerial imagery."""


def join_boxes(words: list[str]) -> list[str]:
    """Make a box typed as bare numbers one word. Negative ones would be taken for options."""
    joined: list[str] = []
    for word in words:
        is_in_box = bool(joined) and joined[-1].partition("=")[0] in BOX_OPTIONS
        if is_in_box and BOX_WORD.fullmatch(word):
            joined[-1] += f" {word}" if "=" in joined[-1] else f"={word}"
        else:
            joined.append(word)
    return joined


def main() -> None:
    tune_process()
    try:
        app(join_boxes(sys.argv[1:]), prog_name="sidewalkmapper")
    except SidewalkMapperError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        sys.exit(
            f"Error: {error.strerror or error}{where}. Put that right, and run the command again."
        )
