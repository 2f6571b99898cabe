"""Starts a worker: a Celery pool for all jobs, and a second one that keeps a process free for small jobs."""

import gc
import multiprocessing
import secrets
import warnings

import psutil
from celery import platforms, signals
from celery.apps.worker import Worker, install_worker_term_handler
from celery.exceptions import SecurityWarning

from nearkin.analyses.warm_up import warm_up
from nearkin.logs import start_logging
from nearkin.memory import give_memory_back
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.queue import LANES, RUN_JOB, celery_app, own_queue
from nearkin_workers.tasks import run_job
from nearkin_workers.upkeep import start_upkeep

KEPT_BYTES = 500 << 20
"""A larger process gives memory back after its job. Celery could replace it, but the next would wait for seconds."""


class _QuietWorker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Worker) -> None:
        super().install_platform_tweaks(worker)
        install_worker_term_handler(worker, verbose=False)  # or it prints a line of its own, outside the logs


def run_worker(settings: Settings, concurrency: int, threads: int) -> None:
    start_logging(settings)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # tells Celery to leave logging alone
    # Celery's worry about running as root is pickle, which this app does not accept.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    warm_up()  # before the forks, so that every child starts with the kernels loaded

    name = secrets.token_hex(6)
    small_lane = multiprocessing.get_context("fork").Process(target=_serve_small_jobs, args=[settings, name])
    small_lane.start()
    signals.worker_shutting_down.connect(lambda **_: small_lane.terminate(), weak=False)
    try:
        _serve(settings, name, [*LANES.values(), own_queue(name)], concurrency, threads, with_upkeep=True)
    finally:
        small_lane.terminate()
        small_lane.join()


def _serve_small_jobs(settings: Settings, name: str) -> None:
    platforms.set_pdeathsig("SIGKILL")
    _serve(settings, name, [LANES["small"]], 1, 1, with_upkeep=False)


def _serve(settings: Settings, name: str, queues: list[str], concurrency: int, threads: int, with_upkeep: bool) -> None:
    app = celery_app(settings)
    store = Store(settings, persistent=True)  # it connects on first use, in the child

    def task(job_id: str, helping: bool) -> None:
        run_job(store, name, threads, job_id, helping)
        if psutil.Process().memory_info().rss > KEPT_BYTES:
            gc.collect()
            give_memory_back()

    app.task(task, name=RUN_JOB)
    if with_upkeep:
        signals.worker_process_init.connect(lambda **_: start_upkeep(store, app, name), weak=False)
    worker = _QuietWorker(
        app=app,
        hostname=f"nearkin@{name}",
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
