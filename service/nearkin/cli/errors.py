"""An error is one plain line and a non-zero exit."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from nearkin.cli.terminal import say
from nearkin.errors import CannotRun
from nearkin.interface.errors import NearkinError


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
        return _in_options(error.detail)
    if isinstance(error, CannotRun):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job. Make it smaller, or run it on a service with --url."
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error.strerror or error}: {error.filename}" if error.filename else str(error.strerror or error)
    return None


def _in_options(detail: str) -> str:
    """The service names `text_fields` and `encoding=X`, where a command takes `--text-fields` and `--encoding X`."""
    from nearkin.schema.job_types import JOB_TYPES

    parameters = {name for job in JOB_TYPES.values() for name in job.model_fields} - {"type"}
    names = {"sheet", "encoding", "fields", "breakdown", *parameters}

    def option(found: re.Match[str]) -> str:
        value = shlex.quote(found[2]) if found[2] else ""
        return f"`--{found[1].replace('_', '-')} {value}".rstrip() + "`" if found[1] in names else found[0]

    return re.sub(r"`(\w+)(?:=([^`]*))?`", option, detail)


@contextmanager
def plain_usage_errors(context: Any) -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        context, message = getattr(error, "ctx", None) or context, error.format_message()
        if message == context.get_help():  # a group that was called with nothing
            raise
        say(f"nearkin: {message}{'.' * (message[-1] not in '.?')} See `{context.command_path} --help`.")
        raise typer.Exit(error.exit_code) from None
