"""A lookup reads one state of a collection, which has every write that was answered before it."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from nearkin.engine.lookup.index import Index
from nearkin.engine.lookup.queries import query_at
from nearkin.engine.lookup.segment import COSINE, build_segment
from nearkin.engine.team import ALONE, Team
from nearkin.engine.text.counting import count_terms
from nearkin.live import files, sealed, views
from nearkin.live.lookups import similar
from nearkin.schema.collections import CollectionSettings
from nearkin.schema.documents import TextField
from nearkin.schema.lookups import SimilarQuery
from nearkin.schema.vectorizer import Vectorizer
from nearkin.store.ids import FEW_IDS
from nearkin.store.merging import tidy_collections
from nearkin.store.writes import Writer
from tests.live.test_changing_collection import VECTORIZERS
from tests.oracle import SKLEARN, cosines, without_self, zipf_texts
from tests.store.stores import intake_of, remove, write

LARGE = [{"id": f"large{row}", "text": "blue jay"} for row in range(2 * FEW_IDS + 1)]


def test_readers_beside_a_writer_see_whole_states_that_stay_as_they_are(service, name, monkeypatch):
    monkeypatch.setattr(sealed, "PARTITION_BYTES", 2000)
    service.collections.put(name, CollectionSettings(vectorizer=SKLEARN))
    texts, chance, done = zipf_texts(2000, 6, 400), random.Random(0), threading.Event()
    stored, states, answered = {}, {}, []

    def change(turn):
        ids = chance.sample(range(1, 300), 40)
        for id in ids:
            stored.pop(id, None)
        if turn % 4 == 3:
            remove(service.store, name, ids)
        else:
            written = {id: chance.choice(texts) for id in ids} | ({} if turn else {0: "w0 w1 w7"})
            stored.update(written)
            write(service.store, name, [{"id": id, "text": text, "odd": id % 2} for id, text in written.items()])
        states[sequence := service.collections.state(name).sequence] = dict(stored)
        answered.append(sequence)
        if turn % 9 == 0:
            tidy_collections(service.store)

    def ask(live, query):
        return msgspec.json.decode(msgspec.json.encode(similar(live, SimilarQuery(id=0, k=300, **query))))

    def read(query):
        seen = {}
        while not done.wait(0.001):
            latest, live = answered[-1], service.indexes.current(name)
            assert live.sequence >= latest
            seen[live.sequence] = live, query, ask(live, query)
        return seen.values()

    change(0)
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, query) for query in ({}, {"min_score": 0.5}, {"filter": {"odd": 1}})]
        try:
            for turn in range(1, 48):
                change(turn)
        finally:
            done.set()
    scores = {sequence: without_self(cosines(list(state.values()))) for sequence, state in states.items()}
    for live, query, hits in (each for reader in readers for each in reader.result()):
        ids = list(states[live.sequence])
        own = zip(ids, scores[live.sequence][ids.index(0)], strict=True)
        least = query.get("min_score", 1e-12)
        expected = {id: score for id, score in own if score >= least and (id % 2 or "filter" not in query)}
        assert {hit["id"]: hit["score"] for hit in hits} == pytest.approx(expected, abs=2e-12)
        assert ask(live, query) == hits


@pytest.mark.parametrize("vectorizer", VECTORIZERS)
def test_a_high_threshold_finds_what_the_full_scan_does(kernels, vectorizer):
    options, texts = Vectorizer(**vectorizer), zipf_texts(3000, 8)
    first, later, asked = (
        views.corpus_of(some, [TextField("text")])
        for some in (texts[:2000], [f"{text} {text}" for text in texts[2000:2700]], texts[2400:])
    )
    index = Index(build_segment(count_terms(first, options, ALONE), options, ALONE), options)
    index = index.changed(np.arange(0, 2000, 7), later)
    vectors = index.vectors(index.count(asked), with_unseen=True)
    scanned = [index.best(query_at(index, vectors, row), COSINE, 5).tolist() for row in range(asked.size)]
    for threshold in (0.5, 0.75, 0.9, 1.0):
        hits, found = index.best_of_each(vectors, 5, threshold, Team(2))
        expected = [[hit for hit in own if hit[1] >= threshold] for own in scanned]
        assert [own[:count].tolist() for own, count in zip(hits, found, strict=True)] == expected
        assert any(expected) or threshold == 1


@pytest.fixture
def slow_builds(post, monkeypatch):
    """A collection that is being looked up, and whose next index is built only when the test says so."""
    post("documents", json=[{"id": "old", "text": "red fox"}])
    assert found(post, "red") == ["old"]
    builds, seal = SimpleNamespace(started=threading.Event(), may_end=threading.Event()), files.seal

    def slowly(*arguments):
        builds.started.set()
        builds.may_end.wait(30)
        return seal(*arguments)

    monkeypatch.setattr(files, "seal", slowly)
    with ThreadPoolExecutor() as builds.pool:
        yield builds
        builds.may_end.set()


def found(post, text):
    return [hit["id"] for hit in post("similar", json={"text": text, "k": 2}).json["results"]]


@pytest.mark.parametrize("replaces_all", [False, True])
def test_a_large_write_is_answered_once_it_is_indexed_and_lookups_go_on_meanwhile(post, slow_builds, replaces_all):
    upload = slow_builds.pool.submit(post, f"documents?replace_all={replaces_all}", json=LARGE)
    assert slow_builds.started.wait(30)
    assert (found(post, "red"), found(post, "blue")) == (["old"], [])
    if not replaces_all:
        post("documents", data="id,text\nnew,red", content_type="text/csv")
        assert found(post, "red") == ["new", "old"]
        post("documents/delete", json={"ids": ["old"]})
        assert found(post, "red") == ["new"]
    assert not upload.done()
    slow_builds.may_end.set()
    assert upload.result().json["added"] == len(LARGE)
    assert (found(post, "red"), found(post, "blue")) == ([] if replaces_all else ["new"], ["large0", "large1"])


def test_a_large_check_gives_its_memory_back_before_it_waits_for_the_index(service, post, slow_builds):
    documents = [{"text": f"jay{row}"} for row in range(len(LARGE))]
    check = slow_builds.pool.submit(post, "check", json={"documents": documents, "add": True})
    assert slow_builds.started.wait(30)
    assert all(pool._free == pool._size for pool in (service.budget._small, service.budget._large))
    assert (found(post, "jay7"), check.done()) == ([], False)
    slow_builds.may_end.set()
    assert (check.result().status_code, len(found(post, "jay7"))) == (200, 1)


def test_a_lookup_that_passes_over_a_large_write_has_all_the_others(service, name, monkeypatch):
    tiny = {"writes.FEW_IDS": 5, "batches.BATCH_BYTES": 200, "merging.BATCH_BYTES": 400, "merging.SMALL_BYTES": 60}
    for constant, value in (tiny | {"merging.FEWEST_TO_MERGE": 2}).items():
        monkeypatch.setattr(f"nearkin.store.{constant}", value)
    monkeypatch.setattr(service.indexes, "_rebuild_aside", lambda *_: None)
    writer, chance, passed_over = Writer(service.store, name, answers_late=True), random.Random(0), 0
    write(service.store, name, [{"id": 0, "text": "first"}])
    stored, answered = {0: "first"}, {0: "first"}
    for turn in range(250):
        ids = chance.sample(range(80), chance.choice([1, 1, 1, 7]))
        texts = dict.fromkeys(ids, f"turn{turn}")
        match chance.choices(["write", "remove", "merge", "answer", "look up"], [6, 2, 2, 1, 6])[0]:
            case "write":
                writer.write(intake_of([{"id": id, "text": text} for id, text in texts.items()]), None)
                stored, answered = stored | texts, stored if len(ids) > 1 else answered | texts
            case "remove" if remove(service.store, name, ids)["deleted"]:
                gone = stored.keys() & ids
                stored, answered = ({id: each[id] for id in each.keys() - gone} for each in (stored, answered))
            case "merge":
                tidy_collections(service.store)
            case "answer" if late := service.collections.unanswered(name):
                service.collections.mark_answered(name, late)
                answered = stored
            case "look up":
                live = service.indexes.current(name)
                documents = map(live.documents.document, np.flatnonzero(live.index.alive))
                seen = sorted((each["id"], each["text"]) for each in documents)
                assert seen in (sorted(stored.items()), sorted(answered.items()))
                passed_over += dict(seen) != stored
    assert passed_over


def test_a_lookup_waits_for_a_large_write_that_an_answered_one_builds_on(post, slow_builds):
    slow_builds.pool.submit(post, "documents", json=[*LARGE, {"id": "old", "text": "red hen"}])
    assert slow_builds.started.wait(30)
    assert post("documents/delete", json={"ids": ["old"]}).json["deleted"] == 1
    lookup = slow_builds.pool.submit(found, post, "red")
    assert not wait([lookup], 0.1).done
    slow_builds.may_end.set()
    assert lookup.result() == []
