"""Reads one sheet of an Excel workbook. A formula gives the value that was saved with it."""

import io
import re
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearkin.formats.header import check_is_header, column_names, find_header, first_rows
from nearkin.formats.records import Records
from nearkin.formats.upload import Upload, check_unpacked_size
from nearkin.schema.errors import Code, Problem, shown

_BYTES_PER_CELL = 32
_MOST_NOTES = 30
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?=[^<>]*+(?<!/)>)[^<>]*?\br="([A-Z]{1,7})(\d{1,10})"')
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_STRING_USE = re.compile(rb' t="s"[^<>]{0,200}+>\s*+<(?:\w+:)?v>(\d{1,10})<')


def read_xlsx(upload: Upload, parts: dict[str, bytes], max_unpacked_bytes: int) -> Records:
    """`parts` are the files inside the workbook."""
    check_unpacked_size(_size_in_memory(parts), max_unpacked_bytes)
    cells, (rows_above, columns_before) = _sheet_cells(upload)
    head = list(first_rows([str(_value(cell)) for cell in row] for row in cells))
    header = find_header(head, upload.wanted_columns)
    if header is None:
        return Records.of_table(pa.table({}), "row {}".format)
    titles, header_row = head[header.position], rows_above + header.position + 1
    if not header.is_recognised:
        check_is_header(titles, f"row {header_row}")

    body = enumerate(cells[header.position + 1 :], header_row + 1)
    filled = {number: row for number, row in body if any(map(_is_filled, row))}
    kept = [
        index
        for index, title in enumerate(titles)
        if title.strip() or any(_is_filled(row[index]) for row in filled.values())
    ]
    names = column_names({columns_before + index + 1: titles[index] for index in kept}, upload.wanted_columns)
    rows = (dict(zip(names, (_value(row[index]) for index in kept), strict=True)) for row in filled.values())
    numbers = list(filled)
    return Records.of_json(map(msgspec.json.encode, rows), lambda index: f"row {numbers[index]}")


def _sheet_cells(upload: Upload) -> tuple[list[list[Any]], tuple[int, int]]:
    """The sheet's used range, and how many rows and columns precede it."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(upload.content)) as book:
            sheet = book.get_sheet_by_name(_sheet_name(book, upload.sheet), load_merged_cells=False)
            cells = sheet.to_python()
            if upload.sheet is None and _looks_like_notes(cells, upload.wanted_columns):
                _refuse_if_data_follows(book, sheet.height)
            return cells, sheet.start or (0, 0)
    except (CalamineError, OSError, OverflowError, ValueError) as error:
        raise Problem(
            Code.INVALID_FILE, f"The workbook cannot be read ({str(error)[:200]}). Save it again as xlsx."
        ) from None


def _looks_like_notes(cells: list[list[Any]], wanted_columns: tuple[str, ...]) -> bool:
    """A few lines in one column, with no header that we know."""
    if len(cells) > _MOST_NOTES or any(sum(map(_is_filled, row)) > 1 for row in cells):
        return False
    header = find_header([[str(cell) for cell in row] for row in cells], wanted_columns)
    return header is None or not header.is_recognised


def _refuse_if_data_follows(book: CalamineWorkbook, height: int) -> None:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if any(book.get_sheet_by_name(name, load_merged_cells=False).height > height for name in names):
        listed = ", ".join(map(shown, names[:50]))
        detail = f"`sheet`: The first sheet looks like notes, and another has more rows. Name one of {listed}."
        raise Problem(Code.INVALID_PARAMETER, detail)


def _sheet_name(book: CalamineWorkbook, wanted: str | None) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    for sheet in sheets:
        if wanted is None and sheet.visible == SheetVisibleEnum.Visible:
            return sheet.name
        # Excel itself takes two names that differ only in case for the same.
        if wanted is not None and sheet.name.casefold() == wanted.casefold():
            return sheet.name
    missing = "visible sheet" if wanted is None else f"sheet {shown(wanted)}"
    names = ", ".join(shown(sheet.name) for sheet in sheets[:50])
    raise Problem(Code.INVALID_PARAMETER, f"`sheet`: The workbook has no {missing}. Its sheets are {names}.")


def _size_in_memory(parts: dict[str, bytes]) -> int:
    """What the largest sheet would take to load, which the sizes in the zip do not show.

    Calamine fills the whole rectangle up to the last cell, and copies a shared string into each cell that
    uses it. Where memory runs out, it ends the process.
    """
    shared = b"".join(xml for path, xml in parts.items() if path.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, _SHARED_STRING_START.split(shared)[1:])))
    largest = 0
    for xml in parts.values():
        height, letters = 0, set()
        for cell in _FILLED_CELL.finditer(xml):
            letters.add(cell[1])
            height = max(height, int(cell[2]))
        area = height * max(map(_column_number, letters), default=0)
        strings = sum(lengths.get(int(use[1]), 0) for use in _SHARED_STRING_USE.finditer(xml))
        largest = max(largest, area * _BYTES_PER_CELL + strings)
    return largest


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _value(cell: Any) -> Any:
    # A sheet stores every number as a float. Its shortest digits are the ones that were typed.
    if isinstance(cell, float) and cell.is_integer():
        return int(Decimal(repr(cell)))
    return cell
