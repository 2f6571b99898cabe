"""Tells from the first rows of delimited text which separator it uses and where its header is."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nearkin.formats.header import find_header, first_rows
from nearkin.formats.header_signs import Row
from nearkin.schema.errors import Code, Problem

SEPARATORS = ",;\t|"

HEAD_BYTES = 1 << 17  # The longest cell that the csv module takes.
_EXCEL_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row
    is_recognised: bool
    first_rows: Sequence[Row]

    header_row: int
    """Counted from 1."""

    body_start: int
    """The offset of the first row below the header."""

    evenness: float
    """The share of the first rows that have as many cells as the header."""

    @property
    def has_space_after_separator(self) -> bool:
        return len(self.header) > 1 and all(cell.startswith(" ") for cell in self.header[1:])


def find_layout(text: bytes, usual_separator: str, wanted_columns: tuple[str, ...]) -> Layout | None:
    """Needs only HEAD_BYTES of the text, and one more. Gives None if it has no rows."""
    lines = text[:HEAD_BYTES].splitlines(keepends=True)
    separators = dict.fromkeys(usual_separator + SEPARATORS)
    if declared := _EXCEL_SEPARATOR_LINE.match(text):
        separators = {declared[1].decode(): None}
        lines[0] = b" " * declared.end() + lines[0][declared.end() :]
    candidates = [_layout(lines, separator, wanted_columns) for separator in separators]
    layouts = [layout for layout in candidates if layout]
    if len(text) > HEAD_BYTES and all(layout.body_start == HEAD_BYTES for layout in layouts):
        raise Problem(
            Code.INVALID_FILE,
            f"No header ends within the file's first {HEAD_BYTES:,} bytes. Start the file with a row of "
            "column names, and check that row's quotes.",
        )
    if len(layouts) < len(candidates):
        return None
    return max(layouts, key=_plausibility)


def _plausibility(layout: Layout) -> tuple[bool, bool, float, int]:
    width = len(layout.header)
    return layout.is_recognised, width > 1, layout.evenness if width > 1 else 0, width


def _layout(lines: list[bytes], separator: str, wanted_columns: tuple[str, ...]) -> Layout | None:
    # The last line may have been cut within a character.
    reader = csv.reader((line.decode(errors="ignore") for line in lines), delimiter=separator)
    rows, last_lines = [], []
    for row in first_rows(reader):
        # A quote after a space is still a quote to whoever typed it.
        rows.append([re.sub(r'^( +)"(.*)"$', r"\1\2", cell) for cell in row])
        last_lines.append(reader.line_num)
    header = find_header(rows, wanted_columns)
    if header is None:
        return None
    names, below = header.cells, header.below
    return Layout(
        separator,
        names,
        header.is_recognised,
        below,
        header_row=header.position + 1,
        body_start=sum(map(len, lines[: last_lines[header.position]])),
        evenness=sum(len(row) == len(names) for row in below) / max(len(below), 1),
    )
