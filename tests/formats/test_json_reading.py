import msgspec
import pytest

from nearkin.formats.json_reader import decode_json, read_json_rows
from nearkin.schema.errors import Code, Problem
from tests.formats.uploads import documents, problem

EXPECTED = [{"id": 10**30, "text": "red\nfox"}, {"text": "blue hen"}]
LINES = b"".join(msgspec.json.encode(document) + b"\n" for document in EXPECTED)
ARRAY = msgspec.json.format(msgspec.json.encode(EXPECTED)).replace(b"\n", b"\r\n")


@pytest.mark.parametrize("filename", ["a.json", "a.jsonl", ""])
@pytest.mark.parametrize("content", [LINES, ARRAY, b"\xef\xbb\xbf" + ARRAY, LINES.replace(b"\n", b"\r\n \r\n")])
def test_json_and_ndjson_are_read_under_either_name(content, filename):
    assert documents(content, filename) == EXPECTED


def test_an_object_holds_the_documents_or_is_one():
    assert documents(b'{"documents": %b}' % ARRAY, "a.json") == EXPECTED
    assert documents('{"text": "fox"}\n') == [{"text": "fox"}]
    assert "`documents`" in problem('{"data": []}', "a.json").detail


def test_lines_keep_their_numbers_past_blank_ones():
    assert problem('"a"\n\n{broken\n', "a.ndjson").detail.startswith("line 3 is not valid JSON")


def test_a_bad_byte_names_its_line():
    assert "0xFF in line 2" in problem(b'"a"\r\n"\xff"\n', "a.ndjson").detail


def test_the_items_of_a_body_are_named_by_position():
    found = read_json_rows(decode_json(b'\xef\xbb\xbf["a", {\n"text": "b"}]', msgspec.Raw), "documents")
    assert (found.rows.to_pylist(), found.place(1)) == ([b'"a"', b'{"text": "b"}'], "documents[1]")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n"é", x]'.encode(), "line 2, column 6"),
        (b'[\n"a"', "line 2, column 4"),
        (b'["a\xff"]', "not valid UTF-8 at line 1, column 4"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}", "Expected `array`"),
        (b"", "line 1"),
    ],
    ids=["syntax", "cut short", "bad byte", "deep", "shape", "empty"],
)
def test_a_malformed_body_says_where(content, message):
    with pytest.raises(Problem, match=message) as raised:
        decode_json(content, list[msgspec.Raw])
    assert raised.value.code is Code.MALFORMED_BODY
