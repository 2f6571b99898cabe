"""Checks the quotes of delimited text, and names its rows.

Arrow's parser takes any quote on trust: one that is never closed would swallow the rows after it.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from nearkin.formats.decoding import last_line
from nearkin.schema.errors import Code, Problem

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_BLOCK_BYTES = 2 << 20


def row_place(text: bytes, separators: str, row: int) -> str:
    """Names a row, counted from 1, for a spreadsheet and, where that differs, for an editor."""
    start = next(islice(_row_starts(text, separators), row - 1, None))
    line = last_line(text[:start])
    return f"row {row}" if line == f"line {row}" else f"row {row} ({line})"


def offset_place(text: bytes, separators: str, offset: int) -> str:
    row = sum(1 for _ in takewhile(lambda start: start <= offset, _row_starts(text, separators)))
    return row_place(text, separators, row)


def without_padding(text: bytes, body_start: int, separator: str) -> bytes:
    """The text without the spaces that start the cells of its body."""
    padded_cell = re.compile(rb"(?<!%b) *+(%b)?" % (_inside_cell(separator), _QUOTED))
    return text[:body_start] + padded_cell.sub(rb"\1", text[body_start:])


def block_edges(text: bytes, body_start: int, separator: str) -> list[int] | None:
    """Cuts the body between rows, if all its quotes follow RFC 4180: then an even number of them precedes each row."""
    data, may_adjoin = np.frombuffer(text, np.uint8), np.zeros(256, np.bool_)
    may_adjoin[list(f'{separator}"\r\n'.encode())] = True
    edges, start, is_open = [body_start], body_start, 0
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK_BYTES) + 1 or len(text)
        quotes = start + np.flatnonzero(data[start:end] == ord('"'))
        # What stands before each opening quote and after each closing one. A doubled quote closes and opens.
        neighbors = np.concatenate((quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1))
        if not may_adjoin[data.take(neighbors, mode="clip")].all():
            return None
        start, is_open = end, (is_open + len(quotes)) % 2
        # Arrow would drop a byte-order mark at a block's start.
        if not is_open and end < len(text) and not text.startswith(codecs.BOM_UTF8, end):
            edges.append(end)
    return None if is_open else [*edges, len(text)]


def uses_quotes(text: bytes, body_start: int, separator: str, width: int) -> bool:
    """Whether quotes enclose cells, or are text like any other.

    Programs often write tab-separated or one-column files with no quoting, while spreadsheets quote both.
    """
    inside = _inside_cell(separator)
    enclosed_cell = rb"(?<!%b)%b *+(?!%b)" % (inside, _QUOTED, inside)
    sound = re.compile(rb'(?:[^"]*+(?:%b|(?<=%b)"))*+' % (enclosed_cell, inside)).match(text, body_start)
    assert sound
    stray = text.find(b'"', sound.end())
    if separator == "\t" or width == 1:
        cells = re.compile(enclosed_cell).finditer(text, body_start)
        spanning = next((cell for cell in cells if b"\n" in cell[0] or b"\r" in cell[0]), None)
        if stray < 0 and (width == 1 or not spanning):
            return True
        if width == 1 and not spanning:
            return False
        if width > 1 and _has_a_row_each_line(text[body_start:], width):
            if stray >= 0:
                return False
            assert spanning
            raise Problem(
                Code.INVALID_FILE,
                f"The quote in {offset_place(text, separator, spanning.start())} either opens a cell of "
                "several lines or is part of the text: both readings fit. Save the file as CSV or xlsx.",
            )
    if stray >= 0:
        raise Problem(
            Code.INVALID_FILE,
            f"In {offset_place(text, separator, stray)}, a cell starts with a quote but does not end with "
            'one. Put the whole cell in quotes, and write each quote inside it twice ("").',
        )
    return True


def _has_a_row_each_line(body: bytes, width: int) -> bool:
    return all(line.count(b"\t") == width - 1 for line in body.splitlines() if line.strip())


def _inside_cell(separators: str) -> bytes:
    return rb"[^%b\r\n]" % re.escape(separators.encode())


def _row_starts(text: bytes, separators: str) -> Iterator[int]:
    # The closing quote is optional, so that a text that was cut short still has a last row.
    token = re.compile(rb"(?<!%b)%b?|(\r\n?|\n)" % (_inside_cell(separators), _QUOTED))
    yield 0
    yield from (found.end() for found in token.finditer(text) if found[1])
