"""Reads a request's body, whole or not at all, under any WSGI server."""

from collections.abc import Generator
from typing import IO

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wsgi import get_content_length

from nearkin.api.service import service
from nearkin.schema.errors import Code, Problem

PIECE_BYTES = 1 << 20


def body_pieces() -> Generator[bytes]:
    """Yields the body as it arrives. A route may set `request.max_content_length` to lower the limit.

    Werkzeug's `get_data` cuts an oversize chunked body short, and takes an aborted one for whole.
    """
    environ, size = request.environ, 0
    stream, promised = environ["wsgi.input"], get_content_length(environ)
    if promised is None:
        if environ.get("wsgi.input_terminated"):
            while piece := _read(stream, PIECE_BYTES):
                _check_size(size := size + len(piece))
                yield piece
        elif "HTTP_TRANSFER_ENCODING" in environ:
            raise Problem(Code.MALFORMED_REQUEST, "This WSGI server takes no chunked body. Send `Content-Length`.")
        return
    _check_size(promised)
    while size < promised:
        if not (piece := _read(stream, min(promised - size, PIECE_BYTES))):
            raise _broken_off()
        size += len(piece)
        yield piece


def _read(stream: IO[bytes], most: int) -> bytes:
    try:
        return stream.read(most)
    except MemoryError:
        raise
    except Exception as error:  # each server has classes of its own for this
        raise _broken_off() from error


def _check_size(size: int) -> None:
    if size > (request.max_content_length or size):
        raise RequestEntityTooLarge
    if size > (limit := service().settings.max_body_bytes):
        raise Problem(
            Code.TOO_LARGE,
            f"The body passes the limit of {limit:,} bytes (NEARKIN_MAX_BODY_BYTES). Send it as gzip, or add "
            "the documents to a collection in several requests.",
        )


def _broken_off() -> Problem:
    return Problem(Code.INCOMPLETE_BODY, "The upload broke off before its end. Nothing was stored. Send it again.")
