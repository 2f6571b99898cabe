"""Finds in an xlsx file's XML what calamine does not tell: the cells' number formats, and the memory it will need."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from xml.parsers import expat

from nearkin.formats.number_formats import BUILT_IN_FORMATS

BYTES_PER_CELL = 32
_LONGEST_FORMAT = 255
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?=[^<>]*+(?<!/)>)[^<>]*?\br="([A-Z]{1,7})(\d{1,10})"')
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_STRING_USE = re.compile(rb' t="s"[^<>]{0,200}+>\s*+<(?:\w+:)?v>(\d{1,10})<')


def number_formats(parts: dict[str, bytes], sheet_name: str) -> dict[tuple[int, int], str]:
    """Gives the format of each cell that has one, by its row and column from 0. `parts` are the zip's files."""
    parts = {path.lower(): xml for path, xml in parts.items()}
    styles = _styles(parts.get("xl/styles.xml"))
    formats: dict[tuple[int, int], str] = {}
    row = column = -1

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        if tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1
        elif tag == "c":
            column = _column_number(attributes["r"].rstrip("0123456789")) - 1 if "r" in attributes else column + 1
            if format := styles.get(attributes.get("s", "0")):
                formats[row, column] = format

    if styles:
        _parse(parts.get(_sheet_path(parts, sheet_name)), visit)
    return formats


def _styles(xml: bytes | None) -> dict[str, str]:
    """Gives the number format of each style that has one, by the number that cells refer to it with."""
    codes, styles, section = {str(number): code for number, code in BUILT_IN_FORMATS.items()}, [], ""
    for tag, attributes in _elements(xml):
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            codes[attributes["numFmtId"]] = attributes["formatCode"]
        elif (section, tag) == ("cellXfs", "xf"):
            styles.append(codes.get(attributes.get("numFmtId", ""), "General")[:_LONGEST_FORMAT])
    return {str(number): code for number, code in enumerate(styles) if code.casefold() != "general"}


def _sheet_path(parts: dict[str, bytes], name: str) -> str:
    sheets = {each.get("name"): each.get("id") for tag, each in _elements(parts["xl/workbook.xml"]) if tag == "sheet"}
    targets = {each.get("Id"): each.get("Target", "") for _, each in _elements(parts.get("xl/_rels/workbook.xml.rels"))}
    target = targets.get(sheets.get(name), "").lower()
    return posixpath.normpath(posixpath.join("/" if target.startswith("xl/") else "/xl", target)).lstrip("/")


def _elements(xml: bytes | None) -> list[tuple[str, dict[str, str]]]:
    found = []
    _parse(xml, lambda tag, each: found.append((tag, {key.rpartition(":")[2]: each[key] for key in each})))
    return found


def _parse(xml: bytes | None, visit: Callable[[str, dict[str, str]], None]) -> None:
    """Visits each element, by its name without a prefix."""

    def refuse(*_: object) -> None:
        raise ValueError("it declares XML entities")

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: visit(tag.rpartition(":")[2], attributes)
    parser.EntityDeclHandler = refuse
    if xml:
        parser.Parse(xml, True)


def size_in_memory(parts: dict[str, bytes]) -> int:
    """Gives what the largest sheet would take to load, which the sizes in the zip do not show.

    Calamine fills the whole rectangle up to the last cell, and copies a shared string into each cell that
    uses it. Where memory runs out, it ends the process.
    """
    shared = b"".join(xml for path, xml in parts.items() if path.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, _SHARED_STRING_START.split(shared)[1:])))
    largest = 0
    for xml in parts.values():
        height, letters = 0, set()
        for cell in _FILLED_CELL.finditer(xml):
            letters.add(cell[1].decode())
            height = max(height, int(cell[2]))
        area = height * max(map(_column_number, letters), default=0)
        strings = sum(lengths.get(int(use[1]), 0) for use in _SHARED_STRING_USE.finditer(xml))
        largest = max(largest, area * BYTES_PER_CELL + strings)
    return largest


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
