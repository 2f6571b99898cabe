import base64
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from redis import Redis
from standardwebhooks import Webhook

from nearkin.schema.errors import Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.webhooks import require_allowed
from nearkin.store.jobs import Jobs
from nearkin_workers.webhooks import Webhooks
from tests.service import eventually, refused, running_api, running_worker
from tests.store.stores import opened, submit

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@contextmanager
def receiver(statuses, before_answering=lambda path: None):
    """Answers with these statuses in turn. A redirect points back at itself, under another path."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append((self.path, self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            status = statuses[len(calls) - 1]
            before_answering(self.path)
            self.send_response(status)
            self.send_header("Location", "/redirected")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", calls
        server.shutdown()


def seconds_until_due(redis, job):
    return redis.zscore("nearkin:webhooks-due", job["id"]) / 1000 - time.time()


def test_it_is_signed_and_retried_and_follows_no_redirect(redis_url):
    with receiver([307, 500, 204]) as (host, calls), Redis.from_url(redis_url) as redis:
        settings = {"webhook_hosts": host, "webhook_secret": SECRET}
        with running_api(redis_url, **settings) as api, running_worker(redis_url, 1, 1, **settings):
            job = api.run("neighbors", ["a"], webhook=f"http://{host}/hook?a=1")
            for tries, delay in ((1, 5), (2, 30)):
                eventually(lambda tries=tries: len(calls) == tries)
                eventually(lambda delay=delay: delay - 4 < seconds_until_due(redis, job) <= delay, 4)
                redis.zadd("nearkin:webhooks-due", {job["id"]: 0})  # in place of waiting
            eventually(lambda: len(calls) == 3 and not redis.exists("nearkin:webhooks-due"))

    assert {(path, headers["webhook-id"]) for path, _, headers in calls} == {("/hook?a=1", f"msg_{job['id']}")}
    for _, body, headers in calls:
        assert Webhook(SECRET).verify(body, headers) == {
            "type": "job.succeeded",
            "timestamp": job["finished_at"],
            "data": job,
        }


def test_a_slow_receiver_is_called_once_and_holds_up_no_other_and_a_stop_waits_for_it(redis_url):
    with (
        receiver([204] * 4, lambda path: time.sleep(5.2 * (path == "/slow"))) as (host, calls),
        Redis.from_url(redis_url) as redis,
    ):
        settings = {"webhook_hosts": host, "webhook_secret": SECRET}
        with running_api(redis_url, **settings) as api, running_worker(redis_url, 1, 1, **settings) as worker:
            slow = api.run("neighbors", ["a"], webhook=f"http://{host}/slow")
            eventually(lambda: calls)
            api.run("neighbors", ["a"], webhook=f"http://{host}/quick")
            eventually(lambda: len(calls) == 2 and redis.zcard("nearkin:webhooks-due") == 1)
            assert seconds_until_due(redis, slow) > 30
            worker.terminate()
            assert worker.wait(30) == 0
        assert ([path for path, *_ in calls], redis.zcard("nearkin:webhooks-due")) == (["/slow", "/quick"], 0)


def test_any_error_counts_as_a_failed_try(redis_url, monkeypatch):
    with receiver([]) as (host, calls), opened(redis_url, webhook_hosts=host, webhook_secret=SECRET) as store:
        job = {"id": submit(store, ["a"], webhook=f"http://{host}/")}
        Jobs(store).cancel(job["id"])
        monkeypatch.setattr("httpx.stream", lambda *_, **__: int("no error of httpx's own"))
        (webhooks := Webhooks(store)).start_due_calls()
        webhooks.close()
        assert (calls, seconds_until_due(store.redis, job) <= 5) == ([], True)


def test_by_default_no_host_is_allowed(api):
    job = {"type": "neighbors", "documents": ["a"], "webhook": f"{api.base_url}/healthz"}
    refused(api.post("/v1/jobs", json=job), 422, "invalid_parameter", "NEARKIN_WEBHOOK_HOSTS")


def check(url):
    require_allowed(parse_job({"type": "neighbors", "webhook": url}).webhook, ["Hooks.example", "other.example:8443"])


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.example:8443/",
        "https://other.example/",
        "https://hooks.example.evil.example/",
        "https://hooks.example@evil.example/",
        "https://evil.example\\@hooks.example/",
        "https://evil.example#@hooks.example/",
        "ftp://hooks.example/",
    ],
)
def test_only_the_listed_hosts_and_ports_pass(url):
    check("https://HOOKS.example/a")
    check("http://other.example:8443")
    with pytest.raises(Problem, match="webhook"):
        check(url)
