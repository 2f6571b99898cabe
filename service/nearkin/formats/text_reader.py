"""Reads plain text: a document a line, or a document a file."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.decoding import as_utf8, last_line
from nearkin.formats.json_text import TEXT, json_texts
from nearkin.formats.overlap import in_order
from nearkin.formats.records import CHUNK_BYTES, Place, Records

_LINE_FEED, _RETURN = b"\n\r"


def read_lines(text: bytes) -> Records:
    """Takes each line that is not blank as JSON. A row keeps the white space after it, so that nothing is copied."""
    lines = _lines(text)
    starts = np.frombuffer(lines.buffers()[1], np.int64)[:-1][_is_filled(lines)]
    return Records.of_json(_cut_at(text, starts), partial(_line_at, text, starts))


def read_text(text: bytes) -> Records:
    lines = _lines(text)
    is_filled = _is_filled(lines)
    place: Place = partial(_line_at, text, np.frombuffer(lines.buffers()[1], np.int64)[:-1][is_filled])
    return Records.of_json(json_texts(pc.ascii_rtrim(lines.filter(is_filled), "\r\n")), place)


def read_text_files(files: list[tuple[str, bytes]], encoding: str | None) -> Records:
    """Makes a document of each file, with the path as its id."""
    places = [f"file {path!r}" for path, _ in files]
    texts = [
        as_utf8(content, encoding, partial(_line_of, place)) for (_, content), place in zip(files, places, strict=True)
    ]
    table = pa.table({"id": pa.array([path for path, _ in files], TEXT), "text": pa.array(texts, TEXT)})
    return Records.of_table(table, places.__getitem__)


def _line_of(file: str, before: bytes) -> str:
    return f"{last_line(before)} of {file}"


def _line_at(text: bytes, starts: Array, row: int) -> str:
    return last_line(text[: starts[row]])


def _lines(text: bytes) -> pa.Array:
    """Cuts after each line feed and each carriage return."""
    data = np.frombuffer(text, np.uint8)

    def starts_in(start: int) -> Array:
        controls = start + np.flatnonzero(data[start : start + CHUNK_BYTES] <= _RETURN)
        starts: Array = 1 + controls[(data[controls] == _LINE_FEED) | (data[controls] == _RETURN)]
        return starts

    return _cut_at(text, np.concatenate([[0], *in_order(starts_in, range(0, len(text), CHUNK_BYTES))]))


def _cut_at(text: bytes, starts: Array) -> pa.Array:
    offsets = pa.py_buffer(np.append(starts, len(text)))
    return pa.LargeStringArray.from_buffers(len(starts), offsets, pa.py_buffer(text))


def _is_filled(lines: pa.Array) -> Array:
    return np.asarray(pc.and_not(pc.greater(pc.binary_length(lines), 0), pc.ascii_is_space(lines)))
