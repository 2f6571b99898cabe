"""Reads JSON and NDJSON. Documents stay the bytes that were sent, so that no number is rounded."""

import re
from contextlib import suppress
from typing import Any, TypeVar, overload

import msgspec
import pyarrow.compute as pc

from nearkin.engine.json.quoting import read_only
from nearkin.formats.decoding import BadByte, as_utf8, last_line
from nearkin.formats.json_checks import with_nulls_for_nan
from nearkin.formats.json_fields import array_items
from nearkin.formats.records import Records
from nearkin.formats.text_reader import read_lines
from nearkin.schema.errors import Code, Problem, shown

T = TypeVar("T")

_ARRAY_START = re.compile(rb"\s*+\[")
_OBJECT_LINES_START = re.compile(rb"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{")


class _Envelope(msgspec.Struct):
    documents: msgspec.Raw = msgspec.Raw(b"null")
    text: str | None = None
    """Shows that the object is a single document, as in NDJSON of one line."""


@overload
def decode_json(content: bytes, type: type[T]) -> T: ...
@overload
def decode_json(content: bytes, type: Any) -> Any: ...
def decode_json(content: bytes, type: Any) -> Any:
    """A request's body as `type`."""
    try:
        # msgspec does not check the bytes of what it leaves `Raw`.
        text = as_utf8(content, None, _line_and_column)
    except BadByte as bad:
        raise Problem(Code.MALFORMED_BODY, f"The JSON is not valid UTF-8 at {bad.place}.") from None
    return _parsed(text, type)


def read_json_rows(array: msgspec.Raw | bytes, name: str) -> Records:
    """Takes the items of an array that `decode_json` has checked."""
    items = array_items(memoryview(array))
    if (read_only(items).data < ord(" ")).any():  # a document is stored as one line
        items = pc.replace_substring(pc.replace_substring(items, "\n", ""), "\r", "")
    return Records.of_json(items, lambda index: f"{name}[{index}]")


def _refuse_parameters(envelope: bytes) -> None:
    if others := [name for name in msgspec.json.decode(envelope, type=dict[str, msgspec.Raw]) if name != "documents"]:
        detail = f"{shown(others[0])} stands beside `documents`. Here, parameters go in the query string or the form."
        raise Problem(Code.INVALID_PARAMETER, detail)


def read_json(text: bytes) -> Records:
    # People name JSON and NDJSON files alike, and the first line tells them apart.
    if _OBJECT_LINES_START.match(text):
        return read_lines(text)
    text = _valid(text)
    if _ARRAY_START.match(text):
        return read_json_rows(text, "documents")
    envelope = _parsed(text, _Envelope)
    if _ARRAY_START.match(envelope.documents):
        _refuse_parameters(text)
        return read_json_rows(envelope.documents, "documents")
    if envelope.text is not None:
        return read_json_rows(b"[%b]" % text, "documents")
    raise Problem(
        Code.INVALID_FILE,
        'The JSON file is an object without `documents`. Send an array of documents, {"documents": '
        "[...]}, or NDJSON with a document a line.",
    )


def read_ndjson(text: bytes) -> Records:
    return read_json(text) if _ARRAY_START.match(text) else read_lines(text)


def _valid(text: bytes) -> bytes:
    with suppress(Problem):
        _parsed(text, msgspec.Raw)
        return text
    text = with_nulls_for_nan(text)
    _parsed(text, msgspec.Raw)
    return text


def _parsed(text: bytes, type: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=type)
    except msgspec.ValidationError as error:
        detail = f"The JSON has the wrong shape: {error}."
    except msgspec.DecodeError as error:
        # msgspec gives the offset only in its message, and none where the text ends early.
        found = re.fullmatch(r"(?:JSON is malformed: )?(.*?)(?: \(byte (\d+)\))?", str(error), re.DOTALL)
        assert found
        before = text[: int(found[2])] if found[2] else text
        detail = f"The JSON is malformed at {_line_and_column(before)}: {found[1]}."
    except RecursionError:
        detail = "The JSON is nested too deeply. Flatten it."
    raise Problem(Code.MALFORMED_BODY, detail)


def _line_and_column(before: bytes) -> str:
    line_start = max(before.rfind(b"\n"), before.rfind(b"\r")) + 1
    return f"{last_line(before)}, column {len(before[line_start:].decode(errors='replace')) + 1}"
