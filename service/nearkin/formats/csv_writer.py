"""Writes a flat table as CSV that a spreadsheet opens safely."""

import codecs
from collections.abc import Iterator

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.formats.flat_table import FORMULA_STARTS, FlatTable
from nearkin.formats.json_text import TEXT, concatenate, is_text, joined, json_texts
from nearkin.formats.overlap import in_order

_FORMULA = "^[" + FORMULA_STARTS.replace("-", r"\-") + "]"
# Every field of an uploaded CSV file is text, and its negative numbers should come back unchanged.
_NEGATIVE_NUMBER = r"^-[0-9]+([.,][0-9]+)?$"
# Some spreadsheets split at semicolons and tabs too, which could start a cell with a formula.
_NEEDS_QUOTES = '[",;\t\r\n]'


def write_csv(table: FlatTable) -> Iterator[bytes]:
    # Without the mark, Excel reads the file in the machine's legacy encoding.
    yield codecs.BOM_UTF8 + joined(_text_cells(pa.array(table.header(), TEXT)), ",") + b"\r\n"
    yield from in_order(_lines, table.batches())


def _lines(columns: list[pa.Array]) -> bytes:
    rows = pc.binary_join_element_wise(*map(_cells, columns), pa.scalar(",", TEXT))
    # Readers skip an empty line, which is what a lone empty cell would be.
    rows = pc.if_else(pc.equal(rows, ""), pa.scalar('""', TEXT), rows)
    return joined(concatenate(rows, "\r\n"), "")


def _cells(column: pa.Array) -> pa.Array:
    if is_text(column.type):
        return _text_cells(column.cast(TEXT).fill_null(""))
    texts = json_texts(column)
    is_string = pc.starts_with(texts, '"')
    strings = msgspec.json.decode(b"[%b]" % joined(texts.filter(is_string), ","))
    others = _quoted(pc.if_else(pc.or_(is_string, pc.equal(texts, "null")), pa.scalar("", TEXT), texts))
    return pc.replace_with_mask(others, is_string, _text_cells(pa.array(strings, TEXT)))


def _text_cells(texts: pa.Array) -> pa.Array:
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NEGATIVE_NUMBER)
    )
    return _quoted(pc.replace_with_mask(texts, is_formula, concatenate("'", texts.filter(is_formula))))


def _quoted(texts: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(texts, _NEEDS_QUOTES)
    escaped = pc.replace_substring(texts.filter(needs_quotes), '"', '""')
    return pc.replace_with_mask(texts, needs_quotes, concatenate('"', escaped, '"'))
