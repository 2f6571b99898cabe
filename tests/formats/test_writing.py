import csv
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.formats.columns import as_struct
from nearkin.formats.json_text import as_json_column
from nearkin.formats.matrices import dense_matrix, term_matrix
from nearkin.formats.writing import json_rows, write_table
from nearkin.schema.errors import Problem
from tests.formats.uploads import documents


def json_column(*values):
    return as_json_column(pa.array([None if value is None else json.dumps(value) for value in values], "string"))


def written(format, *batches):
    return b"".join(write_table(format, lambda: iter(batches)))


def csv_rows(*batches):
    content = written("csv", *batches)
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def sheet(*batches):
    return openpyxl.load_workbook(io.BytesIO(written("xlsx", *batches))).active


MATCHES = pa.StructArray.from_arrays([json_column(7, "c", "a"), pa.array([1.0, 0.25, 0.5])], ["id", "score"])
NEIGHBORS = pa.record_batch(
    {"id": json_column("a", 7, "c"), "neighbors": pa.ListArray.from_arrays([0, 2, 2, 3], MATCHES)}
)
MIXED = pa.record_batch(
    {
        "id": json_column(10**30, None),
        "size": [-2, None],
        "score": [1.0, None],
        "identical": [True, None],
        "label": ['é"\n', None],
        "members": pa.ListArray.from_arrays([0, 2, 2], json_column(1, "b")),
        "terms": [["a", "b"], None],
        "weights": pa.array([[("a", 0.5)], []], pa.map_(pa.string(), pa.float64())),
    }
)


def test_json_rows_have_every_type():
    assert json_rows(MIXED).to_pylist() == [
        f'{{"id":{10**30},"size":-2,"score":1.0,"identical":true,"label":"é\\"\\n","members":[1,"b"],'
        '"terms":["a","b"],"weights":{"a":0.5}}',
        '{"id":null,"size":null,"score":null,"identical":null,"label":null,"members":[],"terms":null,"weights":{}}',
    ]


def test_flat_files_have_every_type():
    nested = ['[1,"b"]', '["a","b"]', '{"a":0.5}']
    assert csv_rows(MIXED)[1:] == [
        [str(10**30), "-2", "1.0", "true", 'é"\n', *nested],
        ["", "", "", "", "", "[]", "", "{}"],
    ]
    assert list(sheet(MIXED).values)[1] == (str(10**30), -2, 1, True, 'é"\n', *nested)


@pytest.mark.parametrize("format", ["ndjson", "csv"])
@pytest.mark.parametrize("batch", [NEIGHBORS, MIXED], ids=["neighbors", "mixed"])
def test_where_a_table_is_cut_into_batches_does_not_show(format, batch):
    assert written(format, batch[:0], batch[:1], batch[1:]) == written(format, batch)


def test_neighbours_spread_over_columns():
    assert csv_rows(NEIGHBORS) == [
        ["id", "neighbor_1", "score_1", "neighbor_2", "score_2"],
        ["a", "7", "1.0", "c", "0.25"],
        ["7", "", "", "", ""],
        ["c", "a", "0.5", "", ""],
    ]


def test_parquet_has_the_columns_of_the_csv_with_their_types():
    table = pq.ParquetFile(io.BytesIO(written("parquet", NEIGHBORS[:1], NEIGHBORS[1:]))).read()
    assert table.to_pydict() == {
        "id": ["a", "7", "c"],
        "neighbor_1": ["7", None, "a"],
        "score_1": [1.0, None, 0.5],
        "neighbor_2": ["c", None, None],
        "score_2": [0.25, None, None],
    }
    table = pa.ipc.open_file(written("arrow", MIXED)).read_all()
    assert table.drop_columns(["id", "members"]) == pa.table(MIXED).drop_columns(["id", "members"])
    assert table["members"].to_pylist() == [["1", "b"], []]


def test_a_table_too_large_to_keep_is_read_again(monkeypatch):
    batches = NEIGHBORS[:1], NEIGHBORS[1:]
    expected = [written(format, *batches) for format in ("csv", "arrow")]
    monkeypatch.setattr("nearkin.formats.flat_table._KEPT_BYTES", batches[0].nbytes)
    assert [written(format, *batches) for format in ("csv", "arrow")] == expected


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_pages_of_one_schema_are_read_once(format):
    batch, reads = pa.record_batch({"document": as_struct(pa.table({"text": ["fox"]})).chunk(0)}), []

    def pages():
        for number in range(30):
            reads.append(number)
            yield batch

    assert b"".join(write_table(format, pages, is_uniform=True)) == written(format, *[batch] * 30)
    assert reads.count(29) == 1


def test_an_empty_table_has_only_its_header():
    assert written("ndjson", NEIGHBORS[:0]) == b""
    assert csv_rows(NEIGHBORS[:0]) == [["id", "neighbor_1", "score_1"]]
    assert pa.ipc.open_file(written("arrow", NEIGHBORS[:0])).schema.names == ["id", "neighbor_1", "score_1"]
    assert list(sheet(NEIGHBORS[:0]).values) == [("id", "neighbor_1", "score_1")]


def test_document_fields_are_prefixed_only_where_they_clash():
    own = json_column({"ID": "x", "title": "Fox"}, {"score": 3, "document.score": 4, "tags": ["a"]}, None)
    batch = pa.record_batch({"id": json_column(1, 2, 3), "score": [0.5] * 3, "document": own})
    assert csv_rows(batch[:1], batch[1:]) == [
        ["id", "score", "document.ID", "title", "document.document.score", "document.score", "tags"],
        ["1", "0.5", "x", "Fox", "", "", ""],
        ["2", "0.5", "", "", "3", "4", '["a"]'],
        ["3", "0.5", "", "", "", "", ""],
    ]
    assert json.loads(json_rows(batch)[0].as_py())["document"] == {"ID": "x", "title": "Fox"}


def test_the_documents_of_a_pair_are_always_prefixed():
    batch = pa.record_batch({"a_document": json_column({"t": "x"}), "b_document": json_column({"t": "y"})})
    assert csv_rows(batch) == [["a.t", "b.t"], ["x", "y"]]


def test_a_lone_document_column_is_the_row():
    batch = pa.record_batch({"document": json_column({"text": "fox"}, {"text": ""})})
    assert written("ndjson", batch) == b'{"text": "fox"}\n{"text": ""}\n'
    assert csv_rows(batch) == [["text"], ["fox"], [""]]


@pytest.mark.parametrize("text", ["=1+1", "+49 30", "-2+3", "@SUM(A1)", "\t=1"])
def test_text_never_becomes_a_formula(text):
    batch = pa.record_batch({"label": [text], "document": json_column({text: text, "n": -1.5})})
    assert csv_rows(batch) == [["label", f"'{text}", "n"], [f"'{text}", f"'{text}", "-1.5"]]
    cells = [(cell.value, cell.data_type) for cell in sheet(batch)[2]]
    assert cells == [(text, "s"), (text, "s"), (-1.5, "n")]


@pytest.mark.parametrize("width", [2, 40])
def test_pythons_csv_module_reads_any_text_back(width):
    generator = np.random.default_rng(width)
    rows = [
        ["".join(generator.choice(list('a語 ",;\n\r\t='), generator.integers(4))) for _ in range(width)]
        for _ in range(30)
    ]
    structs = pa.array([{f"c{at}": cell for at, cell in enumerate(row)} for row in rows])
    batch = pa.record_batch({"document": as_struct(pa.Table.from_struct_array(structs)).chunk(0)})
    guarded = [["'" + cell if cell.startswith(("=", "\t", "\r")) else cell for cell in row] for row in rows]
    assert csv_rows(batch[:7], batch[7:])[1:] == guarded


def test_a_negative_number_from_a_csv_file_goes_back_unchanged():
    assert csv_rows(pa.record_batch({"document": json_column({"n": "-1.5"})})) == [["n"], ["-1.5"]]


@pytest.mark.parametrize("text", ["007", "a\0\x1b\rb", "_x0041_", "<r>&</r>", " 語😀 ", "http://example.org"])
def test_xlsx_keeps_awkward_text(text):
    assert documents(written("xlsx", pa.record_batch({"text": [text]}))) == [{"text": text}]


@pytest.mark.parametrize(
    "columns",
    [
        {"text": ["😀" * 16_384]},
        {"n": pa.repeat(0, 1_048_576)},
        {"document": json_column(dict.fromkeys(range(16_385)))},
    ],
    ids=["cell", "rows", "columns"],
)
def test_what_a_sheet_cannot_hold_is_refused_before_any_byte(columns):
    with pytest.raises(Problem, match="format=csv"):
        write_table("xlsx", lambda: iter([pa.record_batch(columns)]))


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.text().map("a".__add__), min_size=1, max_size=5), st.sampled_from(["ndjson", "csv"]))
def test_an_export_can_be_uploaded_again(texts, format):
    rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    for batch in (pa.RecordBatch.from_pylist(rows), pa.record_batch({"document": json_column(*rows)})):
        assert documents(written(format, batch), f"a.{format}") == rows


def test_scipy_opens_matrices_that_came_in_many_pieces():
    dense = np.random.default_rng(0).random((9000, 40))
    dense[dense < 0.3] = 0
    names = [f"term {column:02}" for column in range(40)]
    rows = [[(name, value) for name, value in zip(names, row, strict=True) if value][::-1] for row in dense.tolist()]

    def in_pieces(values, kind):
        return lambda: (pa.array(values[start : start + 1000], kind) for start in range(0, len(values), 1000))

    for file in (
        term_matrix(in_pieces(rows, pa.map_(pa.string(), pa.float64())), in_pieces(names, pa.string())),
        dense_matrix(in_pieces(dense.tolist(), pa.list_(pa.float64())), len(dense)),
    ):
        matrix = scipy.sparse.load_npz(io.BytesIO(b"".join(file)))
        assert matrix.has_sorted_indices
        assert np.array_equal(matrix.toarray(), dense)
