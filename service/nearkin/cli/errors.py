"""An error is one plain line and a non-zero exit."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from nearkin.local.errors import CannotRun


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except CannotRun as error:
        typer.echo(f"nearkin: {error}", err=True)
        raise typer.Exit(1) from None
