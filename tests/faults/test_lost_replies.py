"""A worker sends a script again when it hears no reply, though Redis may have run it."""

from contextlib import closing

from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin_workers.tasks import run_job
from tests.local_jobs import run
from tests.oracle import zipf_texts
from tests.service import running_api

TEXTS = zipf_texts(5000)


class LosingStore(Store):
    """Loses the first reply to each call of the `unlucky` scripts."""

    unlucky = ()

    def run(self, script, **arguments):
        if script in self.unlucky:
            super().run(script, **arguments)
        return super().run(script, **arguments)


def test_a_divided_job_ends_once_with_the_right_rows(redis_url):
    right_rows = run("neighbors", TEXTS).rows
    with closing(LosingStore(Settings(redis_url=redis_url))) as store, running_api(redis_url) as api:
        for store.unlucky in (["job_parts"], ["job_claim", "job_parts", "job_renew", "job_finish"]):
            job = api.submit("neighbors", TEXTS)
            store.redis.hset(f"nearkin:job:{job['id']}", "divisible", 1)
            run_job(store, "worker", 2, job["id"])

            assert api.rows(job) == right_rows
            assert store.redis.hget(f"nearkin:job:{job['id']}", "attempts") == b"1"
            api.delete(f"/v1/jobs/{job['id']}")
            assert store.redis.keys("nearkin:blob:*") == []
