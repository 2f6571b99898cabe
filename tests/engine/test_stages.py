"""A job that is cut into partitions and shared among workers gives what one task gives, to the digit."""

from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from nearkin.engine import spilling
from nearkin.engine.arrays import Matrix
from nearkin.engine.duplicates.pairs import pairs_of
from nearkin.engine.stages import loaded
from nearkin.schema.vectorizer import Vectorizer
from nearkin.store import packing
from tests.local_jobs import _rows, run
from tests.models.samples import result_of, reviews
from tests.stages import PackingScheduler, among_workers, partitions_of

DOCUMENTS = [
    *({"id": f"b{row}", "text": " " * 300} for row in range(12)),
    *(each | {"text": f"{each['text']} r{row // 2}"} for row, each in enumerate(reviews(150))),
    *(each | {"id": f"c{each['id']}"} for each in reviews(20)),
]


@pytest.mark.parametrize(
    ("type", "parameters"),
    [
        ("vectorize", {}),
        ("vectorize", {"top_terms": 3, "vectorizer": {"tf": "bm25", "min_df": 2, "max_features": 40, "norm": "l1"}}),
        ("vectorize", {"vectorizer": {"lsa": 4, "ngram_range": [1, 2]}, "filter": {"team": {"in": ["t0", "t2"]}}}),
        ("neighbors", {"k": 3, "within": ["team"]}),
        ("neighbors", {"k": 3, "within": ["team"], "vectorizer": {"lsa": 6}}),
        ("duplicates", {"threshold": 0.5, "filter": {"stars": {"gt": 49}}}),
        ("cluster", {"k": 3}),
        ("train", {"target": "team"}),
    ],
)
def test_workers_that_share_a_job_give_what_one_task_gives(type, parameters, monkeypatch):
    alone, stages = run(type, DOCUMENTS, **parameters), among_workers()
    monkeypatch.setattr(spilling, "SPILLED_BYTES", 4000)
    monkeypatch.setattr(packing, "LEAF_BYTES", 3000)
    with partitions_of(3000):
        assert run(type, DOCUMENTS, stages=stages, **parameters) == alone
    assert stages.scheduler.names[0][1] == 8


def test_workers_that_share_a_prediction_give_what_one_task_gives():
    model = result_of("train", reviews(150), target="team", algorithm="logistic").model
    alone = result_of("predict", DOCUMENTS, model)
    with partitions_of(3000):
        shared = result_of("predict", DOCUMENTS, model, stages=among_workers())
    assert (_rows(shared.tables["rows"]), shared.summary) == (_rows(alone.tables["rows"]), alone.summary)
    assert shared.summary["empty"] == 12


def passed(value):
    scheduler = PackingScheduler()
    return scheduler._workers[0].unpack(scheduler._driver.pack(value, scheduler._store))


def test_values_come_back_with_their_types():
    plain = {(1, "a"): [None, True, 1.5, b"\0", range(2, 9), slice(None, 3), {4}, np.float32(0.1), float("inf")]}
    assert repr(passed(plain)) == repr(plain)
    assert passed(long := [2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 10**30]) == long  # as a filter or a class may be
    options = Vectorizer.parse({"ngram_range": [1, 2], "stop_words": ["x"]})
    assert (passed(options), passed(options).model_fields_set) == (options, options.model_fields_set)
    arrays = [np.zeros((0, 3)), np.arange(9000).reshape(3, -1).T, pairs_of(np.arange(900), np.arange(900), 0.5)]
    for array, back in zip(arrays, passed(Matrix(*arrays)), strict=True):
        assert (back.dtype, back.flags.writeable, back.flags.c_contiguous) == (array.dtype, True, True)
        np.testing.assert_array_equal(back, array)
    assert passed(pa.array(["a", None, "c"])[1:]).to_pylist() == [None, "c"]
    assert passed(csr_array(np.eye(3))).toarray().tolist() == np.eye(3).tolist()
    assert passed(partial(loaded, 1)).func is loaded


@pytest.mark.parametrize(
    "tree",
    [["task", "os:system"], ["task", "nearkin.engine.cache:mark_in_use"], ["record", "nearkin.engine.cache:Path"]],
)
def test_bytes_in_the_store_can_name_no_other_code(tree):
    with pytest.raises(TypeError, match="cannot pass"):
        packing.Packer(None, None).unpack(msgspec.msgpack.encode(tree))
