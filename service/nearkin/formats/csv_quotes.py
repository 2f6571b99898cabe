"""Checks the quotes of delimited text, cuts it between rows, and names its rows.

Arrow's parser takes any quote on trust: one that is never closed would swallow the rows after it.
"""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nearkin.formats.decoding import Span, Text, line_at
from nearkin.formats.spool import Spool
from nearkin.schema.errors import Code, Problem

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_LINE_BREAK = rb"(?:\r\n?|\n)"
_BLOCK_BYTES = 256 << 10
"""A pattern holds the GIL while it goes through so much."""


def row_place(text: Text, separators: str, offset: int, rows_below: int = 0) -> str:
    """Names the row at an offset, or one below it, for a spreadsheet and, where that differs, for an editor."""
    row, start, starts = 0, 0, _row_starts(text, separators)
    for later in starts:
        if later > offset:
            start = [start, later, *islice(starts, max(rows_below - 1, 0))][rows_below]
            break
        row, start = row + 1, later
    row, line = row + rows_below, line_at(text, start)
    return f"row {row}" if line == f"line {row}" else f"row {row} ({line})"


def without_padding(text: Text, body_start: int, separator: str) -> Text:
    """The text without the spaces that start the cells of its body."""
    padded_cell = re.compile(rb"(?<!%b) *+(%b)?" % (_inside_cell(separator), _QUOTED))
    spool = Spool(text.workspace)
    spool.append(text.read(0, body_start))
    for start, stop in _whole_rows(text, body_start, separator, rb' *+(?:%b|(?!"))' % _QUOTED):
        spool.append(padded_cell.sub(rb"\1", text.read(start, stop)))
    (unpadded := Text(spool)).size()
    return unpadded


def evident_spans(text: Text, body_start: int, separator: str) -> list[Span] | None:
    """Cuts the body between rows, if all its quotes follow RFC 4180: then an even number of them precedes each row."""
    may_adjoin = np.zeros(256, np.bool_)
    may_adjoin[list(f'{separator}"\r\n'.encode())] = True
    spans, is_open = list[Span](), 0
    for start, stop in line_spans(text, body_start):
        data = np.frombuffer(text.view(start, stop), np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        # What stands before each opening quote and after each closing one. A doubled quote closes and opens.
        neighbors = np.concatenate((quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1))
        if len(quotes) and not may_adjoin[data.take(neighbors, mode="clip")].all():
            return None
        spans.append((spans.pop()[0] if is_open else start, stop))
        is_open = (is_open + len(quotes)) % 2
    return None if is_open else spans


def quoted_spans(text: Text, body_start: int, separator: str, width: int) -> list[Span] | None:
    """Cuts the body between rows if quotes enclose cells. Gives None if they are text like any other.

    Programs often write tab-separated or one-column files with no quoting, while spreadsheets quote both.
    """
    inside = _inside_cell(separator)
    enclosed_cell = re.compile(rb"(?<!%b)%b *+(?!%b)" % (inside, _QUOTED, inside))
    sound = re.compile(rb'(?:[^"]*+(?:%b|(?<=%b)"))*+' % (enclosed_cell.pattern, inside))
    may_be_text, spans = separator == "\t" or width == 1, []
    stray = spanning = None
    for start, stop in _whole_rows(
        text, body_start, separator, rb'(?:%b|(?=%b)|(?!"))' % (enclosed_cell.pattern, _QUOTED)
    ):
        spans.append((start, stop))
        block = text.read(start, stop)
        if stray is None and (found := sound.match(block)) and (at := block.find(b'"', found.end())) >= 0:
            stray = start + at
        if may_be_text and spanning is None:
            cells = enclosed_cell.finditer(block) if b'"' in block else ()
            spanning = next((start + cell.start() for cell in cells if b"\n" in cell[0] or b"\r" in cell[0]), None)
    if may_be_text:
        if stray is None and (width == 1 or spanning is None):
            return spans
        if width == 1 and spanning is None:
            return None
        if width > 1 and _has_a_row_each_line(text, body_start, width):
            if stray is not None:
                return None
            assert spanning is not None
            raise Problem(
                Code.INVALID_FILE,
                f"The quote in {row_place(text, separator, spanning)} either opens a cell of "
                "several lines or is part of the text: both readings fit. Save the file as CSV or xlsx.",
            )
    if stray is not None:
        raise Problem(
            Code.INVALID_FILE,
            f"In {row_place(text, separator, stray)}, a cell starts with a quote but does not end with "
            'one. Put the whole cell in quotes, and write each quote inside it twice ("").',
        )
    return spans


def line_spans(text: Text, start: int) -> Iterator[Span]:
    return text.line_spans(min(_BLOCK_BYTES, text.workspace.piece_bytes), start)


def _has_a_row_each_line(text: Text, body_start: int, width: int) -> bool:
    lines = (line for span in line_spans(text, body_start) for line in text.read(*span).splitlines())
    return all(line.count(b"\t") == width - 1 for line in lines if line.strip())


def _inside_cell(separators: str) -> bytes:
    return rb"[^%b\r\n]" % re.escape(separators.encode())


def _row(separators: str, cell_start: bytes) -> bytes:
    """Matches a row with its line break. `cell_start` takes a quoted part, and fails where that is not closed."""
    cell = rb"(?>%b)%b*+" % (cell_start, _inside_cell(separators))
    return rb"%b(?:[%b]%b)*+%b" % (cell, re.escape(separators.encode()), cell, _LINE_BREAK)


def _whole_rows(text: Text, start: int, separators: str, cell_start: bytes) -> Iterator[Span]:
    """Cuts the text into at least one span. A quote that is never closed begins no cell of several lines."""
    rows = re.compile(rb"(?:%b)*+" % _row(separators, cell_start))
    size = usual = min(_BLOCK_BYTES, text.workspace.piece_bytes)
    while (stop := text.line_end(start + size)) < text.size():
        found = rows.match(text.read(start, stop))
        assert found
        if not found.end() and text.find(b'"', stop) < text.size():
            size *= 2
        else:
            yield start, (start := start + found.end() if found.end() else stop)
            size = usual
    yield start, stop


def _row_starts(text: Text, separators: str) -> Iterator[int]:
    cell_start = rb'%b|(?!")' % _QUOTED
    row = re.compile(_row(separators, cell_start))
    yield 0
    for start, stop in _whole_rows(text, 0, separators, cell_start):
        block, at = text.read(start, stop), 0
        while found := row.match(block, at):
            yield start + (at := found.end())
        if at < len(block):  # the text ends within this row, or within its quotes
            return
