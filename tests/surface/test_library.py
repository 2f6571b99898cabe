import html
import io
import re
import signal
import subprocess
import sys
import threading
from datetime import date, datetime
from decimal import Decimal
from pkgutil import iter_modules

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nearkin
from nearkin.schema.job_types import JOB_TYPES
from tests.surface.tools import HOSTILE, SAMPLE, TICKETS

pytestmark = pytest.mark.usefixtures("kernels")

TEXTS = ["red fox", "blue hen", "red fox", None]


@pytest.fixture(params=["library", "client"])
def verbs(request):
    return nearkin if request.param == "library" else request.getfixturevalue("client")


def refusal(call, *arguments, **options):
    with pytest.raises(nearkin.NearkinError) as caught:
        call(*arguments, **options)
    return caught.value.code, caught.value.status, caught.value.detail


def typed_frame():
    return pd.DataFrame(
        {
            "code": ["00042", "00043", "00044", "00045"],
            "text": pd.array(TEXTS, dtype="string"),
            "stock": pd.array([1, 2, None, 2**60], dtype="Int64"),
            "small": np.array([1, 2, 3, 4], np.uint8),
            "price": np.array([0.1, np.nan, 2, 3], np.float32),
            "sold": pd.array([True, False, None, True], dtype="boolean"),
            "size": pd.Categorical(["L", "S", "M", None], ["S", "M", "L", "XL"], ordered=True),
            "at": pd.date_range("2024-03-31 00:00:00.000000001", periods=4, freq="h", tz="Europe/Berlin", unit="ns"),
            "took": pd.to_timedelta([1, 2, None, 4], unit="s"),
            "exact": [Decimal("1.10"), Decimal("2.25"), None, Decimal("0.00")],
            "tags": [["a"], [], None, ["b", "c"]],
            "note": pd.Series(["x", None, "y", "z"], dtype=object),
            "backed": pd.array([1, None, 3, 4], dtype="int16[pyarrow]"),
        }
    )


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("vectorize", {"vectorizer": {"lsa": 5}}),
        ("neighbors", {"k": 3, "within": "channel", "fields": "*"}),
        ("duplicates", {"threshold": 0.5, "against": TICKETS[::2]}),
        ("match", {"against": TICKETS[::2], "fields": "*"}),
        ("cluster", {"k": 3, "id_field": False}),
        ("train", {"target": "channel"}),
    ],
)
def test_the_library_gives_what_the_service_gives(client, verb, options):
    here, there = (getattr(each, verb)(pd.DataFrame(TICKETS), **options) for each in (nearkin, client))
    assert (here.params, here.summary, here.warnings) == (there.params, there.summary, there.warnings)
    for table in JOB_TYPES[verb].tables:
        ours, theirs = here.table(table.name), there.table(table.name)
        assert (len(ours), ours.to_list()) == (len(theirs), theirs.to_list())
        assert ours.to_arrow().equals(theirs.to_arrow())


def test_every_form_of_input_gives_the_same(client):
    expected, frame = client.neighbors(TICKETS, k=3).to_list(), pd.DataFrame(TICKETS)
    forms = [TICKETS, iter(TICKETS), SAMPLE, str(SAMPLE), io.BytesIO(SAMPLE.read_bytes()), frame.set_index("id")]
    for documents in [*forms, pl.DataFrame(TICKETS), pa.Table.from_pylist(TICKETS)]:
        assert nearkin.neighbors(documents, k=3).to_list() == expected
    columns = [pd.Series(TEXTS), pd.Series(TEXTS, dtype="category"), pl.Series(TEXTS), np.array(TEXTS), pa.array(TEXTS)]
    for options in ({}, {"text_fields": "body"}):
        expected = client.duplicates(TEXTS, **options).table("kept").to_list()
        for texts in [TEXTS, tuple(TEXTS), iter(TEXTS), pa.chunked_array([TEXTS[:1], TEXTS[1:]]), *columns]:
            assert nearkin.duplicates(texts, **options).table("kept").to_list() == expected


def test_kept_has_the_frames_own_columns_and_dtypes(verbs, tmp_path):
    frame = typed_frame()
    kept = verbs.duplicates(frame).table("kept")
    pd.testing.assert_frame_equal(frame, typed_frame())
    frame.loc[0, "small"] = 99
    expected = typed_frame().drop(index=2).reset_index(drop=True)
    pd.testing.assert_frame_equal(kept.to_pandas(), expected)
    kept.save(tmp_path / "kept.parquet")
    assert pq.read_table(tmp_path / "kept.parquet").to_pylist() == pa.Table.from_pandas(expected).to_pylist()

    polars = pl.DataFrame(typed_frame()).with_columns(kind=pl.Series(list("abab"), dtype=pl.Enum(["b", "a"])))
    kept = verbs.duplicates(polars).table("kept").to_polars()
    assert (kept.schema, kept.rows()) == (polars.schema, polars[[0, 1, 3]].rows())


def test_frames_are_flat_and_tables_can_be_filtered(verbs):
    result = verbs.neighbors(TEXTS, k=1)
    expected = {"id": [0, 1, 2, 3], "neighbor_1": [2, None, 0, None], "score_1": [1, None, 1, None]}
    assert result.to_arrow().to_pydict() == result.to_polars().to_dict(as_series=False) == expected
    assert list(result.to_pandas().dtypes) == ["int64", "Int64", "float64"]
    assert list(verbs.vectorize(["fox", None]).to_pandas()["terms"]) == [{"fox": 1}, {}]

    some = result.table(fields="text", filter={"id": {"gte": 2}})
    assert (len(some), some.head(1)[0]["id"], some.to_arrow()["text"].to_pylist()) == (2, 2, ["red fox", None])


def test_a_job_runs_on_an_earlier_jobs_documents(verbs):
    rows = [{"sku": f"s{row}", "code": -row, "name": text, "shop": "ab"[row % 2]} for row, text in enumerate(TEXTS)]
    first = verbs.vectorize(rows, id_field="sku", text_fields=["name", "shop"], filter={"shop": "a"})
    for named, as_if in [
        ({}, {}),
        ({"text_fields": "shop"}, {}),
        ({"id_field": "code"}, {}),
        ({"id_field": False}, {}),
        ({"within": "shop"}, {"text_fields": "name"}),
        ({"against": rows[:2], "fields": "*"}, {}),
    ]:
        later = verbs.neighbors(from_job=first, **named)
        anew = nearkin.neighbors(rows, **{"id_field": "sku", "text_fields": ["name", "shop"], **as_if, **named})
        assert (later.to_list(), later.params | {"from_job": None}) == (anew.to_list(), anew.params)
    assert "Give either" in refusal(verbs.neighbors, rows, from_job=first)[2]
    assert "'colour'" in refusal(verbs.neighbors, from_job=first, text_fields="colour")[2]


def test_the_other_side_may_have_any_form(verbs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"text": ["blue hen", "red fox"]})
    frame.to_csv("theirs.csv", index=False)
    for against in (frame, list(frame["text"]), "theirs.csv", tmp_path / "theirs.csv"):
        result = verbs.duplicates([{"sku": 7, "text": "red fox"}], id_field="sku", against=against)
        assert [(row["id"], row["duplicate_of"]) for row in result] == [(7, 1)]
        assert "numbered from 0" in result.warnings[0]


def test_a_model_in_a_file_predicts_as_one_on_a_service(client, name, tmp_path):
    path, options = tmp_path / "routing.nearkin", {"target": "channel", "text_fields": "text^2"}
    client.train(TICKETS, model=name, **options)
    assert nearkin.train(TICKETS, model=path, **options).params["model"] == str(path)
    texts = [ticket["text"] for ticket in TICKETS]
    assert nearkin.predict(texts, model=path).to_list() == client.predict(texts, model=name).to_list()
    assert refusal(nearkin.train, TICKETS, model=path, **options)[:2] == ("conflict", 409)
    assert refusal(nearkin.predict, texts, model=name)[:2] == ("not_found", 404)


def test_an_empty_result_has_the_users_columns(verbs):
    frame = pd.DataFrame({"name": ["oak table", "steel lamp"], "stock": pd.array([1, None], "Int16")})
    job = verbs.duplicates(frame, against=frame)
    pd.testing.assert_frame_equal(job.table("kept").to_pandas(), frame[:0])
    assert "b.stock" in job.table("conflicts", fields="*").to_pandas()


def test_values_that_arrow_would_change_become_texts():
    seen, bands = [date(2020, 1, 1), datetime(2020, 1, 1, 12, 30)], pd.cut([1, 3], [0, 2, 4])
    frame = pd.DataFrame({"text": ["oak", "elm"], "seen": seen, "mixed": [seen[1], 5], "band": bands})
    last = nearkin.duplicates(frame).table("kept").to_list()[1]
    assert [last["seen"], last["mixed"], last["band"]] == ["2020-01-01 12:30:00", "5", "(2, 4]"]


@pytest.mark.parametrize(
    ("documents", "named"),
    [
        (["oak", b"elm"], "documents[1]: It is bytes"),
        ([{"text": "oak"}, {"text": "elm", "at": object()}], "documents[1]: "),
        (pd.DataFrame({"note": pd.Series(["oak\ud800"], dtype=object)}), "'note'"),
        (pl.LazyFrame({"text": ["oak"]}), "collect()"),
    ],
    ids=["bytes", "object", "surrogate", "lazy"],
)
def test_what_cannot_be_read_is_named(documents, named):
    assert named in refusal(nearkin.duplicates, documents)[2]


def test_errors_are_the_services(client):
    for documents, options in [
        (TEXTS, {"k": 0}),
        (TEXTS, {"kk": 1}),
        (None, {}),
        ([], {}),
        (["to be"], {"vectorizer": {"stop_words": "english"}}),
        ([{"id": 1, "text": "a"}, {"id": "1", "text": "b"}], {}),
        (pd.DataFrame({"id": [1, 1], "text": ["a", "b"]}), {}),
        (pd.DataFrame({"text": TEXTS}), {"sheet": "First"}),
        (TEXTS, {"against": []}),
        (["a", 7], {}),
    ]:
        assert refusal(nearkin.neighbors, documents, **options) == refusal(client.neighbors, documents, **options)
    for option in ({"collection": "news"}, {"wait": False}, {"webhook": "https://example.com"}, {"from_job": "abc"}):
        assert "service" in refusal(nearkin.neighbors, TEXTS, **option)[2]
    assert refusal(nearkin.neighbors(TEXTS).table, "kept")[0] == "not_found"


def test_a_notebook_gets_the_report_in_a_sandbox():
    shown = nearkin.duplicates([HOSTILE, HOSTILE])._repr_html_()
    page = re.fullmatch(r'<iframe [^<>]*sandbox="allow-scripts" [^<>]*srcdoc="([^"<>]*)"></iframe>', shown)[1]
    assert "1 duplicate in 2 documents" in html.unescape(page)


@pytest.fixture
def keyboard():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_work_and_blas_gets_its_threads_back(keyboard):
    words = np.random.default_rng(0).integers(300, size=(150_000, 8))
    texts, seen = [" ".join(f"w{word}" for word in row) for row in words.tolist()], []

    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def interrupt(share):
        seen.append((share < 1, blas_threads()))
        signal.raise_signal(signal.SIGINT)

    nearkin.neighbors(TEXTS)
    with threadpool_limits(2, "blas"):
        with pytest.raises(KeyboardInterrupt):
            nearkin.neighbors(texts, progress=interrupt)
        assert (seen, blas_threads()) == ([(True, {1})], {2})
    for thread in threading.enumerate():
        if thread.name == "nearkin":
            thread.join(10)
            assert not thread.is_alive()


def test_the_callers_process_stays_as_it_was():
    program = """
import gc, logging, os, signal, sys, threading, warnings
from nearkin import duplicates, neighbors
assert not {"numba", "numpy", "pyarrow", "pydantic", "httpx"} & set(sys.modules)
assert len(os.listdir("/proc/self/task")) == 1

import numba, numpy, pyarrow, scipy.linalg, scipy.sparse
def settings():
    return (
        dict(os.environ), gc.isenabled(), gc.get_freeze_count(), signal.getsignal(signal.SIGINT), [*warnings.filters],
        logging.root.level, [*logging.root.handlers], numpy.geterr(), pyarrow.cpu_count(), threading.active_count(),
        {name: repr(value) for name, value in vars(numba.config).items() if name.isupper()},
    )
before = settings()
assert duplicates(["red fox", "red fox"]).summary["duplicates"] == 1
assert settings() == before, [pair for pair in zip(before, settings()) if pair[0] != pair[1]]
assert not {"flask", "celery", "redis", "httpx"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_each_job_type_is_a_verb_that_no_submodule_hides():
    assert all(callable(getattr(nearkin, verb)) for verb in JOB_TYPES)
    assert not {module.name for module in iter_modules(nearkin.__path__)} & set(nearkin.__all__)
