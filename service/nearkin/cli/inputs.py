"""A command's FILE, as the same body whether it is read in this process or sent."""

import sys
from collections.abc import Callable
from typing import TypeVar

from nearkin.cli.terminal import say
from nearkin.errors import CannotRun
from nearkin.interface.bodies import Body, body_of, media_type_of
from nearkin.interface.errors import NearkinError

Outcome = TypeVar("Outcome")


def with_input(file: str | None, input_format: str | None, use: Callable[[Body], Outcome]) -> Outcome:
    """Standard input that is neither JSON nor a table has a document a line."""
    is_piped = file in (None, "-")
    if is_piped and (sys.stdin is None or (file is None and sys.stdin.isatty())):
        raise CannotRun("Name a FILE, or pipe documents in. --help has more.")
    with body_of(sys.stdin.buffer if file is None or is_piped else file) as body:
        if input_format:
            return use(body._replace(media_type=media_type_of(f"input.{input_format}")))
        if is_piped and not body.size():
            raise CannotRun("Standard input is empty. Name a FILE, or pipe documents in.")
        try:
            return use(body)
        except NearkinError as error:
            if not is_piped or error.code != "unsupported_format":
                raise
        outcome = use(body._replace(media_type="text/plain"))
        say("nearkin: Each line was read as a document. If the input is a table, add --input-format csv.")
        return outcome
