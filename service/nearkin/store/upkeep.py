"""What keeps jobs moving: the sweeper, the list of workers, and the webhooks that are due."""

from nearkin import __version__
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS
from nearkin.store.records import as_json

WEBHOOK_DELAYS_SECONDS = (5, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)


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
    """Gives the large jobs that it could help with, each only once."""
    return list(
        store.run("worker_announce", worker=worker, lifetime=milliseconds(seconds), release=__version__)["invited"]
    )


def has_worker(store: Store) -> bool:
    return bool(store.run("worker_present")["present"])


def take_due_webhook(store: Store) -> str | None:
    """A job's id. It comes due again unless `webhook_delivered` is called."""
    return store.run("webhook_take", delays=list(map(milliseconds, WEBHOOK_DELAYS_SECONDS))).get("id")


def webhook_delivered(store: Store, job_id: str) -> None:
    store.redis.zrem(key("webhooks-due"), job_id)
