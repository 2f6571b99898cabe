"""Turns the bytes of a connection into requests, with llhttp."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url

from nearkin.schema.errors import Code, Problem

LONGEST_URL = 64 << 10
"""An id has up to 4,096 characters, and each takes up to 12 bytes in a URL."""
MOST_HEADERS = 100
LONGEST_HEADER = 8190
_LONGEST_HEAD = LONGEST_URL + MOST_HEADERS * (LONGEST_HEADER + 4)
_UNPREFIXED = {"HTTP_CONTENT_LENGTH": "CONTENT_LENGTH", "HTTP_CONTENT_TYPE": "CONTENT_TYPE"}


@dataclass(slots=True)
class Request:
    url: bytes = b""
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    environ: dict[str, Any] = field(default_factory=dict)
    """Holds what the head says, as WSGI names it. It is empty until the head is whole."""
    keeps_alive: bool = False
    awaits_continue: bool = False
    """The client sends no body until it is asked to."""
    unread: bytearray = field(default_factory=bytearray)
    """The part of the body that has arrived, and that the app has not taken."""
    is_whole: bool = False


class RequestParser:
    """Queues each request as soon as its head is whole. llhttp calls the methods that begin with `on_`."""

    def __init__(self) -> None:
        self.requests = deque[Request]()
        self.problem: Problem | None = None
        """Says why nothing after those requests can be read."""
        self._llhttp = HttpRequestParser(self)
        self._request = Request()
        self._bytes_without_progress = 0
        self._is_in_first_line = True

    def feed(self, data: bytes) -> None:
        self._bytes_without_progress += len(data)
        if self._is_in_first_line:  # curl sends a query's letters as they were typed, and llhttp takes only ASCII
            line, end, rest = data.partition(b"\n")
            data = data if line.isascii() else quote(line, safe=bytes(range(128))).encode() + end + rest
            self._is_in_first_line = not end
        try:
            self._parse(data)
        except HttpParserError as error:
            cause = error.__context__
            self.problem = cause if isinstance(cause, Problem) else Problem(Code.MALFORMED_REQUEST, f"{error}.")
        if self._bytes_without_progress > _LONGEST_HEAD:  # httptools would gather one endless header
            self.problem = _headers_too_large()
        self._is_in_first_line |= self._request.is_whole

    def _parse(self, data: bytes) -> None:
        """Ignores an `Upgrade` header, which `curl --http2` and Java send with ordinary requests.

        llhttp takes what follows such a head for another protocol, so the request is parsed again without it.
        """
        while True:
            try:
                return self._llhttp.feed_data(data)
            except HttpParserUpgrade as upgrade:
                offer = self.requests.pop()
                line = f"{offer.environ['REQUEST_METHOD']} %b {offer.environ['SERVER_PROTOCOL']}".encode() % offer.url
                headers = [b"%b: %b" % header for header in offer.headers if header[0].lower() != b"upgrade"]
                data = b"\r\n".join([line, *headers, b"", data[upgrade.args[0] :]])
                self._llhttp = HttpRequestParser(self)

    def on_message_begin(self) -> None:
        self._request = Request()

    def on_url(self, part: bytes) -> None:
        self._request.url += part
        if len(self._request.url) >= LONGEST_URL:
            raise Problem(
                Code.URL_TOO_LONG, f"A URL must be under {LONGEST_URL:,} bytes. Send long values in the body."
            )

    def on_header(self, name: bytes, value: bytes) -> None:
        headers = self._request.headers
        headers.append((name, value))
        if len(headers) > MOST_HEADERS or len(name) + len(value) > LONGEST_HEADER:
            raise _headers_too_large()

    def on_headers_complete(self) -> None:
        request, method, version = self._request, self._llhttp.get_method().decode(), self._llhttp.get_http_version()
        if method == "CONNECT" or version not in ("1.0", "1.1"):
            raise Problem(Code.MALFORMED_REQUEST, "Nearkin speaks HTTP/1.1 and HTTP/1.0, and opens no tunnel.")
        request.environ = _environ(method, version, request)
        request.keeps_alive = self._llhttp.should_keep_alive()
        request.awaits_continue = version == "1.1" and request.environ.get("HTTP_EXPECT", "").lower() == "100-continue"
        if (coding := request.environ.get("HTTP_TRANSFER_ENCODING", "chunked")).lower() != "chunked":
            raise Problem(Code.MALFORMED_REQUEST, f"`Transfer-Encoding` may be chunked, and not {coding[:100]}.")
        self.requests.append(request)
        self._bytes_without_progress = 0

    def on_body(self, part: bytes) -> None:
        self._request.unread += part
        self._bytes_without_progress = 0

    def on_message_complete(self) -> None:
        self._request.is_whole = True


def _environ(method: str, version: str, request: Request) -> dict[str, Any]:
    url = request.url
    if not url.startswith(b"/") and url != b"*":  # a proxy may send the whole URL
        parts = parse_url(url)
        url = b"%b?%b" % (parts.path or b"/", parts.query or b"")
    path, _, query = url.partition(b"#")[0].partition(b"?")
    environ = {
        "REQUEST_METHOD": method,
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": query.decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{version}",
    }
    for name, value in request.headers:
        if b"_" not in name:  # `Content_Length` must not pass for `Content-Length`
            key = "HTTP_" + name.decode("latin-1").upper().replace("-", "_")
            key, text = _UNPREFIXED.get(key, key), value.rstrip(b" \t").decode("latin-1")
            environ[key] = f"{environ[key]},{text}" if key in environ else text
    return environ


def _headers_too_large() -> Problem:
    return Problem(
        Code.HEADERS_TOO_LARGE, f"A request may have {MOST_HEADERS} headers, of {LONGEST_HEADER:,} bytes each."
    )
