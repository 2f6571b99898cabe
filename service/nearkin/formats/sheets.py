"""Loads one sheet of a workbook through calamine. A formula gives the value that was saved with it."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from nearkin.formats.header import find_header
from nearkin.formats.upload import Upload, check_unpacked_size
from nearkin.formats.xlsx_parts import BYTES_PER_CELL
from nearkin.schema.errors import Code, Problem, shown

_MOST_NOTES = 30


class ErrorValue(str):
    """What a cell such as #N/A holds, which is no text."""


class Link(NamedTuple):
    rows: range
    columns: range
    target: str


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: list[list[Any]]
    """The used range, row by row. An empty cell is an empty string."""
    start: tuple[int, int]
    """How many rows and columns precede the used range."""
    links: list[Link]


def load_sheet(content: bytes, upload: Upload, max_unpacked_bytes: int, *, has_links: bool = False) -> Sheet:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            name = _sheet_name(book, upload.sheet)
            sheet = book.get_sheet_by_name(name, load_merged_cells=False, load_hyperlinks=has_links)
            check_unpacked_size(sheet.height * sheet.width * BYTES_PER_CELL, max_unpacked_bytes)
            cells = [_with_error_values(row) for row in sheet.to_python(preserve_errors=True)]
            if upload.sheet is None and _looks_like_notes(cells, upload.wanted_columns):
                _refuse_if_data_follows(book, sheet.height)
            links = [_link(link) for link in (sheet.hyperlinks if has_links else []) if link.target]
            return Sheet(name, cells, sheet.start or (0, 0), links)
    except (CalamineError, OSError, OverflowError, ValueError) as error:
        raise unreadable(error) from None


def unreadable(cause: object) -> Problem:
    detail = f"The workbook cannot be read ({str(cause)[:200]}). Save it again as xlsx, with no password."
    return Problem(Code.INVALID_FILE, detail)


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _with_error_values(row: list[Any]) -> list[Any]:
    if CellError not in map(type, row):
        return row
    return [ErrorValue(cell.value) if isinstance(cell, CellError) else cell for cell in row]


def _link(link: Any) -> Link:
    (top, left), (bottom, right) = link.range
    target = f"{link.target}#{link.location}" if link.location else link.target
    return Link(range(top, bottom + 1), range(left, right + 1), target)


def _looks_like_notes(cells: list[list[Any]], wanted_columns: tuple[str, ...]) -> bool:
    """Notes are a few lines in one column, with no header that we know."""
    if len(cells) > _MOST_NOTES or any(sum(map(is_filled, row)) > 1 for row in cells):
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
