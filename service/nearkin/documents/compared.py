"""Reads the spellings of `compare`: `phone`, `title=name`, and `first+last=name`."""

from collections.abc import Sequence
from typing import NamedTuple

from nearkin.documents.named_fields import unknown_fields
from nearkin.schema.errors import Code, Problem, shown

MOST_COMPARED = 64


class ColumnPair(NamedTuple):
    """The columns of the job's own records, and those of the other side that they meet. Several are read as one."""

    own: tuple[str, ...]
    other: tuple[str, ...]

    def spelling(self) -> str:
        return "=".join(dict.fromkeys(map("+".join, self)))


def compared_columns(spellings: list[str], own: Sequence[str], other: Sequence[str] | None) -> list[ColumnPair]:
    """Finds the named columns among each side's headings, or raises a Problem. In one list, `other` is None."""
    if len(spellings) > MOST_COMPARED:
        raise _problem(f"It names {len(spellings):,} fields, and the most is {MOST_COMPARED}. Keep the most telling.")
    ours, theirs = _Headings(own), None if other is None else _Headings(other)
    pairs: list[ColumnPair] = []
    for spelling in spellings:
        pair = _in_one_list(spelling, ours) if theirs is None else _in_two_lists(spelling, ours, theirs)
        if pair in pairs or any(len(set(names)) < len(names) for names in pair):
            raise _problem(f"{shown(spelling)} repeats a field. Name each once.")
        pairs.append(pair)
    return pairs


class _Headings:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._by_spelling = {name.strip().casefold(): name for name in reversed(names)} | {name: name for name in names}

    def named(self, spelling: str) -> tuple[str, ...]:
        """Gives the headings that `+` joins, or none if one is unknown. A heading may have a `+` of its own."""
        parts, found = spelling.split("+"), []
        while parts:
            for size in range(len(parts), 0, -1):
                if name := self._find("+".join(parts[:size])):
                    break
            else:
                return ()
            found.append(name)
            parts = parts[size:]
        return tuple(found)

    def refusal(self, spelling: str, place: str = "", advice: str = "") -> Problem:
        unknown = [part.strip() for part in spelling.split("+") if not self._find(part)]
        if not all(unknown):
            return _problem("A name is missing beside `=` or `+`. Write it as in title=name, or first+last=name.")
        return _problem(place + unknown_fields("compare", unknown, self.names).detail.partition(" ")[2] + advice)

    def _find(self, name: str) -> str | None:
        return self._by_spelling.get(name) or self._by_spelling.get(name.strip().casefold())


def _in_one_list(spelling: str, headings: _Headings) -> ColumnPair:
    if names := headings.named(spelling):
        return ColumnPair(names, names)
    if "=" in spelling:
        raise _problem(f"{shown(spelling)} pairs the columns of two lists. Give the other list as `against`.")
    raise headings.refusal(spelling)


def _in_two_lists(spelling: str, own: _Headings, other: _Headings) -> ColumnPair:
    # A heading may have an `=` of its own, so each one is tried as the divide.
    divided = [(spelling[:at], spelling[at + 1 :]) for at, letter in enumerate(spelling) if letter == "="]
    readings = [(spelling, spelling), *divided]
    for left, right in readings:
        if (ours := own.named(left)) and (theirs := other.named(right)):
            return ColumnPair(ours, theirs)
    for left, right in divided:
        if own.named(right) and other.named(left):
            raise _problem(f"The job's own column comes first. Write {shown(f'{right}={left}')}.")
    for left, right in readings:
        if own.named(left):
            advice = f" If it has another name there, write {shown(f'{left}=NAME')}." if left == spelling else ""
            raise other.refusal(right, "In `against`: ", advice)
    raise own.refusal(divided[0][0] if divided else spelling)


def _problem(detail: str) -> Problem:
    return Problem(Code.INVALID_PARAMETER, f"`compare`: {detail}")
