"""Reads plain text: a document a line, or a document a file."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.decoding import Text, as_utf8, line_at
from nearkin.formats.json_text import TEXT, json_texts
from nearkin.formats.pieces import Piece, RecordPieces
from nearkin.formats.records import Records, too_long
from nearkin.settings import limits

_LINE_FEED, _RETURN = b"\n\r"


def read_lines(text: Text) -> RecordPieces:
    """Takes each line that is not blank as JSON. A row keeps the white space after it, so that nothing is copied."""
    return _in_pieces(text, lambda lines, is_filled: _cut_at(lines.buffers()[2], _starts_of(lines)[is_filled]))


def read_text(text: Text) -> RecordPieces:
    return _in_pieces(
        text, lambda lines, is_filled: json_texts(pc.ascii_rtrim(lines.filter(is_filled), "\r\n")), is_json=True
    )


def read_text_files(files: list[tuple[str, bytes]], encoding: str | None) -> Records:
    """Makes a document of each file, with the path as its id."""
    places = [f"file {path!r}" for path, _ in files]
    texts = [
        as_utf8(content, encoding, partial(_line_of, place)) for (_, content), place in zip(files, places, strict=True)
    ]
    table = pa.table({"id": pa.array([path for path, _ in files], TEXT), "text": pa.array(texts, TEXT)})
    return Records.of_table(table, places.__getitem__)


def _line_of(file: str, text: Text, offset: int) -> str:
    return f"{line_at(text, offset)} of {file}"


def _in_pieces(text: Text, as_json: Callable[[pa.Array, Array], pa.Array], *, is_json: bool = False) -> RecordPieces:
    """`as_json` is given some lines, and which of them are not blank."""

    def read(start: int, stop: int) -> Records:
        if stop - start > text.workspace.piece_bytes + limits().max_document_bytes + len(b"\r\n"):
            raise too_long(line_at(text, start + text.workspace.piece_bytes))  # before it takes any memory
        lines = _lines(text.view(start, stop))
        is_filled = np.asarray(pc.and_not(pc.greater(pc.binary_length(lines), 0), pc.ascii_is_space(lines)))
        starts = start + _starts_of(lines)[is_filled]
        return Records.of_json(as_json(lines, is_filled), lambda row: line_at(text, int(starts[row])), is_json=is_json)

    spans = text.line_spans(text.workspace.piece_bytes)
    return RecordPieces(
        text.workspace, (Piece(text.memory_for(stop - start), partial(read, start, stop)) for start, stop in spans)
    )


def _lines(block: memoryview) -> pa.Array:
    """Cuts after each line feed and each carriage return."""
    data = np.frombuffer(block, np.uint8)
    controls = np.flatnonzero(data <= _RETURN)
    breaks = controls[(data[controls] == _LINE_FEED) | (data[controls] == _RETURN)]
    return _cut_at(pa.py_buffer(block), np.append(0, breaks + 1))


def _starts_of(lines: pa.Array) -> Array:
    return np.frombuffer(lines.buffers()[1], np.int64)[:-1]


def _cut_at(block: pa.Buffer, starts: Array) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(np.append(starts, len(block))), block)
