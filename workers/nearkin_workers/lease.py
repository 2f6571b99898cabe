"""Watches a running job: keeps its claim alive, and stops it when that ends or the job passes a limit."""

import contextvars
import logging
import os
import threading
import time
from types import TracebackType

from redis import RedisError

from nearkin.memory import own_memory
from nearkin.schema.errors import Code, Problem
from nearkin.store.claims import Claim, ClaimEndedError

TICK_SECONDS = 0.2
"""Far more often than the lease needs, since this also carries progress out and a cancellation in."""
GRACE_SECONDS = 1.0

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, claim: Claim) -> None:
        self._claim, self._settings = claim, claim.store.settings
        self._started = time.monotonic()
        self._progress = 0.0
        self._has_ended = False
        self._done = threading.Event()

    def __enter__(self) -> "Lease":
        threading.Thread(target=contextvars.copy_context().run, args=[self._watch], name="lease", daemon=True).start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._done.set()

    def report(self, progress: float) -> None:
        if self._has_ended:
            raise ClaimEndedError
        self._progress = max(self._progress, min(progress, 0.99))

    def _watch(self) -> None:
        while not self._has_ended:
            if self._done.wait(min(TICK_SECONDS, self._settings.lease_seconds / 4)):
                return
            try:
                if problem := self._passed_limit():
                    self._claim.fail(problem)
                self._has_ended = problem is not None or not self._claim.renew(self._progress)
            except (RedisError, Problem) as error:
                log.warning("The lease was not renewed", extra={"reason": str(error)})
        if not self._done.wait(GRACE_SECONDS):
            # The job is inside a call that cannot be interrupted. Celery forks another process in its place.
            log.warning("The job did not stop when told, so its process ends")
            os._exit(1)

    def _passed_limit(self) -> Problem | None:
        seconds, memory = self._settings.max_job_seconds, self._settings.max_job_bytes
        if time.monotonic() - self._started > seconds:
            return Problem(Code.TIMED_OUT, f"The job ran for more than {seconds:,g} s (NEARKIN_MAX_JOB_SECONDS).")
        if own_memory() > memory:
            return Problem(Code.OUT_OF_MEMORY, f"The job needed more than {memory:,} bytes (NEARKIN_MAX_JOB_BYTES).")
        return None
