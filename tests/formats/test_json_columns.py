"""JSON is read and written as columns. Python's own json module is the oracle."""

import datetime
import decimal
import json

import msgspec
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.documents.fields import MISSING, field_values, texts_of
from nearkin.documents.table import Documents
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import json_texts
from nearkin.formats.records import Records
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem
from tests.formats.uploads import documents, problem

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
TEXTS = st.text(st.sampled_from('ab "\\/\n\t\x00\x1f{}[],:é€😀')) | st.text()
KEYS = st.sampled_from(["a", "A", " a", "b", "a.b", "é", '"', ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
DOCUMENTS = st.lists(st.dictionaries(KEYS, VALUES, max_size=5) | TEXTS | st.none(), max_size=6)


def stored(rows):
    return Documents.numbered(Records.of_json([row.encode() for row in rows], str))


def values_in(column):
    return [MISSING if text is None else json.loads(text) for text in column.to_pylist()]


@QUICK
@given(DOCUMENTS, st.booleans(), st.sampled_from([(",", ":"), (" , ", "\t: ")]))
def test_a_column_has_what_each_document_has(sent, escapes, separators):
    found = stored(json.dumps(each, ensure_ascii=escapes, separators=separators) for each in sent)
    for name in ("a", "b", "a.b", "A.a.b", "é", '"'):
        assert values_in(found.column(name)) == field_values(sent, name)
    fields = [TextField("a"), TextField("b")]
    assert found.texts(fields).to_pylist() == texts_of(sent, fields)
    objects = [each if isinstance(each, dict) else {} for each in sent]
    assert {name: values_in(column) for name, column in found.chunks[0].columns()} == {
        name: [each.get(name, MISSING) for each in objects] for some in objects for name in some
    }


@QUICK
@given(st.lists(st.lists(st.sampled_from([*'{}[]",:\\ 1e-', '"a"', '{"a":1}', "null"]), max_size=7), max_size=3))
def test_rows_are_taken_only_if_each_is_a_document(rows):
    def is_document(text):
        try:
            return isinstance(json.loads(text), dict | str | None)
        except ValueError:
            return False

    rows = list(map("".join, rows))
    if all(map(is_document, rows)):
        assert list(stored(rows).decoded()) == [list(map(json.loads, rows))]
    else:
        with pytest.raises(Problem, match=rf"^{list(map(is_document, rows)).index(False)}\b"):
            stored(rows)


@pytest.mark.parametrize("lines", ['{"a": 1\n"b": 2}', '{"a": [1\n2]}\n{"a": 1}, {"b": 2}', '"a\nb"', '"a", "b"'])
def test_lines_that_are_valid_only_together_are_refused(lines):
    assert problem(lines, "a.ndjson").detail.startswith("line 1 is not valid JSON")


@pytest.mark.parametrize("number", ["1e999", "9" * 5000])
def test_a_number_that_cannot_be_read_back_is_refused(number):
    assert problem(f'"a"\n{{"n": [{number}]}}', "a.ndjson").code is Code.INVALID_DOCUMENT


@pytest.mark.parametrize("form", ["{0}\n{0}\n", "[{0},\n{0}]"])
def test_what_python_writes_for_no_number_is_null(form):
    row = json.dumps({"text": 'NaN "NaN" Infinity', "a": float("nan"), "b": [-1, float("-inf"), float("inf")]})
    expected = {"text": 'NaN "NaN" Infinity', "a": None, "b": [-1, None, None]}
    assert documents(form.format(row), "a.json") == [expected, expected]


def test_the_last_of_two_members_with_one_key_counts():
    assert JsonFields(pa.array(['{"a":1,"\\u0061":2}'], pa.large_string())).column("a").to_pylist() == ["2"]


@QUICK
@given(st.lists(TEXTS | st.none()), st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.none()))
def test_strings_and_floats_are_written_exactly(texts, floats):
    assert json_texts(pa.array(texts, pa.string())).to_pylist() == [msgspec.json.encode(x).decode() for x in texts]
    assert repr(values_in(json_texts(pa.array(floats, pa.float64())))) == repr(floats)


@QUICK
@given(st.lists(st.dictionaries(TEXTS, st.floats(0, 1) | st.none()) | st.none(), max_size=5))
def test_maps_are_written_as_objects(maps):
    assert values_in(json_texts(pa.array(maps, pa.map_(pa.string(), pa.float64()))[1:])) == maps[1:]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([0, 1000, 1], pa.timestamp("ns")), ["T00:00:00", "T00:00:00.000001", "T00:00:00.000000001"]),
        (pa.array([0, 5], pa.timestamp("ms", "UTC")), ["T00:00:00Z", "T00:00:00.005000Z"]),
        (pa.array([0], pa.timestamp("us", "Asia/Kolkata")), ["T05:30:00+05:30"]),
        (pa.array([0], pa.date32()), [""]),
    ],
)
def test_times_follow_iso_8601(values, expected):
    assert values_in(json_texts(values)) == [f"1970-01-01{time}" for time in expected]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([2**63 - 1, 1 - 2**63, None], pa.timestamp("us", "UTC")), '["infinity","-infinity",null]'),
        (pa.array([2**31 - 1], pa.date32()), '["infinity"]'),
        (pa.array([datetime.time(1, 2, 3), datetime.time(1, 2, 3, 40)]), '["01:02:03","01:02:03.000040"]'),
        (pa.array([datetime.timedelta(1, 5)], pa.duration("ns")), '["P1DT5S"]'),
        (pa.array([decimal.Decimal("1" * 30 + ".50")]), f"[{'1' * 30}.50]"),
        (pa.array([0, None, decimal.Decimal("1E-7")], pa.decimal128(38, 8)), "[0.00000000,null,0.00000010]"),
        (pa.array([0.1, float("nan")], pa.float32()), "[0.1,null]"),
        (pa.array([[b"fox"], [b"\xff"]]), '[["fox"],["/w=="]]'),
        (pa.array([[(1, "a")], None], pa.map_(pa.int8(), pa.string())), '[{"1":"a"},null]'),
        (pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2))[1:], "[null,[3,4]]"),
        (pa.array(["a", None, "a"]).dictionary_encode(), '["a",null,"a"]'),
    ],
)
def test_every_type_has_a_form_in_json(values, expected):
    assert f"[{','.join(json_texts(values).to_pylist())}]" == expected
