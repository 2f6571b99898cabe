"""Tells a job's webhook that the job has ended, as Standard Webhooks describes it."""

import base64
import hmac
import logging
import time

import httpx
import msgspec

from nearkin import logs
from nearkin.schema.errors import Problem
from nearkin.schema.jobs import Job
from nearkin.schema.webhooks import require_allowed
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.upkeep import take_due_webhook, webhook_delivered

TIMEOUT_SECONDS = 4
"""Under the first retry's delay, so that a slow receiver is not called twice at once."""

log = logging.getLogger(__name__)


def deliver_webhooks(store: Store, jobs: Jobs) -> None:
    while job_id := take_due_webhook(store):
        logs.job_id.set(job_id)
        try:
            status = _post(jobs.get(job_id), store.settings)
        except (httpx.HTTPError, Problem) as error:
            log.warning("The webhook failed", extra={"reason": getattr(error, "detail", type(error).__name__)})
            continue
        if httpx.codes.is_success(status) or status == httpx.codes.GONE:
            webhook_delivered(store, job_id)
        else:
            log.warning("The webhook failed", extra={"reason": f"It answered {status}"})


def _post(job: Job, settings: Settings) -> int:
    url = job.params["webhook"]
    require_allowed(url, settings.webhook_hosts)  # the list may have changed since the job was accepted
    body = msgspec.json.encode({"type": f"job.{job.status}", "timestamp": job.finished_at, "data": job.model_dump()})
    message_id, timestamp = f"msg_{job.id}", str(int(time.time()))
    signature = hmac.digest(settings.webhook_key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    # Streamed, so that the answer's body is never read.
    with httpx.stream(
        "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=False
    ) as answer:
        return answer.status_code
