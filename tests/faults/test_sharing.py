"""One large job over several workers, and what protects the other jobs meanwhile."""

from contextlib import ExitStack

import psutil
import pytest
from redis import Redis

from tests.local_jobs import run
from tests.oracle import zipf_texts
from tests.service import eventually, kill, ok, running_api, running_worker

TEXTS = zipf_texts(70_000, 40)
QUICK = {"lease_seconds": 1.5}


@pytest.fixture(scope="module")
def right_rows():
    return run("neighbors", TEXTS, k=2).rows


@pytest.fixture
def service(redis_url):
    with ExitStack() as stack:
        api = stack.enter_context(running_api(redis_url, **QUICK))
        api.redis = stack.enter_context(Redis.from_url(redis_url, decode_responses=True))

        def start_workers(count, **settings):
            workers = [stack.enter_context(running_worker(redis_url, 1, 1, **QUICK, **settings)) for _ in range(count)]
            eventually(lambda: api.redis.zcard("nearkin:workers") == count)
            return workers

        api.start_workers = start_workers
        yield api


def sharers(api, job):
    return sum(field.startswith("taken:") for field in api.redis.hkeys(f"nearkin:job-stage:{job['id']}"))


def test_two_workers_give_the_rows_of_one_even_if_one_dies(service, right_rows):
    workers = service.start_workers(2)
    job = service.submit("neighbors", TEXTS, k=2)
    eventually(lambda: sharers(service, job) == 2)
    kill(workers[0])
    assert service.rows(service.ended(job)) == right_rows
    service.delete(f"/v1/jobs/{job['id']}")
    eventually(lambda: not service.redis.keys("nearkin:job-partials:*"))


def test_a_small_job_passes_a_large_one_and_sigterm_lets_that_finish(service, right_rows, capfd):
    (worker,) = service.start_workers(1)
    large = service.submit("neighbors", TEXTS, k=2)
    eventually(lambda: ok(service.get(f"/v1/jobs/{large['id']}"))["progress"])
    service.run("neighbors", ["red fox", "red hen"])
    assert ok(service.get(f"/v1/jobs/{large['id']}"))["status"] == "running"

    family = psutil.Process(worker.pid).children(recursive=True)
    worker.terminate()
    assert worker.wait(60) == 0
    assert psutil.wait_procs(family, 5)[1] == []
    assert service.rows(large) == right_rows
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("limit", "code"), [({"max_job_seconds": 0.5}, "timed_out"), ({"max_job_bytes": 500_000_000}, "out_of_memory")]
)
def test_a_job_past_a_limit_fails_with_that_reason_and_the_next_one_runs(service, limit, code):
    service.start_workers(1, **limit)
    job = service.submit("vectorize", TEXTS, vectorizer={"lsa": 1000})
    following = service.submit("cluster", ["red fox " * 40_000, "blue hen"], k=1)
    assert service.ended(job)["error"]["code"] == code
    assert service.ended(following)["status"] == "succeeded"
