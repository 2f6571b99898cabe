"""What each worker process does on the side: say that it is ready, sweep, and merge."""

import logging
import threading
import time
from collections.abc import Callable

from celery import Celery
from redis import RedisError

from nearkin.schema.errors import Problem
from nearkin.store.claims import announce_worker, sweep
from nearkin.store.connection import Store
from nearkin.store.merging import tidy_collections
from nearkin.store.queue import send_job

INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


def start_upkeep(store: Store, app: Celery) -> None:
    def look_after_jobs() -> None:
        announce_worker(store, 5 * INTERVAL_SECONDS)
        for job_id, queue in sweep(store).items():
            log.warning("Job %s lost its worker or its message, and is sent again", job_id)
            send_job(app, job_id, queue)

    for chore in (look_after_jobs, lambda: tidy_collections(store)):
        threading.Thread(target=_repeat, args=[chore], name="upkeep", daemon=True).start()


def _repeat(chore: Callable[[], None]) -> None:
    while True:
        try:
            chore()
        except (RedisError, Problem) as error:
            log.warning("Upkeep was skipped: %s", error)
        except Exception:
            log.exception("Upkeep failed")
        time.sleep(INTERVAL_SECONDS)
