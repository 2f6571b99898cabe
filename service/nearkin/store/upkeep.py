"""What keeps jobs moving: the sweeper and the list of workers."""

from typing import Any

from nearkin import __version__
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS
from nearkin.store.records import as_json


def sweep(store: Store) -> dict[str, str]:
    """Expires old jobs, and takes back those whose lease has lapsed. Gives the queue of each job to send again."""
    attempts = store.settings.job_attempts
    lost = Problem(
        Code.WORKER_LOST,
        f"{attempts} workers in a row died or stalled on this job. Most often they ran out of memory: see their logs.",
    )
    lease, patience = milliseconds(store.settings.lease_seconds), milliseconds(PATIENCE_SECONDS)
    swept = store.run("sweep", attempts=attempts, lost_error=as_json(lost.body()), lease=lease, patience=patience)
    return dict(swept["resend"])


def announce_worker(store: Store, worker: str, seconds: float) -> list[str]:
    """Gives the shared jobs that it could help with, each only once."""
    return list(
        store.run("worker_announce", worker=worker, lifetime=milliseconds(seconds), release=__version__)["invited"]
    )


def has_worker(store: Store) -> bool:
    return bool(store.run("worker_present")["present"])


def count_workers(store: Store) -> int:
    counted: Any = store.redis.zcard(key("workers"))
    return int(counted)
