"""Starts a worker: a Celery pool for all jobs, and a second one that keeps a process free for small jobs.

billiard forks these processes on Linux, and spawns them on macOS. So they count on inheriting nothing.
"""

import os
import secrets
import warnings

import billiard
from celery import signals
from celery.apps.worker import Worker, install_worker_term_handler
from celery.exceptions import SecurityWarning
from kombu.asynchronous import Hub

from nearkin.settings import Settings
from nearkin.store.queue import LANES, celery_app, own_queue, undeclared
from nearkin_workers.processes import Loader, Pool, end_with, load_engine

START_SECONDS = 600
"""Celery kills a process that is not up by then. A spawned one loads the kernels first, and may have to compile."""


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Worker) -> None:
        super().install_platform_tweaks(worker)
        install_worker_term_handler(worker, verbose=False)  # or it prints a line of its own, outside the logs

    def register_with_event_loop(self, hub: Hub) -> None:
        super().register_with_event_loop(hub)
        hub.call_repeatedly(0.25, self.pool.maintain_pool)  # Celery may take 5 s to replace a process that has died


def run_worker(settings: Settings, concurrency: int, threads: int) -> None:
    load_engine()  # before the forks, so that every child starts with the kernels loaded
    name = secrets.token_hex(6)
    small_lane = billiard.Process(target=_serve_small_jobs, args=[settings, name, os.getpid()])
    small_lane.start()
    signals.worker_shutting_down.connect(lambda **_: small_lane.terminate(), weak=False)
    try:
        _serve(Pool(settings, name, threads, has_upkeep=True), [*LANES.values(), own_queue(name)], concurrency)
    finally:
        small_lane.terminate()
        small_lane.join()


def _serve_small_jobs(settings: Settings, name: str, parent: int) -> None:
    end_with(parent)
    _serve(Pool(settings, name, threads=1, has_upkeep=False), [LANES["small"]], concurrency=1)


def _serve(pool: Pool, queues: list[str], concurrency: int) -> None:
    # Celery's worry about running as root is pickle, which this app does not accept.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    app = celery_app(pool.settings, loader=Loader)
    app.conf.update(
        nearkin_pool=pool, task_queues=list(map(undeclared, queues)), worker_proc_alive_timeout=START_SECONDS
    )
    worker = _Worker(
        app=app,
        hostname=f"nearkin@{pool.worker}",
        queues=queues,
        pool_cls="prefork",
        concurrency=concurrency,
        redirect_stdouts=False,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)
