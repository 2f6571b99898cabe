"""Finds a table's header below whatever was written above it, and names the columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from nearkin.formats.header_signs import Row, first_value, is_second_header_row
from nearkin.schema.errors import Code, Problem, shown

_HEAD_ROWS = 50
_USUAL_NAMES = frozenset({"id", "text"})


class Header(NamedTuple):
    position: int
    """Of its last row, where it has two."""
    cells: Row
    below: Sequence[Row]
    """The first rows of the table."""
    is_recognised: bool
    """Whether it has a column called id or text, or one that the user named."""


def first_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows among which a header is looked for. Empty ones do not count towards their number."""
    filled = 0
    for row in rows:
        yield row
        filled += bool(_width(row))
        if filled == _HEAD_ROWS:
            return


def find_header(head: Sequence[Row], wanted_columns: Sequence[str]) -> Header | None:
    """None if all rows are empty. A row above the header is dropped, so that takes clear evidence."""
    filled = [position for position, row in enumerate(head) if _width(row)]
    if not filled:
        return None
    wanted = {_folded(name) for name in wanted_columns}
    names = {position: {_folded(cell) for cell in head[position]} for position in filled}

    def is_below_title(position: int) -> bool:
        above = [_width(head[earlier]) for earlier in filled if earlier < position]
        is_narrower = max(above, default=0) < _width(head[position])
        return is_narrower or above == [1] or starts_block(position)

    def starts_block(position: int) -> bool:
        return position - 1 not in names and position + 1 in names

    def strength(position: int) -> tuple[int, int, bool]:
        return len(names[position] & wanted), len(names[position] & _USUAL_NAMES), _width(head[position]) > 1

    # A lone "text" may be a value, say in a column of kinds, unless only a title precedes it.
    recognised = [
        position
        for position in filled
        if names[position] & wanted
        or names[position] >= _USUAL_NAMES
        or (names[position] & _USUAL_NAMES and is_below_title(position))
    ]
    if recognised:
        return _header_at(head, max(recognised, key=strength), wanted | _USUAL_NAMES)

    widest_above = _width(head[filled[0]])
    for position in filled[1:]:
        row, below = head[position], [head[later] for later in filled if later > position]
        is_set_off = widest_above == 1 or starts_block(position)
        if is_set_off and _width(row) > widest_above and _could_head(row, below):
            return _header_at(head, position, set())
        widest_above = max(widest_above, _width(row))
    return _header_at(head, filled[0], set())


def check_is_header(row: Row, below: Sequence[Row], place: str) -> None:
    """Checks a header that was not recognised. Where a file has none, its first document would be lost."""
    if (cell := first_value(row, below)) is not None:
        raise Problem(
            Code.INVALID_FILE,
            f"The table seems to have no header: {place} has {shown(cell)} where a column's name belongs. "
            "Add a first row of names, such as id and text. If that row is the header, name the text's "
            "column in `text_fields`, or for a match some columns in `compare`.",
        )


def column_names(cells: dict[int, str], wanted_columns: Sequence[str], *, is_verbatim: bool = False) -> list[str]:
    """Names each cell, given by its column's number from 1, distinctly. A verbatim name may be padded or empty."""
    essential = {_folded(name) for name in wanted_columns} | _USUAL_NAMES
    cells = cells if is_verbatim else {number: cell.strip() for number, cell in cells.items()}
    written = set(cells.values())
    numbers: dict[str, int] = {}
    for number, cell in cells.items():
        name = cell
        if name in numbers and _folded(name) in essential:
            raise Problem(
                Code.AMBIGUOUS_FIELDS,
                f"Columns {numbers[name]} and {number} are both called {shown(name)}. Rename one of them.",
            )
        if not (name or is_verbatim) or name in numbers:
            name = f"{name or 'column'}_{number}"
            while name in written or name in numbers:
                name += "_"
        numbers[name] = number
    return list(numbers)


def _header_at(head: Sequence[Row], position: int, known_names: set[str]) -> Header:
    """Takes the next row too, if this one only names groups of columns. `known_names` are what recognised it."""
    upper, below = head[position], head[position + 1 :]
    if not below or not is_second_header_row(upper, below[0], below[1:]):
        return Header(position, upper, [row for row in below if row], bool(known_names))
    pairs = [(top.strip(), own.strip()) for top, own in zip_longest(upper, below[0], fillvalue="")]
    groups: Iterable[str] = accumulate([top for top, _ in pairs], lambda before, top: top or before)
    counts = Counter(own for _, own in pairs)
    cells = [
        top if not own or _folded(top) in known_names else f"{group} {own}".strip() if counts[own] > 1 else own
        for (top, own), group in zip(pairs, groups, strict=True)
    ]
    return Header(position + 1, cells, [row for row in below[1:] if row], bool(known_names))


def _folded(name: str) -> str:
    return name.strip().casefold()


def _width(row: Row) -> int:
    """Counts the filled cells, and an empty first one: data frames leave their index unnamed."""
    filled = sum(bool(cell.strip()) for cell in row)
    return filled and filled + (not row[0].strip())


def _could_head(row: Row, below: list[Row]) -> bool:
    # Prose that was split at its commas has a space at the start of a cell.
    is_names = first_value(row) is None and not any(cell.startswith(" ") for cell in row)
    return is_names and 2 * sum(_width(later) > 1 for later in below) > len(below)
