"""Serves the app with gunicorn."""

import logging
import os
import resource
import sys
import threading
from contextlib import suppress

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http import message

from nearkin.api.gthread import LONGEST_URL, ThreadPerConnection
from nearkin.api.shared_flag import SharedFlag
from nearkin.logs import start_logging
from nearkin.settings import Settings
from nearkin.startup import importing_quickly

SWITCH_SECONDS = 0.0005
"""A lookup gives up the GIL about ten times, and beside a busy thread it waits this long to get it back."""


def run_api(settings: Settings, host: str, port: int) -> None:
    start_logging(settings)
    _allow_open_files(4 * settings.api_connections + 1024)
    message.MAX_REQUEST_LINE = LONGEST_URL  # gunicorn caps its setting at 8,190 bytes
    options = {
        "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        "workers": settings.api_processes,
        "worker_class": ThreadPerConnection,
        "worker_connections": settings.api_connections,
        "limit_request_line": LONGEST_URL,
        # No proxy's header is heeded, so gunicorn need not parse each request's address to see whether it is a proxy's.
        "forwarded_allow_ips": "*",
        "forwarder_headers": "",
        "secure_scheme_headers": {},
        "sendfile": False,  # it would bypass the time limit of a download
        "timeout": 120,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
        "on_starting": _log_through_root,
        # The thread that accepts connections touches a file, which is slow on a disk that Redis keeps syncing.
        "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
    }

    # Once one process has the kernels, no other must compile them. So /readyz never goes from 200 back to 503.
    is_warm = SharedFlag()

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Flask:
            return _warming_app(settings, is_warm)

    Server().run()


def _allow_open_files(wanted: int) -> None:
    """Many systems start a process with 256 or 1,024, and each connection may need one to Redis and a file too."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:  # Linux writes "no limit" as -1
        with suppress(ValueError):  # macOS has a limit of its own, below `hard`
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def _log_through_root(arbiter: object) -> None:
    errors = logging.getLogger("gunicorn.error")
    errors.handlers, errors.propagate = [], True


def _warming_app(settings: Settings, is_warm: SharedFlag) -> Flask:
    """Runs in each process after the fork. Jobs are accepted while the kernels load."""
    with importing_quickly():
        from nearkin.analyses.warm_up import compile_if_needed
        from nearkin.api.app import create_app
        from nearkin.api.service import Service
        from nearkin.chores import repeat
        from nearkin.engine.cache import mark_in_use
        from nearkin.live.warm_up import warm_up_lookups
        from nearkin.memory import give_memory_back

        service = Service(settings, is_warm)
        app = create_app(service)
    sys.setswitchinterval(SWITCH_SECONDS)

    def warm() -> None:
        warm_up_lookups()  # first, since a worker beside it starts with the others
        compile_if_needed()
        is_warm.set()
        repeat(service.indexes.tidy, min(30, settings.erase_seconds / 10))
        repeat(service.metrics.flush, 5)
        repeat(give_memory_back, 5)
        repeat(mark_in_use, 3600)

    threading.Thread(target=warm, name="warm-up", daemon=True).start()
    return app
