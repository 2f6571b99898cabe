"""Writes a flat table as an Excel workbook in which every text is a string and nothing is cut."""

import io
import math
import tempfile
from collections.abc import Iterator

import msgspec
import pyarrow as pa
import xlsxwriter

from nearkin.formats.flat_table import FORMULA_STARTS, FlatTable
from nearkin.formats.json_text import json_texts
from nearkin.schema.errors import Code, Problem, shown

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_EXACT_DIGITS = 15

_Cell = str | float | bool | None


def write_xlsx(table: FlatTable) -> bytes:
    header = table.header()
    if table.row_count >= _MAX_ROWS:
        raise _too_large(f"The table has {table.row_count:,} rows, and a sheet holds {_MAX_ROWS - 1:,}.")
    if len(header) > _MAX_COLUMNS:
        raise _too_large(f"The table has {len(header):,} columns, and a sheet holds {_MAX_COLUMNS:,}.")
    file = io.BytesIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        # Keeps the cell a text even after someone edits it.
        stays_text = book.add_format({"quote_prefix": True})
        for row, cells in enumerate(_rows(table)):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, int | float):
                    sheet.write_number(row, column, cell)
                elif not cell:
                    continue
                elif len(cell.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
                    raise _too_large(
                        f"In row {row + 1}, {shown(header[column])} is longer than the "
                        f"{_MAX_CELL_LENGTH:,} characters that a cell holds."
                    )
                elif cell.startswith("<r>") and cell.endswith("</r>"):
                    # XlsxWriter would take this for its own markup, and copy it unescaped.
                    sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
                else:
                    sheet.write_string(row, column, cell, stays_text if cell[0] in FORMULA_STARTS else None)
    return file.getvalue()


def _rows(table: FlatTable) -> Iterator[tuple[_Cell, ...]]:
    yield tuple(table.header())
    for columns in table.batches():
        yield from zip(*map(_cells, columns), strict=True)


def _cells(column: pa.Array) -> list[_Cell]:
    return [_cell(text) for text in json_texts(column).to_pylist()]


def _cell(json: str) -> _Cell:
    if json[0] in "[{":
        return json
    if json[0] in "-0123456789":
        digits = json.removeprefix("-")
        is_long_integer = len(digits) > _EXACT_DIGITS and digits.isdigit()
        return json if is_long_integer or math.isinf(float(json)) else float(json)
    value: _Cell = msgspec.json.decode(json)
    return value


def _too_large(reason: str) -> Problem:
    return Problem(Code.RESULT_TOO_LARGE, f"{reason} Use `format=csv` or `format=ndjson`.")
