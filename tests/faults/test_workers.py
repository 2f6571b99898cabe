import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from redis import Redis

from tests.local_jobs import run
from tests.oracle import zipf_texts
from tests.service import eventually, kill, ok, refused, running_api, running_worker

QUICK = {"lease_seconds": 1}
TEXTS = zipf_texts(40_000, 40)
"""Enough to keep one thread busy for a second or two."""


@pytest.fixture(scope="module")
def right_rows():
    return run("neighbors", TEXTS, k=2).rows


@pytest.fixture
def lone_api(redis_url):
    with running_api(redis_url, **QUICK) as api:
        yield api


@pytest.fixture
def redis(redis_url):
    with Redis.from_url(redis_url, decode_responses=True) as client:
        yield client


def status(api, job):
    return ok(api.get(f"/v1/jobs/{job['id']}"))["status"]


def attempts(redis, job):
    return int(redis.hget(f"nearkin:job:{job['id']}", "attempts") or 0)


def test_a_killed_workers_job_ends_once_with_the_right_rows(redis_url, lone_api, redis, right_rows):
    job = lone_api.submit("neighbors", TEXTS, k=2)
    refused(lone_api.get(f"/v1/jobs/{job['id']}/results"), 409, "not_ready", "queued")
    with running_worker(redis_url, 1, 1, **QUICK) as worker:
        eventually(lambda: 0.2 < ok(lone_api.get(f"/v1/jobs/{job['id']}"))["progress"] < 1)
        kill(worker)
    first_claim = redis.hget(f"nearkin:job:{job['id']}", "token")
    with running_worker(redis_url, **QUICK):
        assert lone_api.rows(lone_api.ended(job)) == right_rows
    assert redis.hget(f"nearkin:job:{job['id']}", "token") != first_claim


def test_a_worker_that_wakes_after_losing_its_lease_changes_nothing(redis_url, lone_api, redis, right_rows):
    job = lone_api.submit("neighbors", TEXTS, k=2)
    with running_worker(redis_url, 1, 1, **QUICK) as sleeper:
        eventually(lambda: status(lone_api, job) == "running")
        kill(sleeper, signal.SIGSTOP)
        with running_worker(redis_url, **QUICK):
            ended = lone_api.ended(job)
        blobs = set(redis.keys("nearkin:blob:*"))
        kill(sleeper, signal.SIGCONT)
        lone_api.delete(f"/v1/jobs/{lone_api.run('neighbors', ['a'])['id']}")  # so the sleeper is past the old job
    assert lone_api.ended(job) == ended
    assert lone_api.rows(job) == right_rows
    assert set(redis.keys("nearkin:blob:*")) == blobs


def test_a_job_that_keeps_killing_its_process_fails_after_three_attempts(redis_url, lone_api, redis):
    job = lone_api.submit("neighbors", TEXTS)
    with running_worker(redis_url, 1, 1, **QUICK) as worker:
        for attempt in (1, 2, 3):
            eventually(lambda attempt=attempt: attempts(redis, job) == attempt)
            for child in psutil.Process(worker.pid).children():
                if not child.children():  # the other is the pool for small jobs
                    child.kill()
        assert lone_api.ended(job)["error"]["code"] == "worker_lost"
        assert lone_api.run("neighbors", ["a"])


def test_a_lost_message_is_sent_again_and_a_repeated_one_is_ignored(redis_url, lone_api, redis):
    lost, repeated = (lone_api.submit("neighbors", ["a", "a"]) for _ in range(2))
    queue = redis.hget(f"nearkin:job:{lost['id']}", "queue")
    redis.rpop(queue)
    redis.lpush(queue, redis.lindex(queue, 0))
    with running_worker(redis_url, **QUICK):
        assert [lone_api.ended(job)["status"] for job in (lost, repeated)] == ["succeeded"] * 2
    assert [attempts(redis, job) for job in (lost, repeated)] == [1, 1]


def test_canceling_frees_the_worker_and_expiry_frees_redis(redis_url, redis):
    with running_api(redis_url, job_ttl_seconds=2) as api, running_worker(redis_url, 1, 1):
        running, queued = api.submit("neighbors", TEXTS * 3, k=100), api.submit("neighbors", TEXTS[:5000])
        eventually(lambda: status(api, running) == "running")
        assert [ok(api.post(f"/v1/jobs/{job['id']}/cancel"))["status"] for job in (queued, running)] == ["canceled"] * 2
        refused(api.get(f"/v1/jobs/{running['id']}/results"), 409, "not_ready", "canceled")
        done = api.run("neighbors", ["a", "a"])
        assert attempts(redis, queued) == 0

        eventually(lambda: not redis.keys("nearkin:blob:*"))
        for path in ("", "/results"):
            refused(api.get(f"/v1/jobs/{done['id']}{path}"), 410, "expired")
        assert ok(api.get("/v1/jobs"))["jobs"] == []


def test_a_wait_is_capped_and_leaves_connections_for_others(redis_url):
    with running_api(redis_url, max_wait_seconds=1.5, api_connections=8) as api, ThreadPoolExecutor(7) as pool:
        job = api.submit("neighbors", ["a"])

        def wait(_):
            started = time.monotonic()
            assert ok(api.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=1000"}))["status"] == "queued"
            return time.monotonic() - started >= 1.5

        assert sum(pool.map(wait, range(7))) == 6
