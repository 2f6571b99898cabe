from contextlib import closing
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis import Redis

from nearkin.documents.intake import take_in
from nearkin.formats.records import Records
from nearkin.schema.collections import CollectionSettings
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Problem
from nearkin.settings import Settings
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.merging import tidy_collections
from nearkin.store.writes import Writer
from tests.oracle import SKLEARN, assert_neighbors, cosines, without_self, zipf_texts
from tests.service import eventually, ok, refused, running_api


def test_settings_are_kept_and_never_remove_documents(api, name):
    path = f"/v1/collections/{name}"
    assert ok(api.put(path, json={"text_fields": ["title^2", "body"], "id_field": "sku"}), 201)["documents"] == 0
    api.write(name, [{"sku": 1, "title": "foxes", "body": "red"}, {"sku": 2, "title": "fox", "body": "red"}])
    changed = ok(api.put(path, json={"vectorizer": {"stem": True}}))
    assert (changed["documents"], changed["text_fields"], changed["id_field"]) == (2, ["title^2", "body"], "sku")
    assert changed in ok(api.get("/v1/collections"))["collections"]

    assert api.rows(api.run("duplicates", collection=name))[1]["duplicate_of"] == 1
    assert api.rows(api.run("duplicates", collection=name, vectorizer={}))[1]["duplicate_of"] is None
    refused(api.post(f"{path}/documents?text_fields=title", json=[{"sku": 3, "title": "a"}]), 409, "conflict", "PUT")
    refused(api.post(f"{path}/documents", json=[{"sku": 3, "name": "a"}]), 422, "invalid_parameter", "title")
    assert api.write(name, [{"sku": 3, "title": "no body"}])["added"] == 1
    assert ok(api.patch(f"{path}/documents/3", json={"Title": "new"})) == {"sku": 3, "title": "new"}
    refused(api.put(path, json={"id_field": "title"}), 409, "conflict", "replace_all")
    refused(api.put(path, json={"text_fields": ["title", "bdy"]}), 422, "invalid_parameter", "bdy")
    assert ok(api.put(path, json={"text_fields": ["body"]}))["text_fields"] == ["body"]
    refused(api.put(path, json={"vectorizer": {"lsa": 5}}), 422, "invalid_parameter", "lsa")
    assert api.delete(path).status_code == 204
    refused(api.get(path), 404, "not_found", name)


def test_documents_under_the_default_id_fix_the_id_field(api, name):
    path, new = f"/v1/collections/{name}", [{"id": 2, "sku": "b", "text": "hen"}]
    api.write(name, [{"id": 1, "text": "fox"}])
    refused(api.post(f"{path}/documents?id_field=sku", json=new), 409, "conflict", "replace_all")
    refused(api.post(f"{path}/check", json={"documents": new, "id_field": "sku", "add": True}), 409, "conflict")
    assert api.write(name, new, id_field="id")["documents"] == 2
    assert api.write(name, new, id_field="sku", replace_all=True)["documents"] == 1


def test_a_write_that_was_overtaken_by_another_id_field_is_refused(api, shared_redis, name):
    api.write(name, [{"id": 1, "text": "fox"}])
    api.write(f"{name}-sku", [{"sku": 1, "text": "fox"}], id_field="sku")
    intake = take_in(Records.of_json([b'{"id": 2, "sku": 3, "text": "hen"}'], str), FieldChoice())
    with closing(Store(Settings(redis_url=shared_redis))) as store:
        for late in (
            lambda: Writer(store, name).write(intake, "sku"),
            lambda: Writer(store, f"{name}-sku").write(intake, None),
            lambda: Collections(store).put(name, CollectionSettings(id_field="sku")),
        ):
            with pytest.raises(Problem, match="changed"):
                late()


@pytest.mark.parametrize(
    "job",
    [
        {"type": "neighbors", "text_fields": ["title", "bdy"]},
        {"type": "duplicates", "within": ["bdy"]},
        {"type": "train", "target": "bdy"},
    ],
)
def test_a_job_on_a_collection_needs_the_fields_that_it_names(api, name, job):
    api.write(name, [{"title": "fox", "body": "red"}] * 3, text_fields="title")
    refused(api.post("/v1/jobs", json=job | {"collection": name}), 422, "invalid_parameter", "bdy", "body")


def test_a_job_may_repeat_the_collections_text_fields_though_one_is_unused(api, name):
    ok(api.put(f"/v1/collections/{name}", json={"text_fields": ["title", "body"]}), 201)
    api.write(name, [{"body": "red fox"}, {"body": "red hen"}])
    first = api.run("neighbors", collection=name)
    assert api.rows(api.run("neighbors", collection=name, text_fields=["title", "body"])) == api.rows(first)


def test_within_a_field_that_the_filter_leaves_out_fails_and_says_so(api, name):
    api.write(name, [{"text": "fox", "new": False, "customer": 1}, *[{"text": "hen", "new": True}] * 2])
    job = api.ended(api.submit("duplicates", collection=name, within=["customer"], filter={"new": True}))
    assert "passes `filter`" in job["error"]["detail"]


def test_a_patch_cannot_grow_a_document_past_the_limit(api, shared_redis, name):
    api.write(name, [{"id": 1, "text": "x" * 600}])
    with running_api(shared_redis, max_document_bytes=1000) as strict:
        refused(strict.patch(f"/v1/collections/{name}/documents/1", json={"more": "x" * 600}), 413, "too_large")


@pytest.mark.parametrize("id", [7, "007", 10**30, "https://a.example//b?c=1#d", "/", "delete", "日本 語\n", "%2F"])
def test_a_document_comes_back_as_it_was_sent(api, name, id):
    document = {"year": 1.5, "text": "red", "id": id, "nested": {"list": [None, True, 10**25]}}
    path = f"/v1/collections/{name}/documents/{quote(str(id), safe='')}"
    api.write(name, [document])
    assert list(ok(api.get(path)).items()) == list(document.items())
    assert api.delete(path).status_code == 204
    refused(api.get(path), 404, "not_found")
    refused(api.delete(path), 404, "not_found")


def test_a_number_and_its_digits_name_the_same_document(api, name):
    api.write(name, [{"id": 7, "text": "a"}, {"id": "007", "text": "b"}])
    assert api.write(name, [{"id": "7", "text": "c"}]) == {"added": 0, "replaced": 1, "documents": 2}


def test_generated_ids_are_returned_and_survive_a_retry(api, name):
    def write():
        body = ["red", {"id": 5, "text": "hen"}, {"text": "fox", "tag": 1}]
        return ok(api.post(f"/v1/collections/{name}/documents", json=body, headers={"Idempotency-Key": name}))

    first = write()
    assert write() == first
    assert [document["id"] for document in api.export(name)] == first["ids"]
    assert api.write(name, ["red"])["documents"] == 4


def test_a_write_is_all_or_nothing(api, name):
    api.write(name, [{"id": 1, "text": "a"}])
    refused(api.post(f"/v1/collections/{name}/documents", json=[{"id": 1, "text": "b"}, 5]), 422, "invalid_document")
    empty = {"content": b"", "headers": {"Content-Type": "text/csv"}}
    refused(api.post(f"/v1/collections/{name}/documents?replace_all=true", **empty), 422, "invalid_file", "[]")
    assert api.export(name) == [{"id": 1, "text": "a"}]
    assert api.write(name, [{"id": 2, "text": "c"}], replace_all=True) == {"added": 1, "replaced": 0, "documents": 1}
    assert api.export(name) == [{"id": 2, "text": "c"}]


def test_a_job_keeps_the_collection_as_it_stood(api, name):
    texts = zipf_texts(1200)
    api.write(name, [{"id": row, "text": text, "padding": "x" * 2000} for row, text in enumerate(texts)])
    job = api.submit("neighbors", collection=name, vectorizer=SKLEARN)
    api.write(name, [{"id": 0, "text": "changed"}])
    api.delete(f"/v1/collections/{name}")
    rows = api.rows(api.ended(job), fields="text")
    assert [row["document"]["text"] for row in rows] == texts
    assert_neighbors(rows, without_self(cosines(texts)), 10)


def test_a_document_larger_than_a_chunk(api, name):
    document = {"id": 1, "text": " ".join(str(number * 2654435761 % 2**32) for number in range(400_000))}
    api.write(name, [document])
    assert api.export(name) == [document]


writes = st.lists(st.integers(0, 12), unique=True, max_size=5) | st.integers(0, 12)


@settings(max_examples=25)
@given(st.lists(writes, min_size=10, max_size=40))
def test_any_writes_leave_what_a_dict_would_hold_before_and_after_merging(api, shared_redis, steps):
    store, path, expected = Store(Settings(redis_url=shared_redis)), "/v1/collections/modelled", {}
    api.write("modelled", [], replace_all=True)
    for turn, step in enumerate(steps):
        if isinstance(step, int):
            assert api.delete(f"{path}/documents/{step}").status_code == (204 if expected.pop(step, None) else 404)
        else:
            documents = [{"id": id, "text": f"turn {turn}"} for id in step]
            replaced = sum(expected.pop(id, None) is not None for id in step)
            expected |= dict(zip(step, documents, strict=True))
            counts = {"added": len(step) - replaced, "replaced": replaced, "documents": len(expected)}
            assert api.write("modelled", documents) == counts
        if turn % 9 == 8:
            tidy_collections(store)
    store.close()

    assert api.export("modelled") == list(expected.values())
    assert {id: ok(api.get(f"{path}/documents/{id}")) for id in expected} == expected
    rows, page = [], {"next_cursor": 0}
    while page["next_cursor"] is not None:
        page = ok(api.get(f"{path}/documents", params={"limit": 3, "cursor": page["next_cursor"]}))
        rows += page["rows"]
    assert rows == list(expected.values())


def test_workers_merge_small_writes(api, shared_redis, name):
    for number in range(40):
        api.write(name, [{"id": number % 25, "text": "a"}])
    with Redis.from_url(shared_redis, decode_responses=True) as redis:
        batches = "nearkin:batches:" + redis.hget(f"nearkin:collection:{name}", "uuid")
        eventually(lambda: redis.zcard(batches) < 8)
    assert [document["id"] for document in api.export(name)] == [*range(15, 25), *range(15)]
