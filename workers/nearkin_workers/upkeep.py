"""What each worker process does on the side: say that it is ready, sweep, merge, erase, and deliver webhooks."""

import logging
from collections.abc import Callable
from functools import partial

from celery import Celery, signals

from nearkin.chores import repeat
from nearkin.engine.cache import mark_in_use
from nearkin.store.connection import Store
from nearkin.store.erasure import collect_files, erase_due
from nearkin.store.merging import tidy_collections
from nearkin.store.queue import own_queue, send_job
from nearkin.store.upkeep import announce_worker, sweep

PRESENCE_SECONDS = 5

log = logging.getLogger(__name__)


def start_upkeep(store: Store, app: Celery, worker: str) -> None:
    def look_after_jobs() -> None:
        for job_id, queue in sweep(store).items():
            log.warning("The job lost its worker or its message, and is sent again", extra={"job_id": job_id})
            send_job(app, job_id, queue)
        store.storage.check()  # a worker that cannot reach the files does not count as ready
        for job_id in announce_worker(store, worker, PRESENCE_SECONDS):
            send_job(app, job_id, own_queue(worker), helping=True)

    def with_storage(chore: Callable[[Store], None]) -> None:
        store.storage.check()  # first, or it would take work that it cannot do
        chore(store)

    repeat(look_after_jobs, min(0.5, store.settings.lease_seconds / 4))  # a longer pause counts as an outage
    repeat(mark_in_use, 3600)
    for chore in (tidy_collections, erase_due, collect_files):
        repeat(partial(with_storage, chore), min(1, store.settings.erase_seconds / 20))
    if store.settings.webhook_hosts:
        from nearkin_workers.webhooks import Webhooks  # its HTTP client takes a while to import

        webhooks = Webhooks(store)
        repeat(webhooks.start_due_calls, 0.5)
        signals.worker_process_shutdown.connect(lambda **_: webhooks.close(), weak=False)
