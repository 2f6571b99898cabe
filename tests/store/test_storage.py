"""A wrong storage, a full disk or a damaged blob gets a clear error, and costs nothing that was stored."""

import errno
import os
import shutil
import threading
from contextlib import suppress

import pyarrow as pa
import pytest
from redis import Redis, ResponseError

from nearkin.live import files
from nearkin.live.indexes import LiveIndexes
from nearkin.schema.errors import Problem
from nearkin.store import disks
from nearkin.store.blobs import Draft, drafting, read_tables
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.merging import tidy_collections
from nearkin.store.upkeep import sweep
from nearkin_workers.tasks import run_job
from tests.service import eventually, refused
from tests.store.stores import blob_files, collect, exported, opened, posts, submit, write

LARGE = posts(1500)


def problem_of(action, *arguments):
    with pytest.raises(Problem) as raised:
        action(*arguments)
    return f"{raised.value.code.name}: {raised.value.detail}"


def test_files_are_private_and_can_move(url, store, blobs, tmp_path):
    write(store, "c", LARGE)
    assert {path.stat().st_mode & 0o777 for path in (blobs, *blobs.rglob("*"))} == {0o700, 0o600}
    with opened(url, blobs.rename(tmp_path / "moved")) as moved:
        assert exported(moved, "c") == LARGE


def test_a_storage_can_be_added_and_then_takes_what_small_writes_add_up_to(url, store, blobs):
    with opened(url) as earlier:
        write(earlier, "old", LARGE)
    for start in range(0, 300, 30):
        write(store, "new", LARGE[start : start + 30])
    assert (exported(store, "old"), blob_files(blobs)) == (LARGE, set())
    tidy_collections(store)
    assert (exported(store, "old"), exported(store, "new")) == (LARGE, LARGE[:300])
    assert {batch.chunks for name in ("old", "new") for batch in Collections(store).state(name).snapshot.batches} == {0}


@pytest.mark.parametrize(("place", "mention"), [(None, "has no NEARKIN_STORAGE_URL"), ("typo", "lacks this store's")])
def test_a_process_with_the_wrong_storage_harms_nothing(url, store, tmp_path, place, mention):
    write(store, "c", LARGE)
    job_id = submit(store, collection="c")
    with opened(url, place and tmp_path / place) as lost:
        for attempt in ((exported, lost, "c"), (write, lost, "d", LARGE), (lost.storage.collect, 1)):
            assert mention in problem_of(*attempt)
        for _ in range(5):
            run_job(lost, "worker", 1, job_id)
    assert store.redis.hmget(f"nearkin:job:{job_id}", "status", "attempts") == [b"queued", b"0"]
    store.redis.zadd("nearkin:jobs-due", {job_id: 0})  # in place of waiting
    store.redis.delete("nearkin:queue:large")
    assert list(sweep(store)) == [job_id]
    run_job(store, "worker", 1, job_id)
    assert Jobs(store).get(job_id).status == "succeeded"
    assert not (tmp_path / "typo").exists()


def test_a_storage_that_goes_away_is_noticed(store, blobs, tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.store.storage.TRUSTED_SECONDS", 0)
    store.storage.check()
    blobs.rename(tmp_path / "away")
    assert "lacks this store's" in problem_of(store.storage.check)


def test_a_job_fails_in_the_end_if_the_storage_refuses_its_result(store, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    job_id = submit(store, posts(3))
    monkeypatch.setattr("nearkin.store.tables.LARGE_RESULT_BYTES", 0)
    monkeypatch.setattr("nearkin.store.files.Folder.write", refuse)
    for status in ("queued", "queued", "failed"):
        run_job(store, "worker", 1, job_id)
        assert Jobs(store).get(job_id).status == status
    assert "Permission denied" in Jobs(store).get(job_id).error.detail


def test_a_fresh_redis_leaves_the_files_of_another_store(url, store, blobs):
    write(store, "c", LARGE)
    first = blob_files(blobs)
    store.redis.flushall()
    with opened(url, blobs) as fresh:
        write(fresh, "c", LARGE)
        collect(fresh)
    assert blob_files(blobs) > first != set()
    assert exported(store, "c") == LARGE


def test_a_draft_stays_while_its_writer_lives_and_no_longer(url, blobs):
    table = pa.table({"a": ["text"]})
    with opened(url, blobs, lease_seconds=0.5) as store, drafting(store) as draft:
        refs = draft.add_tables([table], is_large=True)
        Draft(store, is_new_work=False).add_tables([table], is_large=True)  # as of a process that was killed
        assert len(blob_files(blobs)) == 2
        eventually(lambda: collect(store) or len(blob_files(blobs)) == 1)
        assert read_tables(store, refs) == [table]
    assert blob_files(blobs) == set()


@pytest.mark.parametrize("harm", ["changed", "cut", "removed"])
def test_a_damaged_file_is_named(store, blobs, harm):
    write(store, "c", LARGE)
    (path,) = blob_files(blobs)
    content = path.read_bytes()
    path.write_bytes(content[:1000] if harm == "cut" else content.replace(b"marker7end", b"marker8end"))
    if harm == "removed":
        path.unlink()
    assert problem_of(exported, store, "c").startswith(f"INTERNAL: The blob {path.name} in file://")


def test_a_blob_that_lost_an_early_chunk_is_not_published(url, monkeypatch):
    flush = Draft.flush

    def flush_and_lose(draft):
        flush(draft)
        draft._store.redis.hdel(f"nearkin:blob:{draft.blobs[0]}", 0)

    with opened(url) as store:
        job_id = submit(store, posts(3))
        monkeypatch.setattr(Draft, "flush", flush_and_lose)
        monkeypatch.setattr("nearkin.store.blobs.CHUNK_BYTES", 100)
        assert "lost part" in problem_of(write, store, "c", posts(3))
        assert "lost part" in problem_of(run_job, store, "worker", 1, job_id)
        assert (Collections(store).names(), Jobs(store).get(job_id).status) == ([], "running")


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_full_disk_is_named_and_keeps_no_draft(store, blobs, tmp_path, monkeypatch, is_foreseen):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write(store, "c", LARGE)
    stored, indexes = blob_files(blobs), LiveIndexes(store)
    with monkeypatch.context() as patch:
        if is_foreseen:
            patch.setattr(disks, "RESERVE_BYTES", shutil.disk_usage(tmp_path).total)
        else:
            patch.setattr(os, "fsync", no_space)
        assert problem_of(write, store, "d", LARGE).startswith("STORE_FULL: The disk that holds")
        assert f"holds {tmp_path / 'indexes'} is full" in problem_of(indexes.current, "c")
    assert (blob_files(blobs), list(tmp_path.rglob("*.draft"))) == (stored, [])
    assert indexes.current("c").row_of(7) == 7


def test_a_build_in_another_process_passes_its_problem_on(store, blobs, monkeypatch):
    write(store, "c", LARGE)
    blob_files(blobs).pop().unlink()
    monkeypatch.setattr(files, "LARGE_BYTES", 0)
    assert "is missing" in problem_of(LiveIndexes(store).current, "c")


def test_a_worker_waits_while_redis_is_busy(store, url):
    def keep_busy():
        with Redis.from_url(url) as redis:
            redis.eval("local t = redis.call('TIME') repeat local n = redis.call('TIME') until "
                       "(n[1] - t[1]) * 1e6 + n[2] - t[2] > 4e5", 0)  # fmt: skip

    def is_busy():
        with suppress(ResponseError):
            return not store.redis.ping()
        return True

    store.redis.config_set("busy-reply-threshold", 20)
    patient = Store(store.settings, persistent=True)
    threading.Thread(target=keep_busy).start()
    eventually(is_busy)
    assert sweep(patient) == {}
    assert patient.redis.config_set("busy-reply-threshold", 5000)
    assert patient.redis.info("errorstats")["errorstat_BUSY"]["count"] > 1
    patient.close()


def test_too_many_ids_to_delete_are_refused(api, name):
    body = b'{"ids": [' + b"1," * 1_000_000 + b"2]}"
    response = api.post(f"/v1/collections/{name}/documents/delete", content=body)
    refused(response, 413, "too_large", "1,000,001", "NEARKIN_MAX_DELETED_IDS")
