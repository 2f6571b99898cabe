"""Reads CSV and TSV. Every cell stays the string that it is in the file."""

import codecs
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from nearkin.formats.csv_layout import Layout
from nearkin.formats.csv_quotes import evident_spans, line_spans, quoted_spans, row_place, without_padding
from nearkin.formats.decoding import Span, Text, lines_before
from nearkin.formats.header import check_is_header, column_names
from nearkin.formats.pieces import Piece, RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.upload import check_repeated_names, check_unpacked_size
from nearkin.schema.errors import Code, Problem

_MAX_COLUMNS = 16_384
_MAX_BLOCK_BYTES = 1 << 30
_CELL_BYTES = 20


class _Cells(NamedTuple):
    table: pa.Table
    rows: NDArray[np.int64]
    """The place that each of the table's rows has in its span of the file."""


class _Body:
    """The rows below the header. Only the whole text tells what its quotes mean, so it is looked through first."""

    def __init__(self, text: Text, layout: Layout, max_unpacked_bytes: int) -> None:
        start, width = layout.body_start, len(layout.header)
        if width > _MAX_COLUMNS:
            raise _too_wide(width, f"row {layout.header_row}")
        check_unpacked_size(width * text.lines, max_unpacked_bytes)  # even an empty line gets a cell in each column
        separator = layout.separator if width > 1 else _absent_character(text)
        if layout.has_space_after_separator:
            text = without_padding(text, start, separator)
        spans = None if separator == "\t" and text.has(b'"') else evident_spans(text, start, separator)
        spans = spans or quoted_spans(text, start, separator, width)
        self._text, self._layout, self._separator, self._is_quoted = text, layout, separator, bool(spans)
        self.spans = _joined(spans or list(line_spans(text, start)), text.workspace.piece_bytes)

    def memory_for(self, span: Span) -> int:
        size, cells = span[1] - span[0], len(self._layout.header) * self._text.lines
        return self._text.memory_for(size) + _CELL_BYTES * cells * size // max(self._text.size(), 1)

    def place(self, span: Span, row: int) -> str:
        if self._is_quoted:
            return row_place(self._text, self._separator, span[0], row)
        above = lines_before(self._text, span[0]) - lines_before(self._text, self._layout.body_start)
        return f"row {self._layout.header_row + above + row + 1}"

    def read(self, span: Span) -> pa.Table:
        """Gives the span's rows, each as wide as the header."""
        try:
            return self._read(span)
        except pa.ArrowInvalid as error:
            raise Problem(Code.INVALID_FILE, f"The table cannot be parsed: {str(error)[:200]}") from None

    def _read(self, span: Span) -> pa.Table:
        """Arrow reads one width at a time, so rows of another are set aside and read in groups."""
        width, uneven = len(self._layout.header), defaultdict[int, dict[int, str]](dict)

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven[row.actual_columns][row.number - 1] = row.text
            return "skip"

        content = self._text.view(*span)
        if (
            span[0] == self._layout.body_start and bytes(content[:3]) == codecs.BOM_UTF8
        ):  # a header was put before a file
            content = content[3:]
        table = _parse(content, width, self._separator, self._is_quoted, set_aside)
        if not uneven:
            return table
        uneven_rows = np.array([row for group in uneven.values() for row in group], np.int64)
        parts = [_Cells(table, np.setdiff1d(np.arange(len(table) + len(uneven_rows)), uneven_rows, assume_unique=True))]
        misfits: dict[int, int] = {}
        for group_width, group in uneven.items():
            rows = np.array(list(group))
            if group_width > _MAX_COLUMNS:
                misfits[int(rows[0])] = group_width
                continue
            cells = _parse("\n".join(group.values()).encode(), group_width, self._separator, self._is_quoted)
            misfits |= dict.fromkeys(rows[_overflows(cells, width)][:1].tolist(), group_width)
            parts.append(_Cells(_fitted(cells, width), rows))
        if misfits:
            raise _misfit(misfits[min(misfits)], width, self.place(span, min(misfits)))
        return pa.concat_tables(part.table for part in parts).take(np.argsort(np.concatenate([p.rows for p in parts])))


def read_csv(text: Text, layout: Layout | None, wanted_columns: tuple[str, ...], limit: int) -> RecordPieces:
    workspace = text.workspace
    if layout is None:
        return RecordPieces.of(Records.of_table(pa.table({}), "row {}".format), workspace)
    if not layout.is_recognised:
        check_is_header(layout.header, layout.first_rows, f"row {layout.header_row}")
    with workspace.share(text.memory_for(min(text.size(), workspace.piece_bytes))):
        body = _Body(text, layout, limit)
    column_names({index + 1: name for index, name in enumerate(layout.header) if name.strip()}, wanted_columns)

    # A column with no name is kept only if some row fills it.
    empty = {index for index, name in enumerate(layout.header) if not name.strip()}
    for span in body.spans if empty else ():
        with workspace.share(body.memory_for(span)):
            columns = body.read(span).columns
            empty = {index for index in empty if not _is_filled(columns[index]).any()}
            del columns
        if not empty:
            break
    kept = [index for index in range(len(layout.header)) if index not in empty]
    names = column_names({index + 1: layout.header[index] for index in kept}, wanted_columns)

    def read(span: Span) -> Records:
        table = body.read(span)
        rows = np.flatnonzero(np.any([_is_filled(column) for column in table.columns], axis=0))
        table = table.select(kept).rename_columns(names)
        return Records.of_table(
            table if len(rows) == len(table) else table.take(rows), lambda index: body.place(span, int(rows[index]))
        )

    pieces = [Piece(body.memory_for(span), partial(read, span)) for span in body.spans]
    return RecordPieces(workspace, pieces, lambda count: check_repeated_names(names, count, limit))


def _joined(spans: list[Span], size: int) -> list[Span]:
    joined = spans[:1]
    for start, stop in spans[1:]:
        joined.append((joined.pop()[0] if start - joined[-1][0] < size else start, stop))
    return joined


def _parse(
    body: bytes | memoryview,
    width: int,
    separator: str,
    quoted: bool,
    on_uneven_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pa.Table:
    names = [str(index) for index in range(width)]
    if body[:3] == codecs.BOM_UTF8:  # Arrow drops the first, though here it is part of a cell
        body = codecs.BOM_UTF8 + body
    return pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        # Only a single thread knows the numbers of the rows.
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=min(len(body) + 1, _MAX_BLOCK_BYTES)),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )


def _overflows(cells: pa.Table, width: int) -> NDArray[np.bool_]:
    """Says which rows have more than empty cells beyond the header's width."""
    if cells.num_columns <= width:
        return np.zeros(len(cells), np.bool_)
    # A space after a separator shows a split sentence, even if it pushed out only an empty cell.
    split = [_is_filled(column) & pc.starts_with(column, " ").to_numpy() for column in cells.columns[1:width]]
    return np.asarray(np.any([*split, *map(_is_filled, cells.columns[width:])], axis=0))


def _fitted(cells: pa.Table, width: int) -> pa.Table:
    """Pads short rows with empty cells, and takes empty cells off the end of long ones."""
    empty = pa.repeat(pa.scalar("", pa.large_string()), len(cells))
    columns = cells.columns[:width] + [empty] * (width - cells.num_columns)
    return pa.table(columns, [str(index) for index in range(width)])


def _misfit(cells: int, width: int, place: str) -> Problem:
    if cells > _MAX_COLUMNS:
        return _too_wide(cells, place)
    return Problem(
        Code.INVALID_FILE,
        f"There are {cells} cells in {place}, but {width} in the header. Put a text that contains the separator "
        "in quotes, or name the extra column.",
    )


def _is_filled(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    is_blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
    return np.asarray(pc.invert(is_blank), np.bool_)


def _absent_character(text: Text) -> str:
    """A separator that splits nothing, for a table of one column whose texts may have commas."""
    for code in (*range(31, 13, -1), *range(1, 10)):
        if not text.has(bytes([code])):
            return chr(code)
    raise Problem(Code.INVALID_FILE, "The file is full of control characters. Send CSV or TSV as text.")


def _too_wide(width: int, place: str) -> Problem:
    return Problem(
        Code.INVALID_FILE,
        f"There are {width:,} cells in {place}, and a table may have {_MAX_COLUMNS:,} columns. "
        "Check the file's line ends.",
    )
