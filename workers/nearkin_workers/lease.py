"""Keeps a claim alive while its job runs, and tells the job when it should stop."""

import logging
import threading
from types import TracebackType

from redis import RedisError

from nearkin.store.claims import Claim

log = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The job was canceled, deleted or given to another worker."""


class Lease:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._progress = 0.0
        self._lost = False
        self._done = threading.Event()

    def __enter__(self) -> "Lease":
        threading.Thread(target=self._renew, name="lease", daemon=True).start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._done.set()

    def report(self, progress: float) -> None:
        if self._lost:
            raise LeaseLostError
        self._progress = max(self._progress, min(progress, 0.99))

    def _renew(self) -> None:
        # Far more often than the lease needs, since this also carries progress out and a cancellation in.
        while not self._lost and not self._done.wait(min(0.25, self._claim.store.settings.lease_seconds / 4)):
            try:
                self._lost = not self._claim.renew(self._progress)
            except RedisError as error:
                log.warning("The lease of job %s was not renewed: %s", self._claim.job_id, error)
