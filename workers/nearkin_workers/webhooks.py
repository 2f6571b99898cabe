"""Tells a job's webhook that the job has ended, as Standard Webhooks describes it."""

import base64
import hmac
import logging
import threading
import time
from functools import partial

import httpx
import msgspec
from redis import RedisError

from nearkin import logs
from nearkin.schema.jobs import Job
from nearkin.schema.webhooks import require_allowed
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.webhooks import Delivery, take_due_delivery

TIMEOUT = httpx.Timeout(5, read=30)
"""Standard Webhooks advises 15 to 30 s for the answer."""
LEASE_SECONDS = 60
"""Longer than a call can take, so that a slow receiver is not called twice at once."""
MOST_CALLS = 64

log = logging.getLogger(__name__)


class Webhooks:
    """Makes each call on a thread of its own, so that a slow receiver holds up no other."""

    def __init__(self, store: Store) -> None:
        self._store, self._jobs = store, Jobs(store)
        self._tls = httpx.create_ssl_context()
        self._calls: list[threading.Thread] = []
        self._is_closed = False
        self._starting = threading.Lock()

    def start_due_calls(self) -> None:
        with self._starting:
            self._calls = [call for call in self._calls if call.is_alive()]
            while not self._is_closed and len(self._calls) < MOST_CALLS:
                if (delivery := take_due_delivery(self._store, LEASE_SECONDS)) is None:
                    return
                call = threading.Thread(target=partial(self._deliver, delivery), name="webhook", daemon=True)
                call.start()
                self._calls.append(call)

    def close(self) -> None:
        """Waits for the calls that are under way, which would otherwise be made again."""
        self._is_closed = True
        with self._starting:
            for call in self._calls:
                call.join(LEASE_SECONDS)

    def _deliver(self, delivery: Delivery) -> None:
        logs.job_id.set(delivery.job_id)
        try:
            if (reason := self._failure_of(delivery)) is None:
                delivery.finish()
            else:
                log.warning("The webhook failed", extra={"reason": reason})
                delivery.retry_later()
        except RedisError as error:
            log.warning("The webhook waits for its lease to end", extra={"reason": str(error)})

    def _failure_of(self, delivery: Delivery) -> str | None:
        try:
            status = self._post(self._jobs.get(delivery.job_id))
        except Exception as error:  # one that escaped would bring the call back after every lease, with no end
            return getattr(error, "detail", type(error).__name__)
        return None if httpx.codes.is_success(status) or status == httpx.codes.GONE else f"It answered {status}"

    def _post(self, job: Job) -> int:
        url, settings = job.params["webhook"], self._store.settings
        require_allowed(url, settings.webhook_hosts)  # the list may have changed since the job was accepted
        event = {"type": f"job.{job.status}", "timestamp": job.finished_at, "data": job.model_dump()}
        body, message_id, timestamp = msgspec.json.encode(event), f"msg_{job.id}", str(int(time.time()))
        signature = hmac.digest(settings.webhook_key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        # Streamed, so that the answer's body is never read.
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT, verify=self._tls, follow_redirects=False
        ) as answer:
            return answer.status_code
