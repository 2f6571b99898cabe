"""A patch changes only the values that it names, in a row that came with types."""

import json
from datetime import date

import msgspec
import pyarrow as pa
import pytest

from nearkin.documents.patching import patched
from nearkin.documents.table import Documents
from nearkin.formats.columns import as_struct
from nearkin.formats.edited_rows import edited_row
from nearkin.formats.json_text import json_texts
from nearkin.formats.writing import write_table
from nearkin.schema.collections import Collection
from tests.formats.test_typed_files import random_table
from tests.formats.test_workbooks import cells_in, formatted_workbook
from tests.formats.uploads import ipc, records

COLLECTION = Collection.model_construct(text_fields=["text"], id_field=False)
ODD = [b"test", b"\xff"]
TABLE = pa.table(
    {
        "text": ["fox", "hen"],
        "count": pa.array([1, 2], pa.int8()),
        "bytes": ODD,
        "ratio": [float("inf"), float("-inf")],
        "span": pa.array([1500, 1], pa.duration("ns")),
        "when": pa.array([-3_000_000_000, 0], pa.timestamp("s", "Europe/Amsterdam")),
        "day": [date(2024, 1, 1)] * 2,
        "level": pa.array(["low", "high"]).dictionary_encode(),
        "inner": [{"bytes": each, "size": 1} for each in ODD],
        "sizes": pa.array([{"far": float("inf"), "near": 1.0}] * 2, pa.map_(pa.string(), pa.float64())),
    }
)


def after(content, *patches):
    """Gives each row as a page of its own, after its patch."""
    stored = Documents.numbered(records(content))
    rows = [stored.take(pa.array([row]).to_numpy()) for row in range(len(stored))]
    for row, patch in enumerate(patches):
        changes = msgspec.json.decode(json.dumps(patch, indent=1), type=dict[str, msgspec.Raw])
        rows[row] = patched(rows[row], changes, COLLECTION).documents
    return rows


def written(rows, format):
    pages = [page for each in rows for page in each.table.select(["document"]).to_batches()]
    return b"".join(write_table(format, lambda: iter(pages)))


def table_of(rows):
    return pa.ipc.open_file(written(rows, "arrow")).read_all()


@pytest.mark.parametrize(
    ("patch", "values"),
    [
        ({"Count": 7}, [7, 7]),
        ({"count": None}, None),
        ({"count": 300}, [300, 300]),
        ({"count": "many"}, ["many", "many"]),
        ({"new": [1, 2]}, [[1, 2], [1, 2]]),
        ({"bytes": "abcd"}, [b"abcd", b"abcd"]),
        ({"day": "2025-02-03"}, [date(2025, 2, 3)] * 2),
        ({"level": "middle"}, ["middle", "middle"]),
        ({"inner": {"size": 2}}, [{"bytes": each, "size": 2} for each in ODD]),
        ({"sizes": {"near": None, "mid": 2}}, [[("far", float("inf")), ("mid", 2.0)]] * 2),
    ],
)
def test_other_columns_keep_their_values_and_types(patch, values):
    name = next(iter(patch)).lower()
    found, others = table_of(after(ipc(TABLE), patch, patch)), [each for each in TABLE.column_names if each != name]
    assert found.select(others).equals(TABLE.select(others))
    assert (found[name].to_pylist() if name in found.column_names else None) == values


def test_a_value_that_fits_takes_its_columns_type():
    patch = {"count": 7, "day": "2025-02-03", "level": "middle", "inner": {"size": 2}, "sizes": {"mid": 2}}
    assert table_of(after(ipc(TABLE), patch, patch)).schema == TABLE.schema


def test_a_member_that_is_removed_leaves_the_bytes_beside_it():
    found = table_of(after(ipc(TABLE), {}, {"inner": {"size": None}}))
    assert found["inner"].to_pylist() == [{"bytes": b"test", "size": 1}, {"bytes": b"\xff", "size": None}]


def test_a_document_that_is_sent_back_as_it_was_read_is_unchanged():
    stored = Documents.numbered(records(ipc(TABLE.drop_columns(["ratio", "sizes"]))))
    rows = after(ipc(TABLE), *next(stored.decoded()))
    assert table_of(rows).equals(TABLE)


@pytest.mark.parametrize("seed", range(10))
def test_any_row_can_be_patched_into_any_other(seed):
    rows = as_struct(random_table(seed)).chunk(0)
    for row in range(len(rows) - 1):
        wanted = json_texts(rows[row + 1 : row + 2])
        assert json_texts(edited_row(rows[row : row + 1], wanted)) == wanted


def test_a_row_may_lose_every_field():
    assert after(ipc({"text": ["fox"]}), {"text": None})[0].json().to_pylist() == ["{}"]


def test_a_workbooks_cells_keep_their_formats_and_links():
    sent = formatted_workbook()
    there_and_back = after(sent, {"share": 0.5})[0]
    there_and_back = patched(there_and_back, {"share": msgspec.Raw(b"0.15")}, COLLECTION).documents
    assert cells_in(written([there_and_back, *after(sent)[1:]], "xlsx")) == cells_in(sent)


@pytest.mark.parametrize("first", [[b"\xff"], [b"fine"]])
@pytest.mark.parametrize("second", [["abcd"], [b"\xfe"]])
def test_bytes_and_text_from_two_files_keep_their_bytes(first, second):
    found = table_of([*after(ipc({"data": first})), *after(ipc({"data": second}))])
    assert found["data"].to_pylist() == [*first, *pa.array(second).cast(pa.binary()).to_pylist()]
