"""Writes a flat table as an Excel workbook in which no text is a formula and nothing is cut."""

import io
import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache
from itertools import repeat
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from nearkin.formats.columns import ERROR_FORMAT, is_cells, plain
from nearkin.formats.flat_table import FORMULA_STARTS, FlatTable
from nearkin.formats.json_text import is_text, json_texts
from nearkin.formats.number_formats import BUILT_IN_FORMATS, TIME_FORMATS, serial_number
from nearkin.schema.errors import Code, Problem, shown

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_LINKS = 65_530
_MAX_LINK_LENGTH = 2079
_EXACT_DIGITS = 15
_BUILT_IN_NUMBERS = {code: number for number, code in BUILT_IN_FORMATS.items()}
_ERROR = re.compile(r"#[A-Z/0_]+[!?]?")
_FINER_THAN_MILLISECONDS = re.compile(r"\.\d{3}0*[1-9]")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+):", re.IGNORECASE)

_Value = str | float | bool | None
_Cell = tuple[_Value, str | None, str | None]
"""Its value, its number format and its link."""


class _Sheet(xlsxwriter.worksheet.Worksheet):  # type: ignore[misc]
    def _xml_formula_element(self, formula: str, result: str, attributes: list[tuple[str, Any]]) -> None:
        """Leaves the formula out. XlsxWriter can write an error value such as #N/A only as a formula's result."""
        written = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes if key != "t")
        self.fh.write(f'<c{written} t="e"><v>{escape(result)}</v></c>')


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
        writer = _CellWriter(book, header)
        for row, cells in enumerate(_rows(table)):
            for column, cell in enumerate(cells):
                writer.write(row, column, *cell)
        writer.widen_columns()
    return file.getvalue()


class _CellWriter:
    def __init__(self, book: xlsxwriter.Workbook, header: list[str]) -> None:
        self.book, self.header = book, header
        self.sheet = book.add_worksheet(worksheet_class=_Sheet)
        self.sheet.freeze_panes(1, 0)
        self.style = cache(self._new_style)
        self.widths: dict[int, int] = {}
        self.link_count = 0

    def write(self, row: int, column: int, value: _Value, format: str | None, link: str | None) -> None:
        if format == ERROR_FORMAT:
            if isinstance(value, str) and _ERROR.fullmatch(value):
                self.sheet.write_formula(row, column, "NA()", None, value)
                return
            format = None
        is_like_formula = isinstance(value, str) and bool(value) and value[0] in FORMULA_STARTS
        style = self.style(format, is_like_formula, bool(link))
        if link:
            self._write_link(row, column, link)
        if isinstance(value, bool):
            self.sheet.write_boolean(row, column, value, style)
        elif isinstance(value, int | float):
            self.sheet.write_number(row, column, value, style)
            if format and len(format) > self.widths.get(column, 0):
                self.widths[column] = len(format)
        elif value:
            self._write_text(row, column, value, style)
        elif style:
            self.sheet.write_blank(row, column, None, style)

    def widen_columns(self) -> None:
        """Excel shows ##### for a date or an amount that its column is too narrow for."""
        for column, width in self.widths.items():
            self.sheet.set_column(column, column, min(max(width + 4, 14), 24))

    def _write_text(self, row: int, column: int, text: str, style: Any) -> None:
        if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
            raise _too_large(
                f"In row {row + 1}, {shown(self.header[column])} is longer than the "
                f"{_MAX_CELL_LENGTH:,} characters that a cell holds."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and copy it unescaped.
            self.sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
        else:
            self.sheet.write_string(row, column, text, style)

    def _write_link(self, row: int, column: int, link: str) -> None:
        """The cell's own value is written over the link's text."""
        self.link_count += 1
        if self.link_count > _MAX_LINKS or len(link.encode("utf-16-le")) > 2 * _MAX_LINK_LENGTH:
            raise _too_large(
                f"The link in row {row + 1} is too much: a sheet holds {_MAX_LINKS:,} links, each of up to "
                f"{_MAX_LINK_LENGTH:,} characters."
            )
        if link.startswith("mailto:") or "://" in link:
            self.sheet.write_url(row, column, link, string=" ")
        elif not _SCHEME.match(link):
            self.sheet.write_url(row, column, f"external:{link}", string=" ")

    def _new_style(self, format: str | None, is_like_formula: bool, is_link: bool) -> Any:
        properties: dict[str, Any] = {"num_format": _BUILT_IN_NUMBERS.get(format, format)} if format else {}
        if is_like_formula:
            properties["quote_prefix"] = True  # It keeps the cell a text even after someone edits it.
        if is_link:
            properties |= {"font_color": "blue", "underline": 1}
        return self.book.add_format(properties) if properties else None


def _rows(table: FlatTable) -> Iterator[tuple[_Cell, ...]]:
    yield tuple((name, None, None) for name in table.header())
    for columns in table.map(lambda groups: table.columns(groups, lambda _, part: part.values)):
        yield from zip(*map(_cells, columns), strict=True)


def _cells(column: pa.Array) -> Iterable[_Cell]:
    if is_text(column.type):
        return zip(column.to_pylist(), repeat(None), repeat(None))
    values = map(_value, json_texts(plain(column)).to_pylist())
    if is_cells(column.type):
        numbers, formats, links = (each.to_pylist() for each in pc.struct_field(column, "cell").flatten())
        own = (
            value if number is None or not math.isfinite(number) else number
            for value, number in zip(values, numbers, strict=True)
        )
        return zip(own, formats, links, strict=True)
    if time_type := _time_type(column.type):
        return [_time_cell(value, time_type) for value in values]
    return zip(values, repeat(None), repeat(None))


def _time_type(kind: pa.DataType) -> type | None:
    """A sheet knows no time zones, so a time that has one stays text."""
    if pa.types.is_timestamp(kind):
        return None if kind.tz else datetime
    return date if pa.types.is_date(kind) else time if pa.types.is_time(kind) else None


def _time_cell(text: _Value, time_type: type) -> _Cell:
    """A time stays text if a sheet cannot hold it: before 1900, or finer than milliseconds."""
    if isinstance(text, str) and not _FINER_THAN_MILLISECONDS.search(text):
        with suppress(msgspec.ValidationError):
            if (number := serial_number(msgspec.convert(text, time_type))) >= (time_type is not time):
                return number, TIME_FORMATS[time_type], None
    return text, None, None


def _value(json: str) -> _Value:
    if json[0] in "[{":
        return json
    if json[0] in "-0123456789":
        digits = json.removeprefix("-")
        is_long_integer = len(digits) > _EXACT_DIGITS and digits.isdigit()
        return json if is_long_integer or math.isinf(float(json)) else float(json)
    value: _Value = msgspec.json.decode(json)
    return value


def _too_large(reason: str) -> Problem:
    return Problem(Code.RESULT_TOO_LARGE, f"{reason} Use `format=csv` or `format=ndjson`.")
