"""`filter` on a job's results."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearkin.documents.result_filter import FilteredRows
from nearkin.documents.rows import SLICE_BYTES
from nearkin.usecases.running import HeldRows
from tests.service import ok, refused

TEXTS = ["oak table", "steel lamp", "oak table", "wool rug", "steel lamp", "oak table"]


@pytest.fixture(scope="module")
def job(api):
    return api.run("duplicates", [{"text": text, "stock": row} for row, text in enumerate(TEXTS)])


def read(api, job, table, filter, **query):
    return api.get(f"/v1/jobs/{job['id']}/results/{table}", params={"filter": json.dumps(filter), **query})


@pytest.mark.parametrize(
    ("table", "filter", "ids"),
    [
        ("rows", {"duplicate_of": 0}, [2, 5]),
        ("rows", {"duplicate_of": None}, [0, 1, 3]),
        ("rows", {"Score": {"gte": 0.9}, "not": {"id": {"in": ["2"]}}}, [4, 5]),
        ("rows", {"id": 99}, []),
        ("members", {"kept": True}, [0, 1]),
        ("kept", {"stock": {"gt": 0}}, [1, 3]),
    ],
)
def test_a_filter_keeps_the_rows_that_pass(api, job, table, filter, ids):
    page = ok(read(api, job, table, filter))
    assert ([row["id"] for row in page["rows"]], page["total"]) == (ids, len(ids))
    assert pq.read_table(io.BytesIO(read(api, job, table, filter, format="parquet").content)).num_rows == len(ids)


def test_pages_count_the_rows_that_pass(api, job):
    first = ok(read(api, job, "rows", {"identical": True}, limit=2, fields="stock"))
    second = ok(read(api, job, "rows", {"identical": True}, limit=2, fields="stock", cursor=first["next_cursor"]))
    assert [row["document"]["stock"] for row in first["rows"] + second["rows"]] == [2, 4, 5]
    assert (first["total"], second["next_cursor"]) == (3, None)


def test_a_filter_that_cannot_pass_says_why(api, job):
    refused(read(api, job, "rows", {"cluster": 3}), 422, "invalid_parameter", "cluster", "duplicate_of")
    refused(read(api, job, "rows", {"score": {"gt": "2024-01-01"}}), 422, "invalid_parameter", "date", "score")
    refused(read(api, job, "kept", {"stok": 3}), 422, "invalid_parameter", "stok", "stock")


def test_a_page_may_span_the_slices_of_a_table():
    numbers = range(3000)
    table = pa.table({"n": numbers, "third": [n % 3 for n in numbers], "pad": ["x" * (SLICE_BYTES // 500)] * 3000})
    rows = FilteredRows(HeldRows(table), {"third": 1, "not": {"n": {"gt": 400, "lt": 1600}}}, None)
    expected = [n for n in numbers if n % 3 == 1 and not 400 < n < 1600]
    assert len(rows) == len(expected)
    assert [n for batch in rows.batches(100, 500) for n in batch["n"].to_pylist()] == expected[100:500]
