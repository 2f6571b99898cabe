"""Reads CSV and TSV. Every cell stays the string that it is in the file."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from nearkin.formats.csv_layout import Layout, find_layout
from nearkin.formats.csv_quotes import block_edges, row_place, uses_quotes, without_padding
from nearkin.formats.header import check_is_header, column_names
from nearkin.formats.overlap import in_order
from nearkin.formats.records import Records
from nearkin.formats.upload import check_repeated_names, check_unpacked_size, count_of
from nearkin.schema.errors import Code, Problem

_MAX_COLUMNS = 16_384
_MAX_BLOCK_BYTES = 1 << 30


class _Cells(NamedTuple):
    table: pa.Table
    rows: NDArray[np.int64]
    """The number that each of the table's rows has in the file."""


def read_csv(text: bytes, usual_separator: str, wanted_columns: tuple[str, ...], max_unpacked_bytes: int) -> Records:
    layout = find_layout(text, usual_separator, wanted_columns)
    if layout is None:
        return Records.of_table(pa.table({}), "row {}".format)
    if not layout.is_recognised:
        check_is_header(layout.header, layout.first_rows, f"row {layout.header_row}")
    try:
        (table, numbers), place = _read_body(text, layout, max_unpacked_bytes)
    except pa.ArrowInvalid as error:
        raise Problem(Code.INVALID_FILE, f"The table cannot be parsed: {str(error)[:200]}") from None

    filled = np.array([_is_filled(column) for column in table.columns])
    kept = [index for index, name in enumerate(layout.header) if name.strip() or filled[index].any()]
    names = column_names({index + 1: layout.header[index] for index in kept}, wanted_columns)
    table = table.select(kept)
    if not (has_content := filled.any(axis=0)).all():
        table, numbers = table.filter(has_content), numbers[has_content]
    check_repeated_names(names, len(table), max_unpacked_bytes)
    return Records.of_table(table.rename_columns(names), lambda index: place(int(numbers[index])))


def _read_body(text: bytes, layout: Layout, max_unpacked_bytes: int) -> tuple[_Cells, Callable[[int], str]]:
    """The rows below the header, each as wide as it, and what names a row by its number."""
    width = len(layout.header)
    if width > _MAX_COLUMNS:
        raise _too_wide(width, f"row {layout.header_row}")
    if width * len(text) > max_unpacked_bytes:
        # Even an empty line gets a cell in each column.
        check_unpacked_size(width * max(count_of(text, b"\n"), count_of(text, b"\r")), max_unpacked_bytes)
    separator = layout.separator if width > 1 else _absent_character(text)
    if layout.has_space_after_separator:
        text = without_padding(text, layout.body_start, separator)
    edges = block_edges(text, layout.body_start, separator)
    is_evident = edges is not None and (separator != "\t" or b'"' not in text)
    quoted = is_evident or uses_quotes(text, layout.body_start, separator, width)
    place = partial(row_place, text, separator) if quoted else "row {}".format

    # Arrow reads one width at a time, so rows of another are set aside and read in groups.
    def read_block(bounds: tuple[int, int]) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
        others = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            others.append(row)
            return "skip"

        return _parse(memoryview(text)[slice(*bounds)], width, separator, quoted, set_aside), others

    uneven: dict[int, dict[int, str]] = defaultdict(dict)
    blocks, rows_above = [], layout.header_row
    for block, others in in_order(read_block, pairwise(edges or [layout.body_start, len(text)])):
        for row in others:
            uneven[row.actual_columns][rows_above + row.number] = row.text
        blocks.append(block)
        rows_above += len(block) + len(others)
    table, all_rows = pa.concat_tables(blocks), np.arange(layout.header_row, rows_above) + 1
    if not uneven:
        return _Cells(table, all_rows), place
    uneven_rows = np.array([row for group in uneven.values() for row in group], np.int64)
    parts = [_Cells(table, np.setdiff1d(all_rows, uneven_rows, assume_unique=True))]
    for group_width, group in uneven.items():
        rows = np.array(list(group))
        if group_width > _MAX_COLUMNS:
            raise _too_wide(group_width, place(rows[0]))
        cells = _Cells(_parse("\n".join(group.values()).encode(), group_width, separator, quoted), rows)
        parts.append(_fitted(cells, width, place))
    order = np.argsort(np.concatenate([part.rows for part in parts]))
    return _Cells(pa.concat_tables(part.table for part in parts).take(order), all_rows), place


def _parse(
    body: bytes | memoryview,
    width: int,
    separator: str,
    quoted: bool,
    on_uneven_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pa.Table:
    names = [str(index) for index in range(width)]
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


def _fitted(cells: _Cells, width: int, place: Callable[[int], str]) -> _Cells:
    """Pads short rows with empty cells, and takes empty cells off the end of long ones."""
    columns = cells.table.columns
    if len(columns) > width:
        # A space after a separator shows a split sentence, even if it pushed out only an empty cell.
        split = [_is_filled(column) & pc.starts_with(column, " ").to_numpy() for column in columns[1:width]]
        overflows = np.any([*split, *map(_is_filled, columns[width:])], axis=0)
        if overflows.any():
            raise Problem(
                Code.INVALID_FILE,
                f"There are {len(columns)} cells in {place(cells.rows[overflows.argmax()])}, but {width} in "
                "the header. Put a text that contains the separator in quotes, or name the extra column.",
            )
    empty = pa.repeat(pa.scalar("", pa.large_string()), len(cells.rows))
    columns = columns[:width] + [empty] * (width - len(columns))
    return _Cells(pa.table(columns, [str(index) for index in range(width)]), cells.rows)


def _is_filled(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    is_blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
    return np.asarray(pc.invert(is_blank), np.bool_)


def _absent_character(text: bytes) -> str:
    """A separator that splits nothing, for a table of one column whose texts may have commas."""
    for code in (*range(31, 13, -1), *range(1, 10)):
        if code not in text:
            return chr(code)
    raise Problem(Code.INVALID_FILE, "The file is full of control characters. Send CSV or TSV as text.")


def _too_wide(width: int, place: str) -> Problem:
    return Problem(
        Code.INVALID_FILE,
        f"There are {width:,} cells in {place}, and a table may have {_MAX_COLUMNS:,} columns. "
        "Check the file's line ends.",
    )
