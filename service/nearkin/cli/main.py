"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

from typing import Annotated

import typer

from nearkin import __version__
from nearkin.cli import operations

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"nearkin {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the neighbours, duplicates and clusters of documents.

    Settings are NEARKIN_* environment variables.
    """


operations.add_commands(app)
