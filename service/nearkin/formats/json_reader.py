"""Reads JSON and NDJSON. Documents stay the bytes that were sent, so that no number is rounded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import accumulate
from typing import Any, TypeVar, overload

import msgspec
import pyarrow.compute as pc

from nearkin.engine.json.quoting import read_only
from nearkin.formats.decoding import BadByte, Text, as_utf8, held_text
from nearkin.formats.detection import Format
from nearkin.formats.json_cuts import STAND_IN, Cut, CutJson, line_and_column, parsed, valid
from nearkin.formats.json_fields import array_items
from nearkin.formats.pieces import Piece, RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.formats.text_reader import read_lines
from nearkin.formats.upload import Upload
from nearkin.schema.errors import Code, Problem, shown

T = TypeVar("T")
JsonArray = msgspec.Raw | bytes

_NULL = msgspec.Raw(b"null")
_LINE_END_BYTES = 4096
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class _Envelope(msgspec.Struct):
    documents: msgspec.Raw = _NULL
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
        text = as_utf8(content, None, line_and_column)
    except BadByte as bad:
        raise _not_utf8(bad) from None
    return parsed(text, type, lambda offset: line_and_column(held_text(text), offset))


def read_json_rows(array: JsonArray, name: str, start: int = 0) -> Records:
    """Takes the items of an array that `decode_json` has checked. The first has the index `start`."""
    items = array_items(memoryview(array))
    if (read_only(items).data < ord(" ")).any():  # a document is stored as one line
        items = pc.replace_substring(pc.replace_substring(items, "\n", ""), "\r", "")
    return Records.of_json(items, lambda index: f"{name}[{start + index}]", is_json=True)


def plain_json_rows(content: bytes, upload: Upload) -> list[bytes]:
    """Cuts a small body into rows without Arrow's fixed cost, so that `Records.of_json` can check many bodies at once.

    Gives none unless the body is plainly a JSON array or NDJSON, in UTF-8.
    """
    if upload.filename or (upload.encoding or "utf-8").lower() != "utf-8":
        return []
    with suppress(UnicodeError, msgspec.DecodeError, RecursionError):
        content.decode()
        if upload.media_type in Format.NDJSON.media_types:
            return list(filter(bytes.strip, content.splitlines()))
        if upload.media_type in Format.JSON.media_types:
            return [bytes(row).translate(None, b"\r\n") for row in _decode_array(content)]
    return []


def read_envelope(content: Spool, max_unpacked_bytes: int) -> tuple[dict[str, Any], bytes, Callable[[], RecordPieces]]:
    """Reads a request's JSON object. Gives its other members, the first byte of `documents`, and their reader."""
    try:
        json = CutJson(Text(content, None, line_and_column, max_unpacked_bytes), allows_nan=False)
    except BadByte as bad:
        raise _not_utf8(bad) from None

    def members() -> dict[str, msgspec.Raw]:
        rest, place = json.rest()
        return dict(parsed(rest, dict[str, msgspec.Raw], place))

    with _reading_rest(json, members) as read:
        found = dict(read())
        opening = bytes(memoryview(found.pop("documents", _NULL))[:1])
        others = {name: decode_json(bytes(value), Any) for name, value in found.items()}
    return others, opening, lambda: _in_pieces(json, lambda: read()["documents"])


def read_json(text: Text) -> RecordPieces:
    # People name JSON and NDJSON files alike, and the first line tells them apart.
    if _starts_with_two_objects(text):
        return read_lines(text)
    json = CutJson(text, allows_nan=True)
    with _reading_rest(json, lambda: _documents_in(*json.rest())) as read:
        read()  # a fault in the syntax is named before any in a document
    return _in_pieces(json, read)


def read_ndjson(text: Text) -> RecordPieces:
    start = text.skip_space()
    return read_json(text) if text.read(start, start + 1) == b"[" else read_lines(text)


def _starts_with_two_objects(text: Text) -> bool:
    start = text.skip_space()
    if text.read(start, start + 1) != b"{":
        return False
    end = text.find(b"\r\n", start)
    second = text.skip_space(end)
    is_closed = text.read(max(end - _LINE_END_BYTES, start), end).rstrip(b" \t").endswith(b"}")
    return is_closed and text.read(second, second + 1) == b"{"


def _documents_in(content: bytes, place: Callable[[int], str]) -> JsonArray:
    content = valid(content, place, allows_nan=True)
    if content.lstrip().startswith(b"["):
        return content.lstrip()
    envelope: _Envelope = parsed(content, _Envelope, place)
    if bytes(memoryview(envelope.documents)[:1]) == b"[":
        _refuse_parameters(content)
        return envelope.documents
    if envelope.text is not None:
        return b"[%b]" % content
    raise Problem(
        Code.INVALID_FILE,
        'The JSON file is an object without `documents`. Send an array of documents, {"documents": '
        "[...]}, or NDJSON with a document a line.",
    )


def _refuse_parameters(envelope: bytes) -> None:
    if others := [name for name in msgspec.json.decode(envelope, type=dict[str, msgspec.Raw]) if name != "documents"]:
        detail = f"{shown(others[0])} stands beside `documents`. Here, parameters go in the query string or the form."
        raise Problem(Code.INVALID_PARAMETER, detail)


@contextmanager
def _reading_rest(json: CutJson, read: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """A text with no cuts is read once, and stays in memory. The rest of a longer one is read again in its turn."""
    workspace = json.text.workspace
    if not json.cuts:
        workspace.hold(json.rest_memory)
    with workspace.share(json.rest_memory):
        yield read if json.cuts else cache(read)


def _in_pieces(json: CutJson, last_array: Callable[[], JsonArray]) -> RecordPieces:
    text, cuts, mark = json.text, json.cuts, b"[" + STAND_IN
    with text.workspace.share(json.rest_memory):
        if cuts and memoryview(last_array())[: len(mark)] != mark:
            cuts = []  # of two members with one key, the last counts
    starts = [0, *accumulate(cut.items for cut in cuts)]

    def read(cut: Cut, start: int) -> Records:
        return read_json_rows(cut.array(text), "documents", start)

    def read_last() -> Records:
        array = b"[" + memoryview(last_array())[len(mark) :] if cuts else last_array()
        return read_json_rows(array, "documents", starts[-1])

    pieces = [
        Piece(text.memory_for(cut.stop - cut.start), partial(read, cut, start))
        for cut, start in zip(cuts, starts, strict=False)
    ]
    return RecordPieces(text.workspace, [*pieces, Piece(json.rest_memory, read_last)])


def _not_utf8(bad: BadByte) -> Problem:
    return Problem(Code.MALFORMED_BODY, f"The JSON is not valid UTF-8 at {bad.place}.")
