import os
import secrets
import signal
from contextlib import ExitStack

from redis import Redis

from nearkin.local.redis_server import running_redis
from tests.oracle import zipf_texts
from tests.service import eventually, ok, refused, running_api, running_worker

JOB = {"type": "neighbors", "documents": ["a"]}


def test_while_redis_is_dead_the_answer_is_503_and_afterwards_nothing_is_lost(kernels, tmp_path_factory):
    folder, first_run = tmp_path_factory.mktemp("restart"), ExitStack()
    url = first_run.enter_context(running_redis(folder))
    with first_run, Redis.from_url(url) as redis, running_api(url) as api, running_worker(url, 2, 1):
        api.write("news", [{"id": 1, "text": "red"}])
        job = api.submit("neighbors", zipf_texts(40_000, 40), k=1)
        eventually(lambda: ok(api.get(f"/v1/jobs/{job['id']}"))["status"] == "running")
        os.kill(redis.info()["process_id"], signal.SIGKILL)
        first_run.close()

        for response in (api.post("/v1/jobs", json=JOB), api.get("/v1/collections/news"), api.get("/readyz")):
            refused(response, 503, "unavailable", "Redis")
            assert response.headers["Retry-After"] == "1"
        assert api.answers("/healthz")

        with running_redis(folder):
            assert len(api.rows(api.ended(job))) == 40_000
            assert api.export("news") == [{"id": 1, "text": "red"}]
            assert api.run("neighbors", collection="news")


def test_a_full_redis_refuses_new_work_and_still_lets_go_of_old(redis_url):
    with Redis.from_url(redis_url) as redis, running_api(redis_url) as api:
        job = api.submit(**JOB)
        api.write("news", ["red"])
        redis.config_set("maxmemory", redis.info()["used_memory"] + 3_000_000)
        refused(api.post("/v1/collections/news/documents", json=[secrets.token_hex(4_000_000)]), 507, "store_full")
        redis.config_set("maxmemory", 1)
        refused(api.post("/v1/jobs", json=JOB), 507, "store_full")
        refused(api.put("/v1/collections/other"), 507, "store_full")
        assert len(api.export("news")) == 1
        assert [api.delete(path).status_code for path in (f"/v1/jobs/{job['id']}", "/v1/collections/news")] == [
            204,
            204,
        ]
        assert redis.keys("nearkin:blob:*") == []


def test_a_job_that_ends_while_redis_is_full_waits_for_room(redis_url):
    with Redis.from_url(redis_url) as redis, running_api(redis_url) as api, running_worker(redis_url, 1, 1):
        job = api.submit("neighbors", zipf_texts(40_000, 40), k=1)
        eventually(lambda: ok(api.get(f"/v1/jobs/{job['id']}"))["status"] == "running")
        redis.config_set("maxmemory", 1)
        eventually(lambda: redis.info("commandstats")["cmdstat_hset"]["rejected_calls"])
        redis.config_set("maxmemory", 0)
        assert len(api.rows(api.ended(job))) == 40_000


def test_a_store_of_a_newer_format_is_refused_untouched(redis_url):
    with Redis.from_url(redis_url) as redis, running_api(redis_url) as api:
        redis.set("nearkin:format", "3")
        for response in (api.post("/v1/jobs", json=JOB), api.put("/v1/collections/news"), api.get("/readyz")):
            refused(response, 503, "unavailable", "newer")
        assert redis.keys() == [b"nearkin:format"]
