"""Starts a Celery worker."""

import os
import socket
import warnings

from celery import signals
from celery.exceptions import SecurityWarning
from threadpoolctl import threadpool_limits

from nearkin.analyses.warm_up import warm_up
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.queue import RUN_JOB, celery_app
from nearkin_workers.tasks import run_job
from nearkin_workers.upkeep import start_upkeep


def run_worker(settings: Settings, concurrency: int, threads: int) -> None:
    # A sum's last digits depend on how BLAS splits it, and results must not depend on the number of threads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the copy that scipy loads later
    threadpool_limits(1)
    warm_up()  # before the fork, so that every child starts with the kernels loaded

    app = celery_app(settings)
    store = Store(settings, persistent=True)  # it connects on first use, in the child

    def task(job_id: str) -> None:
        run_job(store, job_id, threads)

    app.task(task, name=RUN_JOB)
    signals.worker_process_init.connect(lambda **_: start_upkeep(store, app), weak=False)
    # Celery's worry about running as root is pickle, which this app does not accept.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    worker = app.Worker(
        hostname=f"nearkin-{os.getpid()}@{socket.gethostname()}",
        pool_cls="prefork",
        concurrency=concurrency,
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)
