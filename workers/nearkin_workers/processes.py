"""Sets up each process of a worker, whether it was forked or spawned."""

import gc
import os
import signal
from dataclasses import dataclass, field
from functools import cache

import billiard
from celery import signals
from celery.loaders.app import AppLoader

from nearkin.chores import repeat
from nearkin.logs import start_logging
from nearkin.memory import give_memory_back, own_memory
from nearkin.settings import Settings
from nearkin.startup import importing_quickly
from nearkin.store.connection import Store
from nearkin.store.queue import RUN_JOB
from nearkin_workers.tasks import run_job
from nearkin_workers.upkeep import start_upkeep

KEPT_BYTES = 500 << 20
"""A larger process gives memory back after its job. Celery could replace it, but the next would wait for seconds."""


@dataclass(frozen=True)
class Pool:
    """What the processes of one Celery pool need to know. It reaches them in the app's configuration."""

    settings: Settings
    worker: str
    threads: int
    has_upkeep: bool
    parent: int = field(default_factory=os.getpid)


class Loader(AppLoader):  # type: ignore[misc]
    def on_worker_init(self) -> None:
        """Celery calls this in a pool's parent, and again in each child that is spawned."""
        pool: Pool = self.app.conf.nearkin_pool
        start_logging(pool.settings)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # tells Celery to leave logging alone
        billiard.get_logger().propagate = True  # or a process's death is reported outside the logs
        load_engine()
        self._store = Store(pool.settings, persistent=True)  # it connects on first use, in the child

        def task(job_id: str, helping: bool) -> None:
            run_job(self._store, pool.worker, pool.threads, job_id, helping)
            if own_memory() > KEPT_BYTES:
                gc.collect()
                give_memory_back()

        self.app.task(task, name=RUN_JOB, shared=False, lazy=False)

    def on_worker_process_init(self) -> None:
        """Celery calls this in each child."""
        pool: Pool = self.app.conf.nearkin_pool
        end_with(pool.parent)
        if pool.has_upkeep:
            start_upkeep(self._store, self.app, pool.worker)


@cache
def load_engine() -> None:
    """Sets the libraries up and loads the kernels. A forked process finds that done."""
    with importing_quickly():
        from nearkin.analyses.warm_up import warm_up

    warm_up()


def end_with(parent: int) -> None:
    """Ends this process once its parent is gone. Only Linux could do that for it."""

    def check() -> None:
        if os.getppid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)

    repeat(check, 0.25)
