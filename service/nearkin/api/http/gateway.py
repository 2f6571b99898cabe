"""Answers the requests of one connection with a WSGI app (PEP 3333)."""

import io
import logging
import socket
import sys
import time
from collections.abc import Callable
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from wsgiref.types import WSGIApplication

import msgspec

from nearkin.api.http.connections import Connection
from nearkin.api.http.parsing import Request, RequestParser
from nearkin.schema.errors import Problem

HEAD_SECONDS = 75.0
"""The time in which the next request's head must be whole. Clients and proxies close an idle connection sooner."""
DISCARD_SECONDS = 10.0
_HEAD_READ_BYTES, _BODY_READ_BYTES = 64 << 10, 1 << 20

log = logging.getLogger(__name__)


def serve_connection(app: WSGIApplication, connection: Connection) -> None:
    parser, shared = RequestParser(), _shared_environ(connection.socket)
    while request := _next_request(connection, parser):
        body = Body(connection, parser, request)
        Answer(connection, request).give(app, {**shared, **request.environ, "wsgi.input": body})
        if not request.keeps_alive or not body.discard():
            connection.hang_up(DISCARD_SECONDS)
            return


def _shared_environ(client: socket.socket) -> dict[str, Any]:
    host, port, *_ = client.getsockname()
    return {
        "SCRIPT_NAME": "",
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
        "wsgi.input_terminated": True,
    }


def _next_request(connection: Connection, parser: RequestParser) -> Request | None:
    connection.is_idle, since = True, time.monotonic()
    while not parser.requests:
        if parser.problem:
            _refuse(connection, parser.problem)
            return None
        if connection.is_last_request or not (data := connection.receive(_HEAD_READ_BYTES, since, HEAD_SECONDS)):
            return None
        parser.feed(data)
    connection.is_idle = False
    return parser.requests.popleft()


def _refuse(connection: Connection, problem: Problem) -> None:
    """Answers a request that the app cannot be shown."""
    log.info("A request was refused", extra={"status": problem.code.status, "reason": problem.detail})
    content = msgspec.json.encode(problem.body())
    headers = [("Content-Type", "application/problem+json"), ("Content-Length", str(len(content)))]
    status = f"{problem.code.status} {HTTPStatus(problem.code.status).phrase}"
    connection.send(_head(status, [*headers, ("Connection", "close")]) + content)
    connection.hang_up(DISCARD_SECONDS)


class Body(io.BufferedIOBase):
    """Is `wsgi.input`. It reads from the client only as the app asks, and raises if the body breaks off."""

    def __init__(self, connection: Connection, parser: RequestParser, request: Request) -> None:
        self._connection, self._parser, self._request = connection, parser, request

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        request, size = self._request, sys.maxsize if size is None or size < 0 else size
        while len(request.unread) < size and not request.is_whole:
            if request.awaits_continue:
                request.awaits_continue = False
                self._connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            if not self._receive():
                request.keeps_alive = False
                raise ConnectionAbortedError("The body broke off.")
        piece = bytes(memoryview(request.unread)[:size])
        del request.unread[:size]
        return piece

    def discard(self) -> bool:
        """Returns whether the body ended in time. Most clients read no answer until they have sent everything."""
        since = time.monotonic()
        while not self._request.is_whole and self._receive(since, DISCARD_SECONDS):
            self._request.unread.clear()
        return self._request.is_whole

    def _receive(self, since: float | None = None, seconds: float | None = None) -> bool:
        if self._parser.problem or not (data := self._connection.receive(_BODY_READ_BYTES, since, seconds)):
            return False
        self._parser.feed(data)
        return True


class Answer:
    """Frames what the app gives. An answer that fails midway lacks its end, so no client takes it for whole."""

    def __init__(self, connection: Connection, request: Request) -> None:
        self._connection, self._request = connection, request
        self._unsent_head, self._is_chunked = b"", False

    def give(self, app: WSGIApplication, environ: dict[str, Any]) -> None:
        pieces = app(environ, self._start)
        try:
            for piece in pieces:
                self._write(piece)
            self._connection.send(self._unsent_head + b"0\r\n\r\n" * self._is_chunked)
        finally:
            if hasattr(pieces, "close"):
                pieces.close()

    def _start(self, status: str, headers: list[tuple[str, str]], exc_info: object = None) -> Callable[[bytes], None]:
        request, environ = self._request, self._request.environ
        has_body = environ["REQUEST_METHOD"] != "HEAD" and not status.startswith(("204", "304"))
        if has_body and "content-length" not in [name.lower() for name, _ in headers]:
            self._is_chunked = environ["SERVER_PROTOCOL"] == "HTTP/1.1"
            request.keeps_alive &= self._is_chunked  # HTTP/1.0 marks the end by closing
        if self._connection.is_last_request or (request.awaits_continue and not request.is_whole):
            request.keeps_alive = False
        framing = [("Transfer-Encoding", "chunked")] * self._is_chunked
        framing.append(("Connection", "keep-alive" if request.keeps_alive else "close"))
        self._unsent_head = _head(status, headers + framing)
        return self._write

    def _write(self, piece: bytes) -> None:
        if not (size := len(piece)):  # as a chunk, it would end the answer
            return
        before, after = (b"%x\r\n" % size, b"\r\n") if self._is_chunked else (b"", b"")
        parts, self._unsent_head = (self._unsent_head + before, piece, after), b""
        # A small answer leaves in one packet, and a large piece is not copied.
        for part in [b"".join(parts)] if size < _HEAD_READ_BYTES else parts:
            self._connection.send(part)


def _head(status: str, headers: list[tuple[str, str]]) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
    return f"HTTP/1.1 {status}\r\nDate: {_date(int(time.time()))}\r\n{lines}\r\n".encode("latin-1")


@lru_cache(1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
