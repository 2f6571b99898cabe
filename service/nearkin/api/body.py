"""Reads a request's body, whole or not at all."""

import io
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

from flask import Response, request
from gunicorn.http.errors import ParseException

from nearkin.api.service import service
from nearkin.schema.errors import Code, Problem

SILENCE_SECONDS = 60
DISCARD_SECONDS = 10


def read_body() -> bytes:
    body = io.BytesIO()
    body.writelines(body_pieces())
    return body.getvalue()


def body_pieces() -> Generator[bytes]:
    """Werkzeug's `get_data` cuts an oversize chunked body short, and takes an aborted one for whole."""
    limit, promised, size = service().settings.max_body_bytes, request.content_length or 0, 0
    with suppress(OSError, ParseException):
        for piece in _pieces(request.environ, SILENCE_SECONDS) if promised <= limit else ():
            if (size := size + len(piece)) > limit:
                break
            yield piece
        if max(promised, size) > limit:
            raise Problem(
                Code.TOO_LARGE,
                f"The body passes the limit of {limit:,} bytes (NEARKIN_MAX_BODY_BYTES). Send it as gzip, or add "
                "the documents to a collection in several requests.",
            )
        if size >= promised:
            return
    raise Problem(Code.INCOMPLETE_BODY, "The upload broke off before its end. Nothing was stored. Send it again.")


def discard_body_after(response: Response) -> None:
    """Most clients read no answer until they have sent everything. Hanging up would hide the refusal from them."""
    environ = request.environ

    def discard() -> None:
        deadline = time.monotonic() + DISCARD_SECONDS
        with suppress(OSError, ParseException):
            for _ in _pieces(environ, 1):
                if time.monotonic() > deadline:
                    break

    response.call_on_close(discard)


def _pieces(environ: dict[str, Any], silence_seconds: float) -> Iterator[bytes]:
    connection = environ["gunicorn.socket"]
    connection.settimeout(silence_seconds)  # or a stalled sender would hold its thread for ever
    try:
        while piece := environ["wsgi.input"].read(1 << 20):
            yield piece
    finally:
        connection.settimeout(None)
