"""Parquet and Arrow files, in and out."""

import io
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearkin.documents.intake import take_in
from nearkin.formats.columns import as_struct, as_table, without_categories
from nearkin.formats.json_text import as_json_column, json_texts
from nearkin.formats.writing import arrow_table, write_table
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem
from tests.formats.uploads import LIMIT, documents, exported, ipc, parquet, problem, records

PLAIN_VALUES = [
    (pa.bool_(), [True, False]),
    (pa.int8(), [-128, 7]),
    (pa.uint64(), [2**64 - 1, 0]),
    (pa.float16(), [np.float16(0.1), np.float16(2)]),
    (pa.float32(), [0.1, -1e30]),
    (pa.float64(), [0.1 + 0.2, 5.0]),
    (pa.decimal128(30, 10), [Decimal("12345678901234567890.0123456789"), Decimal(0)]),
    (pa.string(), ['é "語"\n', ""]),
    (pa.large_string(), ["007", "null"]),
    (pa.binary(), [b"fox", b""]),
    (pa.large_binary(), [b"\xff\x00", b"\xfe"]),
    (pa.date32(), [date(9999, 12, 31), date(1, 1, 1)]),
    (pa.time64("ns"), [1, 86_399_000_000_000]),
    (pa.time32("ms"), [time(9, 30), time(0, 0, 0, 5000)]),
    (pa.timestamp("ns"), [1_700_000_000_000_000_001, 0]),
    (pa.timestamp("us", "Asia/Kolkata"), [datetime(2024, 2, 1, tzinfo=UTC), 1]),
    (pa.duration("ns"), [timedelta(days=2, microseconds=5), timedelta(seconds=-1)]),
    (pa.dictionary(pa.int8(), pa.string(), ordered=True), ["low", "high"]),
]


def random_type(generator, depth=0):
    """Gives a type, and what draws one of its values."""
    shape = generator.choice(["plain"] * 3 + ["list", "struct", "map"] * (depth < 2))
    if shape == "plain":
        kind, values = generator.choice(PLAIN_VALUES)
        return kind, lambda: generator.choice([*values, None])
    (kind, draw), (other_kind, other_draw) = random_type(generator, depth + 1), random_type(generator, depth + 1)
    kind, draw_one = {
        "list": (
            generator.choice([pa.list_, pa.large_list])(kind),
            lambda: [draw() for _ in range(generator.randrange(3))],
        ),
        "struct": (pa.struct({"a": kind, "b c": other_kind}), lambda: {"a": draw(), "b c": other_draw()}),
        "map": (pa.map_(pa.string(), kind), lambda: [(key, draw()) for key in "xy"[: generator.randrange(3)]]),
    }[shape]
    return kind, lambda: draw_one() if generator.random() < 0.8 else None


def random_table(seed):
    generator = random.Random(seed)
    columns = {"id": pa.array(range(9)), "key": pa.array([UUID(int=seed)] * 9, pa.uuid())}
    columns["view"] = pa.array(["a text too long to be inlined", "b", None] * 3, pa.string_view())
    for number in range(8):
        kind, draw = random_type(generator)
        columns[f"c{number}"] = pa.array([draw() for _ in range(9)], kind)
    table = pa.table(columns)
    return pa.table(
        table.columns,
        schema=table.schema.set(0, pa.field("id", pa.int64(), False, {"unit": "m"})).with_metadata({"by": "me"}),
    )


def read(content):
    return pq.ParquetFile(io.BytesIO(content)).read()


def values_of(table):
    """Dictionaries may be in another order, and Python's own times of day have no nanoseconds."""
    return table.to_pylist(), [column for column in table.columns if "dictionary" not in str(column.type)]


def pages_of(*columns):
    return lambda: (pa.record_batch({"document": column}) for column in columns)


def json_documents(*texts):
    return as_json_column(pa.array(texts))


@pytest.mark.parametrize("seed", range(25))
def test_parquet_comes_out_as_it_went_in(seed):
    content = parquet(random_table(seed))
    sent, got = read(content), read(exported(records(content), "parquet", page_rows=4))
    assert got.schema.equals(sent.schema, check_metadata=True)
    assert values_of(got) == values_of(sent)


@pytest.mark.parametrize("seed", range(25, 35))
def test_the_types_survive_rows_that_came_as_json(seed):
    """Bytes that were written as base64 come back as that text, so the rows are compared as JSON."""
    sent = random_table(seed)
    rows = as_struct(sent).chunk(0)
    got = arrow_table(pages_of(as_json_column(json_texts(rows[:3])), rows[3:]))
    assert got.schema == sent.schema
    assert json_texts(as_struct(got).combine_chunks()) == json_texts(rows)
    assert values_of(got[3:]) == values_of(sent[3:])


FRAME = pd.DataFrame(
    {
        "text": ["fox", "hen", "owl"],
        "count": pd.array([2**60 + 1, None, 3], "Int64"),
        "level": pd.Categorical(["high", "low", None], ["low", "unused", "high"], ordered=True),
        "at": pd.to_datetime([1, 2, 3], utc=True).tz_convert("Europe/Paris"),
    },
    pd.Index([5, 9, 7], name="number"),
)


@pytest.mark.parametrize(("format", "load"), [("parquet", pd.read_parquet), ("arrow", pd.read_feather)])
def test_a_data_frame_comes_back_equal(format, load):
    found = records(FRAME.to_parquet())
    pd.testing.assert_frame_equal(load(io.BytesIO(exported(found, format, page_rows=1))), FRAME)
    kept = b"".join(write_table(format, pages_of(found.rows.chunk(0)[1:])))
    pd.testing.assert_frame_equal(load(io.BytesIO(kept)), FRAME[1:])


def test_a_file_of_many_batches_keeps_its_order_and_its_categories(monkeypatch):
    monkeypatch.setattr("nearkin.formats.typed_table._BATCH_BYTES", 1)
    for format, load in (("parquet", pd.read_parquet), ("arrow", pd.read_feather)):
        content = exported(records(FRAME.to_parquet()), format, page_rows=1)
        pd.testing.assert_frame_equal(load(io.BytesIO(content)), FRAME)


def test_fields_keep_their_pandas_types_under_other_names():
    page = pa.record_batch({"count": [0.5] * 3, "document": records(FRAME.to_parquet()).rows.chunk(0)})
    dtypes = arrow_table(lambda: iter([page])).to_pandas().dtypes
    assert (dtypes["count"], dtypes["document.count"]) == ("float64", "Int64")


def test_categories_that_arrow_cannot_make_come_back_as_their_values():
    table = as_table(as_struct(pa.Table.from_pandas(pd.DataFrame({"size": pd.cut([1, 5], [0, 2, 9])}))))
    assert table.to_pandas()["size"].tolist() == [{"left": 0, "right": 2}, {"left": 2, "right": 9}]


def test_an_arrow_file_opens_in_polars_and_as_a_stream():
    content = exported(records(FRAME.to_parquet()), "arrow", page_rows=1)
    assert pl.read_ipc(content)["level"].to_list() == ["high", "low", None]
    assert pa.ipc.open_stream(content[8:]).read_all() == pa.ipc.open_file(content).read_all()


def test_stored_rows_carry_no_text_of_other_rows():
    table = pa.Table.from_pandas(FRAME).append_column(
        "view", pa.array(["a secret of some length", "", ""], "string_view")
    )
    rows = without_categories(as_struct(table))
    stored = pa.record_batch({"document": rows.chunk(0).take([1, 2])})
    assert not {
        word for word in (b"high", b"secret") if word in bytes(stored.schema.serialize()) + bytes(stored.serialize())
    }
    assert as_table(rows) == table


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["1", "null", "-2"], pa.int64(), [1, None, -2]),
        (["1", "18446744073709551615"], pa.uint64(), [1, 2**64 - 1]),
        (["1", "2.50", "0.30000000000000004", "1E2"], pa.float64(), [1, 2.5, 0.1 + 0.2, 100]),
        (["9007199254740993", "0.5"], pa.large_string(), ["9007199254740993", "0.5"]),
        (["0.12345678901234567890", "1"], pa.large_string(), ["0.12345678901234567890", "1"]),
        ([str(10**30)], pa.large_string(), [str(10**30)]),
        (["1e-999", "1"], pa.large_string(), ["1e-999", "1"]),
        (["7", r'"a\né"', "true"], pa.large_string(), ["7", "a\né", "true"]),
        (["true", "false"], pa.bool_(), [True, False]),
        (["[1, 2]", "[]", "null", "[0.5]"], pa.large_list(pa.float64()), [[1, 2], [], None, [0.5]]),
        (['["a"]', "[1]"], pa.large_list(pa.large_string()), [["a"], ["1"]]),
        (['{"a":1}', '"b"'], pa.json_(pa.large_string()), ['{"a":1}', '"b"']),
    ],
)
def test_a_json_field_gets_the_type_that_holds_all_its_values(texts, kind, values):
    pages = pages_of(*(json_documents(f'{{"v":{text}}}') for text in texts), json_documents("{}"))
    column = read(b"".join(write_table("parquet", pages)))["v"]
    assert (column.type, column.to_pylist()) == (kind, [*values, None])


def test_the_columns_of_several_files_are_joined():
    first = pa.table({"n": pa.array([1], "int8"), "day": [date(2024, 2, 1)], "own": [1]})
    second = pa.table({"n": [300], "day": ["soon"], "text": ["fox"]})
    first = first.cast(first.schema.set(2, pa.field("own", pa.int64(), nullable=False)))
    content = b"".join(write_table("parquet", pages_of(as_struct(first).chunk(0), as_struct(second).chunk(0))))
    assert read(content).to_pydict() == {
        "n": [1, 300],
        "day": ["2024-02-01", "soon"],
        "own": [1, None],
        "text": [None, "fox"],
    }


def test_a_null_where_the_first_file_allows_none_gives_the_column_another_type():
    first = as_struct(pa.table({"tags": pa.array([["a"]], pa.list_(pa.field("tag", pa.string(), nullable=False)))}))
    content = b"".join(write_table("parquet", pages_of(first.chunk(0), json_documents('{"tags": [null]}'))))
    assert read(content)["tags"].to_pylist() == [["a"], [None]]


def test_more_categories_than_the_first_files_codes_hold():
    first = as_struct(pa.table({"c": pa.array(["z"], pa.dictionary(pa.int8(), pa.string()))})).chunk(0)
    later = json_documents(*(json.dumps({"c": str(number)}) for number in range(200)))
    assert arrow_table(pages_of(first, later))["c"].to_pylist() == ["z", *map(str, range(200))]


def test_sparks_times_reach_the_year_9999_and_others_keep_their_nanoseconds():
    columns = {
        "until": [datetime(9999, 12, 31)],
        "visits": [[{"n": 1, "at": datetime(1, 1, 1)}]],
        "at": pa.array([1], pa.timestamp("ns")),
    }
    assert documents(parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)) == [
        {
            "until": "9999-12-31T00:00:00",
            "visits": [{"n": 1, "at": "0001-01-01T00:00:00"}],
            "at": "1970-01-01T00:00:00.000000001",
        }
    ]


def test_what_other_writers_put_in_parquet_is_read():
    columns = {
        "text": ["fox"],
        "seen": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.timestamp("ns"))),
        "until": pa.array([2**63 - 1], pa.timestamp("us")),
        "tags": [[b"red"]],
    }
    content = parquet(columns, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"})
    expected = {"text": "fox", "seen": {"a": "1970-01-01T00:00:00.000000001"}, "until": "infinity", "tags": ["red"]}
    assert documents(content) == [expected]
    assert read(exported(records(content), "parquet")) == read(content)


def test_arrow_is_read_whoever_wrote_it():
    table = pa.table({"text": ["fox", "hen"], "kind": pa.array(["a", None]).dictionary_encode()})
    from_polars, from_pandas = pl.from_arrow(table).write_ipc(None, compression="zstd"), io.BytesIO()
    table.to_pandas().to_feather(from_pandas)
    for content in (ipc(table), ipc(table, pa.ipc.new_file), from_polars.getvalue(), from_pandas.getvalue()):
        assert documents(content) == table.to_pylist()


def test_a_cut_stream_and_text_that_is_no_utf8_are_refused():
    content = ipc({"text": ["fox"]})
    assert problem(content[:-8]).code is problem(content.replace(b"fox", b"f\xffx")).code is Code.INVALID_FILE


def test_a_type_that_cannot_be_held_names_its_column():
    union = pa.UnionArray.from_sparse(pa.array([0], "int8"), [pa.array([1])])
    assert "'either'" in problem(ipc({"either": union})).detail
    with pytest.raises(Problem, match="format=arrow"):
        exported(records(ipc({"gap": [pa.MonthDayNano([1, 2, 3])]})), "parquet")


LONG = "a" * 30_000
OVERSIZED = {
    "compressed stream": lambda: ipc({"text": ["a" * LIMIT, "b"]}, compression="zstd"),
    "compressed file": lambda: ipc({"text": ["a" * LIMIT, "b"]}, pa.ipc.new_file, compression="lz4"),
    "dictionary": lambda: ipc({"text": pa.array([LONG] * 200).dictionary_encode()}),
    "views": lambda: ipc({"text": pa.concat_arrays([pa.array([LONG], "string_view")] * 200)}, compression="zstd"),
    "runs": lambda: ipc({"text": pa.RunEndEncodedArray.from_arrays([200], [LONG])}),
    "list views": lambda: ipc({"text": pa.ListViewArray.from_arrays([0] * 200, [1] * 200, [LONG])}),
    "nulls in a list": lambda: ipc({"text": pa.ListArray.from_arrays([0, LIMIT], pa.nulls(LIMIT))}),
    "numbers in a Parquet list": lambda: parquet({"n": pa.ListArray.from_arrays([0, LIMIT], pa.repeat(False, LIMIT))}),
    "strings in a Parquet list": lambda: parquet({"text": [[LONG] * 200]}),
    "strings in a Parquet struct": lambda: parquet({"text": [{"a": LONG}] * 200}),
    "long name": lambda: parquet({"n": [{LONG: 1}] * 200}),
    "prefixes": lambda: parquet({"t": [LONG] * 200}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
}


@pytest.mark.parametrize("build", OVERSIZED.values(), ids=OVERSIZED)
def test_a_small_file_cannot_stand_for_more_than_the_limit(build):
    assert problem(build()).code is Code.TOO_LARGE


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_batches_that_share_a_large_dictionary_are_refused_before_all_are_validated(compression):
    codes = pa.array([0] * 40_000 + [2], pa.int8())  # only validating the last batch would find that it is out of range
    column = pa.DictionaryArray.from_arrays(codes, ["a", "b" * (LIMIT // 2)], safe=False)
    assert problem(ipc({"text": column}, compression=compression)).code is Code.TOO_LARGE


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("body", [b"fox", None, b"h\xe9n", b"\xff"]),
        ("body", pa.array([b"fox", None, b"h\xe9n"], pa.binary(3))),
        ("body", [[b"fox", b"owl"], None, [b"owl", b"h\xe9n"]]),
        ("Body.own", [{"own": b"fox", "other": b"\xff"}, None, {"own": b"h\xe9n"}]),
    ],
)
def test_a_text_field_with_bytes_that_are_not_utf8_is_refused(name, column):
    found = records(parquet({"body": column, "title": ["fox"] * len(column)}))
    with pytest.raises(Problem, match=r"row 3: .* not UTF-8"):
        take_in(found, FieldChoice(text_fields=["title", name]))
    assert len(take_in(found, FieldChoice(text_fields=["title"]))) == len(column)


def test_a_decimal_that_parquet_lacks_is_a_clear_error():
    table = pa.table({"text": ["fox"], "hundreds": pa.array([Decimal(1200)], pa.decimal128(4, -2))})
    with pytest.raises(Problem, match="format=arrow"):
        exported(records(ipc(table)), "parquet")
    assert pa.ipc.open_file(exported(records(ipc(table)), "arrow")).read_all() == table


def test_distinct_names_come_back_as_they_were():
    table = pa.table({" text": ["fox"], "x": [1], "x ": [2], "": [3]})
    found = records(parquet(table))
    assert take_in(found, FieldChoice()).documents.column("text").to_pylist() == ["fox"]
    assert read(exported(found, "parquet")) == table
