"""Writes a flat table as CSV that a spreadsheet opens safely."""

import codecs
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.json.quoting import read_only
from nearkin.formats.columns import plain
from nearkin.formats.flat_table import FORMULA_STARTS, FlatTable, Group
from nearkin.formats.json_text import TEXT, concatenate, first_bytes, is_text, joined, json_texts
from nearkin.formats.json_values import as_text

# Every field of an uploaded CSV file is text, and its negative numbers should come back unchanged.
_NEGATIVE_NUMBER = r"^-[0-9]+([.,][0-9]+)?$"
_QUOTE, _COMMA, _SEMICOLON, _RETURN = b'",;\r'
_IS_FORMULA_START = np.isin(np.arange(256), list(FORMULA_STARTS.encode()))
_MANY_COLUMNS = 16
_OPENINGS = pa.array(["", '"', "'", "\"'"], TEXT)

_Pieces = list[str | pa.Array]
"""What a cell is made of. They are joined only when the lines are, so that a text is copied once."""


def write_csv(table: FlatTable) -> Iterator[bytes]:
    header = concatenate(*_cell(pa.array(table.header(), TEXT)))
    # Without the mark, Excel reads the file in the machine's legacy encoding.
    yield codecs.BOM_UTF8 + joined(header, ",") + b"\r\n"
    yield from table.map(partial(_lines, table.widths))


def _lines(widths: dict[str, int], groups: dict[str, Group]) -> bytes:
    cells: list[_Pieces] = []
    for name, (parts, lengths) in groups.items():
        own = _cells([plain(part.values) for part in parts.values()])
        cells += own if lengths is None else [_matches(own, lengths, widths[name])]
    if len(cells) == 1:
        # Readers skip an empty line, which is what a lone empty cell would be.
        only = concatenate(*cells[0])
        cells = [[pc.if_else(pc.equal(only, ""), pa.scalar('""', TEXT), only)]]
    return joined(concatenate(*_separated(cells), "\r\n"), "")


def _matches(cells: list[_Pieces], lengths: Array, width: int) -> _Pieces:
    """Joins each row's matches and pads them with empty cells, which spares a column for each rank."""
    matches = pa.LargeListArray.from_arrays(np.concatenate(([0], lengths.cumsum())), concatenate(*_separated(cells)))
    padding = (width - lengths) * len(cells) - (lengths == 0)
    comma = pa.scalar(",", TEXT)
    return [pc.binary_join(matches, comma), pc.binary_repeat(comma, pa.array(padding))]


def _separated(cells: list[_Pieces]) -> _Pieces:
    return [piece for cell in cells for piece in (",", *cell)][1:]


def _cells(columns: list[pa.Array]) -> list[_Pieces]:
    """Treats the many short text columns of a wide table as one, since each call costs more than their bytes."""
    texts = [column for column in columns if column.type == TEXT]
    if len(texts) < _MANY_COLUMNS:
        return list(map(_cell, columns))
    stacked, rows = concatenate(*_cell(pa.concat_arrays(texts))), len(texts[0])
    slices = (stacked.slice(rows * position, rows) for position in range(len(texts)))
    return [[next(slices)] if column.type == TEXT else _cell(column) for column in columns]


def _cell(column: pa.Array) -> _Pieces:
    if is_text(column.type):
        texts, is_string = column.cast(TEXT), True
    else:
        json = json_texts(column)
        texts, is_string = as_text(json), first_bytes(json) == _QUOTE
    texts = texts.fill_null("") if texts.null_count else texts
    is_formula = _IS_FORMULA_START[first_bytes(texts)] & is_string
    if is_formula.any():
        is_formula[is_formula] = ~np.asarray(pc.match_substring_regex(texts.filter(is_formula), _NEGATIVE_NUMBER))
    texts, needs_quotes = _escaped(texts)
    if not needs_quotes.any() and not is_formula.any():
        return [texts]
    return [_OPENINGS.take(needs_quotes + 2 * is_formula), texts, _OPENINGS.take(needs_quotes.view(np.uint8))]


def _escaped(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Doubles the quotes, and tells which texts need quotes around them. It looks at all texts' bytes at once."""
    data, offsets = read_only(texts)
    data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
    is_quote = data == _QUOTE
    # Some spreadsheets split at semicolons and tabs too, which could start a cell with a formula.
    is_special = is_quote | (data == _COMMA) | (data == _SEMICOLON) | (data <= _RETURN)
    needs_quotes = np.diff(np.searchsorted(np.flatnonzero(is_special), offsets)) > 0
    if is_quote.any():
        offsets = offsets + np.searchsorted(np.flatnonzero(is_quote), offsets)
        doubled = data.tobytes().replace(b'"', b'""')
        texts = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(doubled))
    return texts, needs_quotes
