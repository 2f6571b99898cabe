"""What each worker process does on the side: say that it is ready, sweep, merge, and deliver webhooks."""

import logging
from functools import partial

from celery import Celery

from nearkin.chores import repeat
from nearkin.engine.cache import mark_in_use
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.merging import tidy_collections
from nearkin.store.queue import own_queue, send_job
from nearkin.store.upkeep import announce_worker, sweep
from nearkin_workers.webhooks import deliver_webhooks

PRESENCE_SECONDS = 5

log = logging.getLogger(__name__)


def start_upkeep(store: Store, app: Celery, worker: str) -> None:
    def look_after_jobs() -> None:
        for job_id, queue in sweep(store).items():
            log.warning("The job lost its worker or its message, and is sent again", extra={"job_id": job_id})
            send_job(app, job_id, queue)
        for job_id in announce_worker(store, worker, PRESENCE_SECONDS):
            send_job(app, job_id, own_queue(worker), helping=True)

    repeat(look_after_jobs, 0.5)
    repeat(mark_in_use, 3600)
    repeat(partial(tidy_collections, store), 1)
    repeat(partial(deliver_webhooks, store, Jobs(store)), 0.5)
