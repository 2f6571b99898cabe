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
        return in_options(error.detail)
    if isinstance(error, CannotRun):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job. Make it smaller, or run it on a service with --url."
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error.strerror or error}: {error.filename}" if error.filename else str(error.strerror or error)
    return None


def in_options(detail: str) -> str:
    """The service names `text_fields` and `encoding=X`, where a command takes `--text-fields` and `--encoding X`."""
    from nearkin.schema.job_types import JOB_TYPES
    from nearkin.schema.options import options_of

    options = [option for job in JOB_TYPES.values() for option in options_of(job)]
    names = {"sheet", "encoding", "against_sheet", "against_encoding", "fields", "breakdown"}
    names |= {option.name for option in options}
    switches = {option.name for option in options if option.is_switch}

    def option(found: re.Match[str]) -> str:
        name, value = found[1], found[2] or found[3]
        if name not in names:
            return found[0]
        flag = name.replace("_", "-")
        if name in switches and value in ("true", "false"):
            return f"`--{'no-' * (value == 'false')}{flag}`"
        return f"`--{flag} {shlex.quote(value)}`" if value else f"`--{flag}`"

    return re.sub(r"`(\w+)(?:=([^`]*)|: (\w+))?`", option, detail)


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
