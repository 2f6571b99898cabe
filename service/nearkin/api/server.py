"""Serves the app with gunicorn."""

import logging
import os
import socket
import threading
from http import HTTPStatus

import gunicorn.http.message
import gunicorn.util
import msgspec
from flask import Flask
from gunicorn.app.base import BaseApplication

from nearkin.logs import start_logging
from nearkin.schema.errors import Code, Problem
from nearkin.settings import Settings
from nearkin.startup import importing_quickly

LONGEST_REQUEST_LINE = 64 << 10
"""An id has up to 4,096 characters, and each takes up to 12 bytes in a URL."""


def run_api(settings: Settings, host: str, port: int) -> None:
    start_logging(settings)
    # gunicorn has no setting for these. Its own choice is between 8,190 bytes and no limit, and its errors are HTML.
    gunicorn.http.message.MAX_REQUEST_LINE = LONGEST_REQUEST_LINE
    gunicorn.util.write_error = _write_problem
    options = {
        "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        "workers": settings.api_processes,
        "worker_class": "gthread",
        "threads": settings.api_threads,
        "keepalive": 75,  # longer than clients and proxies keep a connection, so that they close it first
        "timeout": 120,
        "graceful_timeout": 5,
        "limit_request_line": LONGEST_REQUEST_LINE,
        "loglevel": "warning",
        "control_socket_disable": True,
        "on_starting": _log_through_root,
        # gunicorn touches a file for each request, which is slow on a disk that Redis keeps syncing.
        "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Flask:
            return _warming_app(settings)

    Server().run()


def _write_problem(client: socket.socket, status: int, reason: str, message: str) -> None:
    """Answers a request that gunicorn has refused before the app could see it."""
    problem = {
        414: Problem(
            Code.URL_TOO_LONG, f"A URL may have {LONGEST_REQUEST_LINE:,} bytes. Send long values in the body."
        ),
        431: Problem(Code.HEADERS_TOO_LARGE, "A request may have 100 headers, of 8,190 bytes each."),
        500: Problem(Code.INTERNAL, "This is a fault in Nearkin. The API's log has the details."),
    }.get(status, Problem(Code.MALFORMED_REQUEST, f"{message[:200]}."))
    body = msgspec.json.encode(problem.body())
    head = (
        f"HTTP/1.1 {problem.code.status} {HTTPStatus(problem.code.status).phrase}\r\nConnection: close\r\n"
        f"Content-Type: application/problem+json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    gunicorn.util.write_nonblock(client, head.encode() + body)


def _log_through_root(arbiter: object) -> None:
    errors = logging.getLogger("gunicorn.error")
    errors.handlers, errors.propagate = [], True


def _warming_app(settings: Settings) -> Flask:
    """Runs in each process after the fork. Jobs are accepted while the kernels load."""
    with importing_quickly():
        from nearkin.analyses.warm_up import compile_if_needed
        from nearkin.api.app import create_app
        from nearkin.api.service import Service
        from nearkin.chores import repeat
        from nearkin.engine.cache import mark_in_use
        from nearkin.live.warm_up import warm_up_lookups
        from nearkin.memory import give_memory_back

        service = Service(settings)
        app = create_app(service)

    def warm() -> None:
        warm_up_lookups()  # first, since a worker beside it starts with the others
        compile_if_needed()
        service.is_warm.set()
        repeat(service.indexes.tidy, min(30, settings.erase_seconds / 10))
        repeat(service.metrics.flush, 5)
        repeat(give_memory_back, 5)
        repeat(mark_in_use, 3600)

    threading.Thread(target=warm, name="warm-up", daemon=True).start()
    return app
