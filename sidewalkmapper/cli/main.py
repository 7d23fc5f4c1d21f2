"""The program's entry, and the one place where errors become messages."""

import typer

from sidewalkmapper.cli import train
from sidewalkmapper.errors import SidewalkMapperError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("train")(train.command)


@app.callback()
def root() -> None:
    """Map routable sidewalks, crossings and footpaths from aerial imagery."""


def main() -> None:
    try:
        app()
    except SidewalkMapperError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
