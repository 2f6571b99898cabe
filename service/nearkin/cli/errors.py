"""An error is one plain line and a non-zero exit."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from nearkin.cli.terminal import say
from nearkin.client.errors import NearkinError
from nearkin.local.errors import CannotRun


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (typer.Exit, typer.TyperException):
        raise
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        say(f"nearkin: {message}")
        raise typer.Exit(1) from None


def _message(error: Exception) -> str | None:
    """None for a fault in Nearkin, which should show its traceback."""
    from nearkin.schema.errors import Problem

    if isinstance(error, Problem | NearkinError):
        return error.detail
    if isinstance(error, CannotRun):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job. Make it smaller, or run it on a service with --url."
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error.strerror or error}: {error.filename}" if error.filename else str(error.strerror or error)
    return None
