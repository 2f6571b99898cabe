"""Serves the app with gunicorn."""

import logging
import threading

from flask import Flask
from gunicorn.app.base import BaseApplication

from nearkin.settings import Settings


def run_api(settings: Settings, host: str, port: int) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    options = {
        "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        "workers": settings.api_processes,
        "worker_class": "gthread",
        "threads": settings.api_threads,
        "keepalive": 75,  # longer than clients and proxies keep a connection, so that they close it first
        "timeout": 120,
        "graceful_timeout": 5,
        "limit_request_line": 8190,
        "loglevel": "warning",
        "control_socket_disable": True,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Flask:
            return _warming_app(settings)

    Server().run()


def _warming_app(settings: Settings) -> Flask:
    """Runs in each process after the fork. Jobs are accepted while the kernels load."""
    from nearkin.analyses.warm_up import warm_up
    from nearkin.api.app import create_app
    from nearkin.api.service import Service
    from nearkin.live.warm_up import warm_up_lookups

    service = Service(settings)
    app = create_app(service)

    def warm() -> None:
        warm_up_lookups()  # first, since a worker beside it starts with the others
        warm_up()
        service.is_warm.set()
        service.indexes.keep_tidy()

    threading.Thread(target=warm, name="warm-up", daemon=True).start()
    return app
