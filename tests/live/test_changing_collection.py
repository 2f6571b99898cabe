"""Whatever is written, lookups through two API processes equal a job on the same collection."""

import shutil
import uuid
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from nearkin.live import files
from nearkin.live.indexes import LiveIndexes
from nearkin.local.redis_server import running_redis
from nearkin.schema.errors import Problem
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.merging import tidy_collections
from nearkin.store.upkeep import sweep
from tests.local_jobs import run
from tests.oracle import zipf_texts
from tests.service import ok, refused, running_api

VECTORIZERS = [
    {},
    {"preset": "sklearn", "min_df": 2, "max_df": 0.7},
    {"preset": "textbook"},
    {"tf": "bm25", "idf": "bm25", "ngram_range": [1, 2]},
    {"tf": "augmented", "idf": "inverse", "max_features": 6},
]
ids = st.integers(0, 25)
texts = st.lists(st.sampled_from([f"w{number}" for number in range(12)]), max_size=7).map(" ".join)
documents = st.fixed_dictionaries({"id": ids, "text": texts}, optional={"year": st.sampled_from([1, "2", 3, [1, 3]])})


def years(document):
    year = document.get("year", [])
    return year if isinstance(year, list) else [int(year)]


def test_lookups_equal_a_job_to_the_digit(api, shared_redis):
    stack = ExitStack()
    store = stack.enter_context(closing(Store(Settings(redis_url=shared_redis))))
    restartable, apis, restarts = stack.enter_context(ExitStack()), [api, None], iter(range(3))

    def restart():
        restartable.close()
        apis[1] = restartable.enter_context(running_api(shared_redis))

    class Collection(RuleBasedStateMachine):
        @initialize(vectorizer=st.sampled_from(VECTORIZERS), filler=st.sampled_from([0, 0, 300]))
        def create(self, vectorizer, filler):
            self.name = uuid.uuid4().hex
            self.path, self.stored = f"/v1/collections/{self.name}", {}
            ok(api.put(self.path, json={"vectorizer": vectorizer}), 201)
            self.write([{"id": 100 + row, "text": text} for row, text in enumerate(zipf_texts(filler, 4, 40))], 0)

        @rule(
            written=st.lists(documents, max_size=8, unique_by=lambda document: document["id"]),
            through=st.integers(0, 1),
        )
        def write(self, written, through):
            apis[through].write(self.name, written)
            for document in written:
                self.stored.pop(document["id"], None)
                self.stored[document["id"]] = document

        @rule(id=ids, changes=st.fixed_dictionaries({}, optional={"text": texts, "year": st.sampled_from([2, None])}))
        def patch(self, id, changes):
            response = api.patch(f"{self.path}/documents/{id}", json=changes)
            assert response.status_code == (200 if id in self.stored else 404)
            if id in self.stored:
                merged = self.stored.pop(id) | changes
                self.stored[id] = {field: value for field, value in merged.items() if value is not None}
                assert response.json() == self.stored[id]

        @rule(by=st.lists(ids, max_size=4) | st.integers(1, 3))
        def delete(self, by):
            gone = set(by) if isinstance(by, list) else {id for id, each in self.stored.items() if by in years(each)}
            body = {"ids": by} if isinstance(by, list) else {"filter": {"year": by}}
            response = api.post(f"{self.path}/documents/delete", json=body)
            if "filter" in body and self.lacks_years():
                refused(response, 422, "invalid_parameter", "'year'")
            else:
                assert ok(response)["deleted"] == len(gone & set(self.stored))
            self.stored = {id: document for id, document in self.stored.items() if id not in gone}

        @rule(event=st.sampled_from(["merge", "merge", "swap", "restart"]))
        def upheaval(self, event):
            if event == "merge":
                tidy_collections(store)
            elif event == "swap":
                self.stored = dict(list(self.stored.items())[::-2])
                api.write(self.name, list(self.stored.values()), replace_all=True)
            elif len(self.stored) > 5 and next(restarts, None) is not None:
                restart()

        @rule(through=st.integers(0, 1), k=st.integers(1, 5))
        def compare(self, through, k):
            assert api.export(self.name) == list(self.stored.values())
            if not self.stored:
                return
            job = api.ended(api.submit("neighbors", collection=self.name, k=400))
            rows = (
                api.rows(job) if job["status"] == "succeeded" else [{"id": id, "neighbors": []} for id in self.stored]
            )
            assert job["status"] == "succeeded" or job["error"]["code"] == "no_terms"
            for filter in (None, {"year": {"gte": 2}}):
                queries = [{"id": row["id"], "k": k, "filter": filter} for row in rows[-30:]]
                response = apis[through].post(f"{self.path}/similar", json=queries)
                if filter and self.lacks_years():
                    refused(response, 422, "invalid_parameter", "'year'")
                    continue
                for row, answer in zip(rows[-30:], ok(response), strict=True):
                    passing = [
                        each
                        for each in row["neighbors"]
                        if not filter or max(years(self.stored[each["id"]]), default=0) >= 2
                    ]
                    assert answer["results"] == passing[:k]

        def lacks_years(self):
            return self.stored and not any(map(years, self.stored.values()))

        def teardown(self):
            if hasattr(self, "path"):
                self.compare(1, 3)
                api.delete(self.path)

    with stack:
        restart()
        run_state_machine_as_test(Collection, settings=settings(max_examples=18, stateful_step_count=25))


@pytest.mark.parametrize("vectorizer", [{}, {"tf": "bm25"}])
def test_an_index_stays_exact_as_it_grows_wears_and_is_sealed_anew(api, name, vectorizer):
    api.put(f"/v1/collections/{name}", json={"vectorizer": vectorizer})
    stored = {}
    for turn, (count, words) in enumerate([(1500, 5), (3, 30), (600, 20), (40, 5), (900, 8), (5, 5), (11_000, 3)]):
        written = [
            {"id": 400 * turn + row, "text": text} for row, text in enumerate(zipf_texts(count, words, seed=turn))
        ]
        api.write(name, written)
        for document in written:
            stored.pop(document["id"], None)
            stored[document["id"]] = document
        rows = run("neighbors", list(stored.values()), vectorizer=vectorizer).rows[:: len(stored) // 100]
        answers = ok(api.post(f"/v1/collections/{name}/similar", json=[{"id": row["id"]} for row in rows]))
        assert [answer["results"] for answer in answers] == [row["neighbors"] for row in rows]


def test_an_index_outlives_a_restart_but_not_writes_that_the_store_lost(kernels, tmp_path_factory):
    """As after a failover to a replica that was behind."""
    folder, behind, first_run = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b") / "files", ExitStack()
    url, files = first_run.enter_context(running_redis(folder)), folder / "store" / "appendonlydir"
    indexes = tmp_path_factory.mktemp("indexes")
    with first_run, running_api(url, index_dir=indexes) as api:

        def found():
            return [
                each["id"] for each in ok(api.post("/v1/collections/news/similar", json={"text": "red"}))["results"]
            ]

        api.write("news", [{"id": 1, "text": "red"}])
        shutil.copytree(files, behind)
        api.write("news", [{"id": "lost", "text": "red"}])
        assert found() == [1, "lost"]
        first_run.close()
        shutil.rmtree(files)
        shutil.copytree(behind, files)
        with running_redis(folder):
            api.write("news", [{"id": "new", "text": "red"}])
            assert found() == [1, "new"]
        built = list(indexes.rglob("*.index"))
        with running_redis(folder), closing(Store(Settings(redis_url=url, index_dir=indexes))) as store:
            sweep(store)
            api.write("news", [{"id": "after a restart", "text": "red"}])
            assert found() == [1, "new", "after a restart"]
            assert LiveIndexes(store).current("news").row_of("after a restart") == 2
        assert list(indexes.rglob("*.index")) == built != []


def test_a_collection_that_is_deleted_during_its_first_lookup_is_not_found(api, shared_redis, name, monkeypatch):
    api.write(name, ["red fox"])
    with closing(Store(Settings(redis_url=shared_redis))) as store:
        indexes, seal = LiveIndexes(store), files.seal

        def seal_while_it_is_deleted(*arguments):
            api.delete(f"/v1/collections/{name}")
            indexes.forget(name)
            return seal(*arguments)

        monkeypatch.setattr(files, "seal", seal_while_it_is_deleted)
        with pytest.raises(Problem, match="no collection"):
            indexes.current(name)
