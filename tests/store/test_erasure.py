"""What was deleted is soon in no file."""

import json
import os
import time

import pandas as pd

from nearkin.analyses.match.fields import ComparedField
from nearkin.engine.matching.lists import Kind
from nearkin.live.indexes import LiveIndexes
from nearkin.store import erasure
from nearkin.store.collections import Collections
from nearkin.store.connection import Idempotency, Store
from nearkin.store.merging import merge, tidy_collections
from nearkin.store.writes import Writer
from tests.service import eventually, ok, running_api, running_worker
from tests.store.stores import (
    blob_files,
    erase,
    exported,
    files_with,
    intake_of,
    posts,
    remove,
    submit,
    write,
    write_table,
)


def test_each_way_of_deleting_clears_every_file_of_a_running_service(server, url, tmp_path):
    settings = {"storage_url": (tmp_path / "blobs").as_uri(), "index_dir": tmp_path / "indexes", "erase_seconds": 1}

    def holders(text):
        try:
            return files_with(text, server[1]) + files_with(text, tmp_path)
        except FileNotFoundError:  # it was removed while we looked
            return holders(text)

    with running_worker(url, 1, 1, **settings), running_api(url, **settings) as api:
        api.write("posts", posts(1500))
        api.write("swapped", ["the swapped text"])
        api.write("dropped", ["the dropped text"])
        api.write("small", [{"id": "the-private-id", "text": "a small write"}, {"id": 2, "text": "stays"}])
        own = api.run("cluster", ["trainedword apple", "trainedword pear"] * 3, k=2, model="topics")
        for name in ("posts", "swapped", "dropped", "small"):
            ok(api.post(f"/v1/collections/{name}/search", json={"query": "text"}))
        gone = [f"marker{row}end" for row in (1, 2, 3, 4)]
        gone += ["the swapped text", "the dropped text", "a small write", "the-private-id", "trainedword"]
        assert all(map(holders, gone))

        api.delete("/v1/collections/posts/documents/1")
        api.post("/v1/collections/posts/documents/delete", json={"filter": {"id": 2}})
        api.write("posts", [{"id": 3, "text": "replaced"}])
        api.patch("/v1/collections/posts/documents/4", json={"text": "patched"})
        api.write("swapped", ["another"], replace_all=True)
        for path in ("collections/dropped", "collections/small/documents/the-private-id", "models/topics"):
            api.delete(f"/v1/{path}")
        api.delete(f"/v1/jobs/{own['id']}")
        later = api.submit("duplicates", collection="posts")
        api.delete("/v1/collections/posts/documents/5")

        eventually(lambda: not any(map(holders, gone)))
        assert api.rows(api.ended(later), fields="text")[1]["document"]["text"].strip() == "word5 marker5end"
        hits = ok(api.post("/v1/collections/posts/search", json={"query": "patched marker5end marker6end"}))
        assert {hit["id"] for hit in hits["results"]} == {4, 6}


def test_no_batch_keeps_bytes_of_the_next(store, blobs, monkeypatch):
    monkeypatch.setattr("nearkin.store.blobs.FILE_BYTES", 1)
    write(store, "c", [{"text": f"marker{row}end".ljust(1003), "id": row} for row in range(1500)])
    first_of_next = Collections(store).state("c").snapshot.batches[0].rows
    remove(store, "c", [first_of_next])
    erase(store)
    assert files_with(f"marker{first_of_next}end", blobs) == []


def test_a_stream_of_deletions_is_erased_in_one_pass_when_its_time_has_come(store):
    patient = Store(store.settings.model_copy(update={"erase_seconds": 300}))
    write(store, "c", posts(1500))
    remove(store, "c", [0])
    marked = store.redis.zscore("nearkin:erasures-wanted:collection", "c")
    for row in range(1, 5):
        remove(store, "c", [row])
        erasure.erase_due(patient)
        tidy_collections(patient)
    patient.close()
    assert store.redis.zscore("nearkin:erasures-wanted:collection", "c") == marked
    assert sum(batch.rows for batch in Collections(store).state("c").snapshot.batches) == 1500
    erase(store)
    assert sum(batch.rows for batch in Collections(store).state("c").snapshot.batches) == 1495


def test_an_erasure_that_a_merge_overtakes_looks_again(store, monkeypatch):
    for document in posts(10, 20):
        write(store, "c", [document])
    before, swap = Collections(store).state("c"), erasure.swap_batches
    remove(store, "c", [3])

    def swap_late(*arguments):
        monkeypatch.undo()
        merge(before, [before.snapshot.batches])  # it has not seen the deletion
        assert not swap(*arguments)

    monkeypatch.setattr(erasure, "swap_batches", swap_late)
    erase(store)
    assert sum(batch.rows for batch in Collections(store).state("c").snapshot.batches) == len(exported(store, "c")) == 9


def test_jobs_go_on_sharing_their_collections_files(store, blobs):
    write(store, "c", posts(1500))
    remove(store, "c", [0])
    for _ in range(3):
        submit(store, collection="c")
    erase(store)
    assert (len(blob_files(blobs)), files_with("marker0end", blobs)) == (1, [])


def test_no_part_of_a_frame_keeps_the_categories_of_another(server, store):
    frame = pd.DataFrame({"id": [1, 2], "text": ["a", "b"], "who": pd.Categorical(["Ann Private", "Bo"])})
    write_table(store, "c", frame[:1])
    write_table(store, "c", frame[1:])
    assert files_with("Ann Private", server[1])
    remove(store, "c", [1])
    erase(store)
    assert files_with("Ann Private", server[1]) == []


def test_a_download_keeps_its_documents_until_it_ends(store, blobs):
    write(store, "c", posts(1500))
    with Collections(store).pinned("c") as state:
        Collections(store).delete("c")
        erase(store)
        assert len(state.snapshot.documents()) == 1500
    erase(store)
    assert files_with("marker", blobs) == []


def test_a_kept_answer_loses_its_quotations(server, store):
    conflict = {"a": 1, "b": 2, "a_text": "quoted 5 mg", "b_text": "quoted 50 mg"}
    request, note = Idempotency("key", "request"), json.dumps([{"id": 1, "conflicts": [conflict]}, {"id": 3}])
    Writer(store, "c", request).write(intake_of([{"id": 1, "text": "a"}]), None, note=note)
    remove(store, "c", [1])
    erase(store)
    assert files_with("quoted 5", server[1]) == []
    blank = conflict | {"a_text": "", "b_text": ""}
    assert json.loads(store.first_answer(request)["note"]) == [{"id": 1, "conflicts": [blank]}, {"id": 3}]


def test_the_index_for_a_matcher_loses_deleted_text_and_goes_when_unused(store, tmp_path):
    write(store, "c", [{"id": 1, "text": "marker"}, {"id": 2, "text": "other"}])
    indexes, fields = LiveIndexes(store), (ComparedField("text", ("text",), ("text",), Kind.NAME),)
    indexes.current("c", fields)
    (index,) = tmp_path.rglob("*.view/*.index")
    assert b"marker" in index.read_bytes()
    remove(store, "c", [1])
    time.sleep(store.settings.erase_seconds)
    indexes.tidy()
    assert list(tmp_path.rglob("*.index")) == []
    os.utime(index.with_name("in-use"), (0, 0))
    indexes.tidy()
    assert not index.parent.exists()


def test_a_dead_builders_draft_goes_and_a_good_index_stays(store, tmp_path):
    write(store, "c", posts(3))
    indexes = LiveIndexes(store)
    indexes.current("c")
    (index,) = tmp_path.rglob("*.index")
    index.with_name("1.draft").write_text("marker")
    write(store, "c", posts(5)[3:])
    time.sleep(store.settings.erase_seconds)
    indexes.tidy()
    assert files_with("marker", tmp_path) == [index]
