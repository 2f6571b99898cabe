"""Adds time limits to gunicorn's `gthread` worker, and keeps each connection on one thread. The HTTP is gunicorn's."""

import logging
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import msgspec
from gunicorn.http import errors
from gunicorn.http.message import Request
from gunicorn.workers.gthread import TConn, ThreadWorker

from nearkin.api.client_socket import SLICE_BYTES, ClientSocket, Wait
from nearkin.schema.errors import Code, Problem

LONGEST_URL = 64 << 10
"""An id has up to 4,096 characters, and each takes up to 12 bytes in a URL."""
HEAD_SECONDS = 75.0
"""The time in which the next request's head must be whole. Clients and proxies close an idle connection sooner."""
DISCARD_SECONDS = 10.0
CROWDED_SECONDS = 1.0
"""At a limit, a connection that has kept its thread waiting for this long may be dropped, the longest first."""
MOST_STALLED_DOWNLOADS = 100
"""Each keeps up to about 16 MB of rows that were read ahead."""

log = logging.getLogger(__name__)


class ThreadPerConnection(ThreadWorker):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.clients: set[ClientSocket] = set()
        """Only the main thread uses this."""

    def get_thread_pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.worker_connections, "connection")

    def run(self) -> None:
        # gunicorn reads its settings through `__getattr__` dozens of times a request, a tenth of a small one's time.
        self.cfg.__dict__.update({name: setting.get() for name, setting in self.cfg.settings.items()})
        try:
            super().run()
        finally:  # Python waits for the pool's threads before it exits
            for client in self.clients:
                client.drop(is_sending=bool(client.wait and client.wait.is_sending))

    def enqueue_req(self, conn: TConn) -> None:
        conn.sock, conn.data_ready = ClientSocket(conn.sock), True
        self.clients.add(conn.sock)
        super().enqueue_req(conn)

    def finish_request(self, conn: TConn, future: Future[bool]) -> None:
        self.clients.remove(conn.sock)
        super().finish_request(conn, future)

    def handle(self, conn: TConn) -> bool:
        """Answers all the requests of a connection. gunicorn would pass it through its poller after each."""
        client = conn.sock
        client.idle = Wait.of(HEAD_SECONDS)
        while super().handle(conn) and self.alive:
            client.idle = Wait.of(HEAD_SECONDS)
        # Unread bytes would make the close a reset, which can hide the answer. gunicorn would wait on its main thread.
        client.idle = Wait.of(DISCARD_SECONDS)
        with suppress(OSError):
            client.shutdown(socket.SHUT_WR)
        while client.recv(SLICE_BYTES):
            pass
        client.is_dropped = True
        return False

    def handle_request(self, request: Request, conn: TConn) -> bool:
        conn.sock.idle = None
        conn.sock.hold_next()
        keeps_alive: bool = super().handle_request(request, conn)
        conn.sock.flush()
        return keeps_alive

    def _keepalive_after(self, conn: TConn, keeps_alive: bool) -> bool:
        """Discards the unread body. gunicorn would give up after 64 KiB, though its answer said keep-alive."""
        conn.sock.idle = Wait.of(DISCARD_SECONDS)
        try:
            while keeps_alive and conn.parser.mesg.body.read(SLICE_BYTES):
                pass
        except (OSError, errors.ParseException):
            return False
        return keeps_alive

    def murder_pending(self) -> None:
        """Drops the clients that have stalled. gunicorn calls this at least once a second."""
        now, is_stopping = time.monotonic(), not (self.alive and self.is_parent_alive())
        waits = sorted(((wait, each) for each in self.clients if (wait := each.wait)), key=lambda pair: pair[0])
        stalled = [(wait, each) for wait, each in waits if wait.since < now - CROWDED_SECONDS]
        dropped = [(wait, each) for wait, each in waits if wait.deadline < now or (each.idle and is_stopping)]
        dropped += [(wait, each) for wait, each in stalled if wait.is_sending][:-MOST_STALLED_DOWNLOADS]
        if sum(not each.is_dropped for each in self.clients) >= self.worker_connections:
            dropped += stalled[:1]
        for wait, client in dropped:
            client.drop(is_sending=wait.is_sending)

    def handle_error(self, request: Request | None, client: ClientSocket, address: object, error: Exception) -> None:
        """Answers with problem+json, where gunicorn would with HTML."""
        problem = self._as_problem(error)
        status, body = HTTPStatus(problem.code.status), msgspec.json.encode(problem.body())
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
        with suppress(OSError):
            client.sendall(f"{head}Content-Type: application/problem+json\r\n\r\n".encode() + body)
            client.flush()

    def _as_problem(self, error: Exception) -> Problem:
        match error:
            case errors.LimitRequestLine():
                advice = "Send long values in the body."
                return Problem(Code.URL_TOO_LONG, f"A URL must be under {LONGEST_URL:,} bytes. {advice}")
            case errors.LimitRequestHeaders():
                most, size = self.cfg.limit_request_fields, self.cfg.limit_request_field_size
                return Problem(Code.HEADERS_TOO_LARGE, f"A request may have {most} headers, of {size:,} bytes each.")
            case errors.InvalidRequestLine():
                return Problem(Code.MALFORMED_REQUEST, f"{str(error)[:200]}. A URL must be percent-encoded.")
            case errors.InvalidResponseHeader() | errors.InvalidResponseHeaderName():
                pass
            case errors.ParseException():
                return Problem(Code.MALFORMED_REQUEST, f"{str(error)[:200]}.")
        log.error("The request failed", exc_info=error)
        return Problem(Code.INTERNAL, "This is a fault in Nearkin. The API's log has the details.")
