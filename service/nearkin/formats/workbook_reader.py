"""Reads one sheet of a workbook into a table with a type for each column."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa

from nearkin.formats.columns import CELL_DETAILS, ERROR_FORMAT
from nearkin.formats.header import check_is_header, column_names, find_header, first_rows
from nearkin.formats.isolated_sheets import load_isolated_sheet
from nearkin.formats.json_text import TEXT, json_column
from nearkin.formats.number_formats import TIME_FORMATS, as_code, serial_number
from nearkin.formats.records import Records
from nearkin.formats.sheets import ErrorValue, Sheet, is_filled, load_sheet, unreadable
from nearkin.formats.upload import Upload, check_repeated_names, check_unpacked_size
from nearkin.formats.xlsx_parts import BYTES_PER_CELL, number_formats, size_in_memory

_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({bool}): pa.bool_(),
    frozenset({date}): pa.date32(),
    frozenset({datetime}): pa.timestamp("us"),
    frozenset({time}): pa.time64("us"),
    frozenset({timedelta}): pa.duration("us"),
}

_Place = tuple[int, int]


def read_xlsx(content: bytes, upload: Upload, parts: dict[str, bytes], max_unpacked_bytes: int) -> Records:
    """`parts` are the files inside the workbook."""
    check_unpacked_size(size_in_memory(parts), max_unpacked_bytes)
    sheet = load_sheet(content, upload, max_unpacked_bytes, has_links=True)
    try:
        formats = number_formats(parts, sheet.name)
    except (ExpatError, LookupError, ValueError) as error:
        raise unreadable(error) from None
    return _records(sheet, formats, upload.wanted_columns, max_unpacked_bytes)


def read_other_workbook(content: bytes, upload: Upload, max_unpacked_bytes: int) -> Records:
    """Reads .xls and .ods, of which calamine gives the values alone."""
    sheet = load_isolated_sheet(content, upload, max_unpacked_bytes)
    return _records(sheet, {}, upload.wanted_columns, max_unpacked_bytes)


def _records(sheet: Sheet, formats: dict[_Place, str], wanted_columns: tuple[str, ...], limit: int) -> Records:
    top, left = sheet.start
    head = list(first_rows([str(_number(cell)) for cell in row] for row in sheet.cells))
    header = find_header(head, wanted_columns)
    if header is None:
        return Records.of_table(pa.table({}), "row {}".format)
    if not header.is_recognised:
        check_is_header(header.cells, header.below, f"row {top + header.position + 1}")

    body = enumerate(sheet.cells[header.position + 1 :], top + header.position + 1)
    filled = {number: row for number, row in body if any(map(is_filled, row))}
    rows = np.array(list(filled), np.int64)
    cells = list(zip(*filled.values(), strict=True)) or [()] * len(header.cells)
    kept = [index for index, title in enumerate(header.cells) if title.strip() or any(map(is_filled, cells[index]))]
    names = column_names({left + index + 1: header.cells[index] for index in kept}, wanted_columns)
    check_repeated_names(names, len(rows), limit)
    links = _links(sheet, limit)
    check_unpacked_size(sum(map(len, formats.values())), limit)
    columns = []
    for index in kept:
        places = [(row, left + index) for row in filled]
        columns.append(_column(cells[index], list(map(formats.get, places)), list(map(links.get, places))))
    return Records.of_table(pa.table(columns, names), lambda index: f"row {rows[index] + 1}")


def _links(sheet: Sheet, limit: int) -> dict[_Place, str]:
    """One link may cover any number of cells."""
    links, size = {}, 0
    for rows, columns, target in sheet.links:
        rows = range(rows.start, min(rows.stop, sheet.start[0] + len(sheet.cells)))
        check_unpacked_size(size := size + len(rows) * len(columns) * (len(target) + BYTES_PER_CELL), limit)
        links.update({(row, column): target for row in rows for column in columns})
    return links


def _column(cells: Sequence[Any], formats: list[str | None], links: list[str | None]) -> pa.Array:
    """Gives a plain column if that says everything, and otherwise the struct that `is_cells` knows."""
    values, numbers = list(map(_number, cells)), list[float | None]([None] * len(cells))
    has_hours = datetime in map(type, values)
    for row, value in enumerate(values):
        if has_hours and type(value) is date and "h" in (formats[row] or "h").lower():
            value = values[row] = datetime.combine(value, time())  # calamine gives a date for midnight.
        if type(value) in TIME_FORMATS:
            numbers[row], formats[row] = serial_number(value), formats[row] or TIME_FORMATS[type(value)]
        elif type(value) is ErrorValue:
            values[row], formats[row] = str(value), ERROR_FORMAT
        elif type(value) is int and (format := formats[row]) and (code := as_code(value, format)):
            values[row], numbers[row] = code, float(value)
    typed = _typed(values)
    if not any(formats) and not any(links) and not isinstance(typed, pa.ExtensionArray):
        return typed
    details = [pa.array(numbers, pa.float64()), pa.array(formats, TEXT), pa.array(links, TEXT)]
    return pa.StructArray.from_arrays(
        [typed, pa.StructArray.from_arrays(details, type=CELL_DETAILS)], ["value", "cell"]
    )


def _typed(values: list[Any]) -> pa.Array:
    """An empty cell is an empty string among texts, and null among anything else. Mixed values become JSON."""
    if set(map(type, values)) <= {str}:
        return pa.array(values, TEXT)
    values = [None if value == "" else value for value in values]
    kinds = frozenset(map(type, values)) - {type(None)}
    with suppress(KeyError, OverflowError):
        return pa.array(values, _TYPES[kinds])
    return json_column(values)


def _number(cell: Any) -> Any:
    # A sheet stores every number as a float. Its shortest digits are the ones that were typed.
    if type(cell) is float and cell.is_integer():
        return int(cell) if abs(cell) < 2**53 else int(Decimal(repr(cell)))
    return cell
