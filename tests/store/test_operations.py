"""Whatever is done to a collection, and wherever its blobs are, it holds what a dict would."""

import io
import random
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nearkin.documents.fingerprints import distinct_places, fingerprints_of
from nearkin.formats.columns import as_table
from nearkin.live.indexes import LiveIndexes
from nearkin.schema.errors import Problem
from nearkin.store import backup, batches, blobs, erasure, ids, merging, writes
from nearkin.store.backup import back_up, restore
from nearkin.store.collections import Collections
from nearkin.store.jobs import Jobs
from nearkin.store.merging import tidy_collections
from tests.store.stores import (
    as_dicts,
    blob_files,
    erase,
    exported,
    files_with,
    opened,
    posts,
    remove,
    submit,
    write,
    write_table,
)


@pytest.fixture
def in_miniature(monkeypatch):
    """Lowers each threshold, so that a few dozen documents take the ways of millions."""
    for modules, name, value in [
        ((ids, writes, merging), "FEW_IDS", 6),
        ((batches, merging), "BATCH_BYTES", 400),
        ((blobs,), "FILE_BYTES", 1500),
        ((backup, merging), "FILED_BYTES", 300),
        ((merging,), "SMALL_BYTES", 100),
        ((merging,), "FEWEST_TO_MERGE", 3),
        ((erasure,), "FEWEST_TO_FORGET", 10),
        ((ids,), "_BUCKET_ENTRIES", 3),
        ((ids,), "_ENTRIES_AT_ONCE", 20),
    ]:
        for module in modules:
            monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("seed", range(2))
def test_generated_operations(url, tmp_path, in_miniature, seed):
    chance, folder = random.Random(seed), tmp_path / "blobs"
    expected, ever, jobs = {}, set(), {}
    with opened(url, folder if seed else None, index_dir=tmp_path / "indexes") as store:
        collections, indexes = Collections(store), LiveIndexes(store)
        write(store, "c", [])
        for turn in range(70):
            chosen = chance.sample(range(80), chance.choice([1, 1, 2, 5, 12, 60]))
            step = chance.choices(["write", "remove", "tidy", "erase", "swap", "job"], [10, 4, 4, 1, 0.3, 1])[0]
            if step in ("write", "swap"):
                sent = [{"id": chance.choice([id, str(id)]), "text": f"<{id} in turn {turn}>"} for id in chosen]
                expected = {} if step == "swap" else expected
                replaced = sum(expected.pop(id, None) is not None for id in chosen)
                expected |= zip(chosen, sent, strict=True)
                ever |= {each["text"] for each in sent}
                counts = {"added": len(sent) - replaced, "replaced": replaced, "documents": len(expected)}
                assert write(store, "c", sent, replace_all=step == "swap") == counts
            elif step == "remove":
                deleted = sum(expected.pop(id, None) is not None for id in chosen)
                assert remove(store, "c", chosen + chosen[:1]) == {"deleted": deleted, "documents": len(expected)}
            elif step == "tidy":
                tidy_collections(store)
            elif step == "job" and expected:
                job_id = submit(store, collection="c")
                jobs[job_id] = Jobs(store).source(job_id)[1], list(expected.values())
            elif step == "erase":
                erase(store)
                held = {each["text"] for _, own in [(0, expected.values()), *jobs.values()] for each in own}
                stored = b"".join(path.read_bytes() for path in blob_files(folder)) + b"".join(
                    value for name in store.redis.keys("nearkin:blob:*") for value in store.redis.hvals(name)
                )
                assert {text for text in ever if text.encode() in stored} == held

            snapshot = collections.state("c").snapshot
            assert (as_dicts(snapshot.documents()), snapshot.count()) == (list(expected.values()), len(expected))
            if chosen[0] in expected:
                assert as_dicts(collections.document("c", str(chosen[0]))) == [expected[chosen[0]]]
            else:
                with pytest.raises(Problem, match="no document"):
                    collections.document("c", str(chosen[0]))
            if chance.random() < 0.3:
                live = indexes.current("c")
                rows = {id: row for id in range(80) if (row := live.row_of(id)) is not None}
                assert {id: live.documents.document(row) for id, row in rows.items()} == expected

        for job_id, (snapshot, documents) in jobs.items():
            assert as_dicts(snapshot.documents()) == documents
            Jobs(store).delete(job_id)
        collections.delete("c")
        erase(store)
        assert (store.redis.keys("nearkin:blob:*"), blob_files(folder)) == ([], set())


def test_large_and_small_writes_at_once_lose_nothing(store, in_miniature):
    def keep_writing(writer, count):
        for turn in range(12):
            sent = [{"id": f"{writer} {turn // 2} {row}", "text": str(turn)} for row in range(count)]
            assert write(store, "c", sent)["replaced"] == turn % 2 * count
            tidy_collections(store)

    threads = [threading.Thread(target=keep_writing, args=each) for each in enumerate([1, 3, 20, 30])]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert [each["text"] for each in exported(store, "c") if int(each["text"]) % 2 == 0] == []
    assert len(exported(store, "c")) == Collections(store).get("c").documents == 6 * 54


def test_a_large_write_leaves_little_in_redis_and_gives_its_scripts_no_ids(store):
    store.redis.config_resetstat()
    write(store, "c", posts(30_000, 100))
    assert remove(store, "c", range(10_000))["deleted"] == 10_000
    assert store.redis.info("stats")["total_commands_processed"] < 2000
    assert sum(store.redis.memory_usage(name, samples=0) for name in store.redis.scan_iter()) < 50 * 30_000


def test_a_merge_keeps_the_types_of_columns(store):
    for row in range(18):
        write_table(store, "c", {"id": [row], "text": ["a"], "n": pa.array([1], ["int8", "int64"][row // 9])})
    tidy_collections(store)
    pieces = Collections(store).state("c").snapshot.pieces()
    assert [(len(piece), piece["document"].type["n"].type) for piece in pieces] == [(9, pa.int8()), (9, pa.int64())]


def test_frames_of_other_lengths_and_categories_merge(store):
    sizes = [["S", "M"], ["S", "M", "L"], ["XL"]] * 3
    for turn, own in enumerate(sizes):
        size = pd.Categorical(own, own, ordered=True)
        write_table(store, "c", pd.DataFrame({"id": [f"{turn}{each}" for each in own], "text": "a", "size": size}))
    for count in (9, 1):
        snapshot = Collections(store).state("c").snapshot
        size = as_table(snapshot.documents().table["document"]).to_pandas()["size"]
        assert (len(snapshot.batches), list(size.cat.categories)) == (count, ["S", "M", "L", "XL"])
        assert size.tolist() == [each for own in sizes for each in own]
        tidy_collections(store)


def test_a_late_fold_brings_no_deleted_id_back(store, in_miniature):
    for documents in (posts(8, 9)[:4], posts(8, 9)[4:]):
        write(store, "c", documents)
    run = store.run

    def delete_first(script, *arguments, **named):
        if script == "ids_fold":
            assert remove(store, "c", range(8))["deleted"] == 8
        return run(script, *arguments, **named)

    store.run = delete_first
    tidy_collections(store)
    assert write(store, "c", posts(2)) == {"added": 2, "replaced": 0, "documents": 2}


def test_a_backup_restores_into_each_kind_of_storage(url, s3, tmp_path, in_miniature):
    documents, file = posts(60, 20), io.BytesIO()
    with opened(url, tmp_path / "first") as store:
        write(store, "c", documents)
        job_id = submit(store, collection="c")
        remove(store, "c", range(0, 60, 2))
        write(store, "c", documents[1:2])
        back_up(store, file)
    for storage in (bucket := s3.new_url(), None, tmp_path / "second"):
        with opened(url, storage) as store:
            store.redis.flushall()
            restore(store, file)
            back_up(store, file := io.BytesIO())
            erase(store)
            assert exported(store, "c") == documents[3::2] + documents[1:2]
            assert as_dicts(Jobs(store).source(job_id)[1].fetch(np.array([9, 2, 9]))) == [
                documents[at] for at in (8, 1, 8)
            ]
            assert write(store, "c", documents[:4])["replaced"] == 2
            if storage == bucket:
                assert len(s3.objects(bucket)) > 2
                Jobs(store).delete(job_id)
                Collections(store).delete("c")
                erase(store)
                assert [path.rpartition("/")[2] for path in s3.objects(bucket)] == ["store"]
    assert files_with("marker", tmp_path / "second")


def test_fingerprints_that_differ_only_in_their_last_bits_are_told_apart():
    chance = np.random.default_rng(0)
    prints = (
        (chance.integers(0, 2, (3000, 12)) * np.array([1, *[0] * 5, 1, 128, 1, 0, 1, 1]))
        .astype(np.uint8)
        .view("V12")
        .ravel()
    )
    assert prints[distinct_places(prints)].tolist() == list(dict.fromkeys(prints.tolist()))


def test_fingerprints_are_siphash():
    """The digests are those of `openssl mac SIPHASH`, with one and three rounds, and the key 00 01 ... 0f."""
    digests = {
        "": "e77ebcb22788a5befd62db6a",
        "abcdefg": "dfc70bd4762b173ecce9e9ca",
        "ünïcödé id, longer": "753dad7a54943bc1f92e2a79",
        "abcdefgh": "73a0265a47fcbd46c8ab9f0f",
    }
    found = fingerprints_of(pa.array(["left out", *list(digests) * 5000])[1:])
    assert found.tobytes().hex() == "".join(digests.values()) * 5000
