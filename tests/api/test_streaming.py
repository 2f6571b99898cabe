"""Uploads of many pieces, through an API in this process whose pieces and memory budget are tiny."""

import gzip
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nearkin.api.app import create_app
from nearkin.api.service import Service
from nearkin.local.redis_server import running_redis
from nearkin.settings import Settings
from tests.service import eventually
from tests.store.stores import as_dicts, blob_files, exported, posts

NDJSON = {"Content-Type": "application/x-ndjson"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("streaming")


@pytest.fixture(scope="module")
def service(kernels, folder):
    tiny = {"piece_bytes": 3000, "request_memory_bytes": 4, "storage_url": (folder / "files").as_uri()}
    with running_redis(folder / "redis") as url, pytest.MonkeyPatch.context() as patch:
        patch.setattr("nearkin.formats.workspace.FREE_BYTES", 1000)
        patch.setattr("nearkin.store.batches.BATCH_BYTES", 2000)
        with closing((service := Service(Settings(redis_url=url, **tiny))).store):
            yield service


@pytest.fixture(scope="module")
def post(service):
    app = create_app(service)

    def post(path, status=200, **options):
        response = app.test_client().post(f"/v1/{path}", **options)
        assert response.status_code == status, response.text
        return response.json

    return post


def as_lines(documents):
    return "".join(f"{json.dumps(document)}\n" for document in documents).encode()


def test_many_uploads_at_once_share_a_budget_that_has_room_for_one_piece(service, post, name):
    sent = posts(12)
    table = "id,text\n" + "".join(f"{each['id']},{each['text']}\n" for each in sent)
    bodies = [
        {"data": as_lines(sent), "headers": NDJSON},
        {"data": gzip.compress(as_lines(sent))},
        {"json": sent},
        {"json": {"documents": sent}},
        {"data": {"file": (io.BytesIO(table.encode()), "a.csv"), "text_fields": "*"}},
    ]
    with ThreadPoolExecutor(len(bodies)) as senders:
        answers = senders.map(lambda at: post(f"collections/{name}{at}/documents", **bodies[at]), range(len(bodies)))
        assert list(answers) == [{"added": 12, "replaced": 0, "documents": 12}] * len(bodies)
    for at in range(len(bodies)):
        assert [each | {"id": int(each["id"])} for each in exported(service.store, f"{name}{at}")] == sent


def test_a_repeated_upload_names_the_ids_that_it_made_first(service, post, name):
    texts = [each["text"] for each in posts(10)]
    request = {"data": as_lines(texts), "headers": NDJSON | {"Idempotency-Key": name}}
    first = post(f"collections/{name}/documents", **request)
    assert post(f"collections/{name}/documents", **request) == first
    assert exported(service.store, name) == [{"text": t, "id": id} for t, id in zip(texts, first["ids"], strict=True)]
    other = post(f"collections/{name}/documents", 422, **request | {"data": as_lines([*texts, "one more"])})
    assert other["code"] == "idempotency_mismatch"


def test_a_fault_in_the_last_piece_leaves_nothing_behind(service, post, folder, name):
    before = set(service.store.redis.keys("nearkin:blob:*")), blob_files(folder / "files")
    lines = as_lines([*posts(12), {"id": "3", "text": "again"}])
    assert "line 4 and line 13" in post(f"collections/{name}/documents", 422, data=lines, headers=NDJSON)["detail"]
    assert (set(service.store.redis.keys("nearkin:blob:*")), blob_files(folder / "files")) == before
    assert service.collections.find(name) is None


def test_a_job_has_its_documents_in_order_and_another_can_give_them_other_ids(service, post):
    sent = [each | {"sku": f"s{each['id']}"} for each in posts(12)]
    body = json.dumps({"type": "neighbors", "documents": sent, "k": 3})
    job = post("jobs", 202, data=body, content_type="application/json")
    later = post("jobs", 202, json={"type": "neighbors", "from_job": job["id"], "id_field": "sku"})
    assert job["params"]["k"] == 3
    for each, field in ((job, "id"), (later, "sku")):
        documents = service.jobs.source(each["id"])[1].documents()
        assert as_dicts(documents) == sent
        assert documents.table["id"].to_pylist() == [json.dumps(own[field]) for own in sent]
        assert documents.sequences().tolist() == list(range(1, 13))


def test_all_text_of_a_large_collection_is_found_in_a_sample(post, name, monkeypatch):
    monkeypatch.setattr("nearkin.store.batches._SAMPLED_BATCHES", 2)
    remarks = {4: {"middle": "in a batch that is not read"}, 11: {"last": "in the last batch of all"}}
    post(f"collections/{name}/documents", json=[each | remarks.get(each["id"], {}) for each in posts(12)])
    job = post("jobs", 202, json={"type": "neighbors", "collection": name, "text_fields": ["text", "*"]})
    assert job["params"]["text_fields"] == ["text", "last"]


def test_lines_are_drafted_as_they_arrive_and_a_stalled_sender_blocks_nobody(service, post, folder, name, monkeypatch):
    class Stalling(io.BytesIO):
        def read(self, size):
            if self.tell() >= 20_000:
                assert may_go_on.wait(30)
            return super().read(min(size, 1000))

    for constant in ("formats.decoding.BLOCK_BYTES", "formats.decoding._SEARCHED_BYTES", "api.uploads.HELD_BYTES"):
        monkeypatch.setattr(f"nearkin.{constant}", 1000)
    may_go_on, before, body = threading.Event(), blob_files(folder / "files"), Stalling(as_lines(posts(30)))
    with ThreadPoolExecutor(1) as sender:
        stalled = sender.submit(post, f"collections/{name}/documents", input_stream=body, headers=NDJSON)
        try:
            eventually(lambda: len(blob_files(folder / "files") - before) >= 3)
            assert post(f"collections/{name}/documents", json=posts(8))["documents"] == 8
        finally:
            may_go_on.set()
    assert stalled.result() == {"added": 22, "replaced": 8, "documents": 30}
