"""Celery, which carries each job's id to a worker. The job's record in Redis, and not a message, is the truth."""

import logging
import os
from urllib.parse import urlsplit

from celery import Celery
from kombu import Queue
from kombu.exceptions import KombuError
from redis import RedisError

from nearkin.settings import Settings
from nearkin.store.clients import sentinel_options
from nearkin.store.connection import key

RUN_JOB = "nearkin.run_job"
LANES = {lane: key("queue", lane) for lane in ("small", "large")}

log = logging.getLogger(__name__)


def celery_app(settings: Settings, loader: type | None = None) -> Celery:
    assert settings.redis_url
    # Celery lets these variables overrule its settings. They are meant for another program, as is Django's fixup.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("nearkin", loader=loader, set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=_broker_url(settings.redis_url),
        task_default_queue=LANES["large"],
        task_ignore_result=True,
        accept_content=["json"],
        # Leases and the sweeper do the redelivering. Celery's own takes an hour, and can run a task twice at once.
        task_acks_late=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # it concerns no task of ours, and ends a warning
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_pool_limit=settings.api_threads,
        broker_transport_options={
            "ack_emulation": False,
            "max_retries": 0,
            "socket_timeout": 10,
            "socket_connect_timeout": 2,
        },
    )
    if settings.redis_sentinels:
        url = urlsplit(settings.redis_url)
        login, at, master = url.netloc.rpartition("@")
        app.conf.broker_url = ";".join(
            f"sentinel://{login}{at}{address}{url.path}" for address in settings.redis_sentinels
        )
        app.conf.broker_transport_options |= {"master_name": master, "sentinel_kwargs": sentinel_options(settings)}
    return app


def own_queue(worker: str) -> str:
    """Where a worker is asked to help with a large job."""
    return key("queue", "worker", worker)


def undeclared(queue: str) -> Queue:
    """A message goes straight into its queue's list. Declaring the queue would leave keys that nothing removes."""
    return Queue(queue, no_declare=True)


def send_job(app: Celery, job_id: str, queue: str, *, helping: bool = False) -> None:
    try:
        app.send_task(RUN_JOB, args=[job_id, helping], queue=undeclared(queue))
    except (KombuError, RedisError, OSError) as error:
        log.warning("The job was not sent, and waits for the sweeper", extra={"job_id": job_id, "reason": str(error)})


def _broker_url(redis_url: str) -> str:
    """kombu spells a socket's URL differently, and checks no certificate unless it is told to."""
    url = urlsplit(redis_url)
    if url.scheme == "unix":
        return f"redis+socket://{url.netloc}{url.path}?{url.query.replace('db=', 'virtual_host=')}".rstrip("?")
    if url.scheme == "rediss" and "ssl_cert_reqs" not in url.query:
        return f"{redis_url}{'&' if url.query else '?'}ssl_cert_reqs=required"
    return redis_url
