"""Waiting for jobs to end."""

from concurrent.futures import ThreadPoolExecutor

from nearkin.schema.errors import Code
from nearkin.store import jobs as jobs_module
from nearkin.store.jobs import Jobs
from tests.service import eventually
from tests.store.stores import posts, submit


def test_hundreds_wait_on_one_connection_and_each_wakes_for_its_own_job(store, monkeypatch):
    monkeypatch.setattr(jobs_module, "RECHECK_SECONDS", 600)
    jobs, reads = Jobs(store), []
    canceled, deleted = (submit(store, posts(2)) for _ in range(2))
    read = jobs.get
    monkeypatch.setattr(jobs, "get", lambda job_id: (read(job_id), reads.append(job_id))[0])
    with ThreadPoolExecutor(200) as pool:
        waits = {job_id: [pool.submit(jobs.wait, job_id, 30) for _ in range(100)] for job_id in (canceled, deleted)}
        eventually(lambda: len(reads) == 200 and store.redis.info("clients")["blocked_clients"] == 1)

        Jobs(store).cancel(canceled)
        assert {each.result(10).status for each in waits[canceled]} == {"canceled"}
        assert reads.count(deleted) == 100
        Jobs(store).delete(deleted)
        assert {each.exception(10).code for each in waits[deleted]} == {Code.NOT_FOUND}
