"""One field of many documents as arrays, on which filters run without touching a document."""

import operator
import re
from collections.abc import Callable, Iterable
from decimal import Context, Decimal
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nearkin.documents.fields import MISSING, is_blank
from nearkin.engine.arrays import Array
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.schema.filters import Between, Combined, Condition, Scalar, as_number, as_time

_TESTS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?")
_EXACT = Context(prec=5000)


class Column(NamedTuple):
    """An item is a field's value, or one of a list's. Each distinct item has a code."""

    rows: Array  # int32 (items)
    codes: Array  # int32 (items)
    spellings: Vocabulary  # the codes' keys: see `_key`
    loose_codes: Array  # (codes): the code of the number or boolean that a string spells, or else its own
    numbers: Array  # float64 (codes), or NaN
    times: Array  # float64 (codes), or NaN
    present: Array  # bool (documents): whether it has the field, if only as an empty list
    filled: Array  # bool (documents): whether the value is not blank


def _key(item: Scalar) -> str:
    return f"'{item}" if isinstance(item, str) else _loose_key(item)


def _loose_key(item: Scalar) -> str:
    """The same for 2020, 2020.0 and "2020", and for true and "TRUE". "007" is a name, and no number."""
    if item is None or isinstance(item, bool) or (isinstance(item, str) and item.lower() in ("true", "false")):
        return str(item).lower()
    text = str(item).strip()
    if as_number(item) is None or (text[0] == "0" and text[1:2].isdigit()):
        return f"'{item}"
    return str(_EXACT.normalize(_EXACT.plus(Decimal(text))))


def _tokens(keys: Iterable[str]) -> Tokens:
    return Tokens.whole(Strings.of(list(keys)).piece())


def column_of(values: list[Any]) -> Column:
    rows, codes = [], []
    distinct: dict[tuple[type, Scalar], int] = {}
    for row, value in enumerate(values):
        for item in value if type(value) is list else (value,):
            if item is not MISSING and type(item) not in (list, dict):
                rows.append(row)
                codes.append(distinct.setdefault((type(item), item), len(distinct)))

    items, spellings = [item for _, item in distinct], Vocabulary()
    own, loose = (spellings.add(_tokens(map(key, items))) for key in (_key, _loose_key))
    loose_codes = np.arange(spellings.size, dtype=np.int32)
    numbers, times = np.full((2, spellings.size), np.nan)
    loose_codes[own] = loose
    numbers[own], times[own] = (np.array(list(map(read, items)), np.float64) for read in (as_number, as_time))
    present = np.array([value is not MISSING for value in values], np.bool_)
    filled = present & ~np.array(list(map(is_blank, values)), np.bool_)
    own_codes = own[np.array(codes, np.int64)]
    return Column(np.array(rows, np.int32), own_codes, spellings, loose_codes, numbers, times, present, filled)


def holding(column: Column, holds: str) -> Array:
    """For each document, whether it has what a `NamedField` asks for."""
    if holds == "anything":
        return column.present
    readings = {"number": column.numbers, "date": column.times}.get(holds)
    found = np.zeros(len(column.present), np.bool_)
    found[column.rows if readings is None else column.rows[~np.isnan(readings)[column.codes]]] = True
    return found


def matching(condition: Condition, column: Callable[[str], Column], size: int) -> Array:
    """For each of `size` documents, whether it passes."""
    if isinstance(condition, Combined):
        passes = np.full(size, condition.how != "any")
        for part in condition.parts:
            (np.logical_or if condition.how == "any" else np.logical_and)(
                passes, matching(part, column, size), out=passes
            )
        return ~passes if condition.how == "not" else passes

    own = column(condition.field)
    if isinstance(condition, Between):
        values = own.times if condition.is_time else own.numbers
        wanted = (values >= condition.lowest) & (values <= condition.highest)
        close = np.flatnonzero(wanted & ((values == condition.lowest) | (values == condition.highest)))
        if condition.exact_bounds and len(close):
            numbers = (
                Decimal(key.lstrip("'").strip()) for key in own.spellings.terms().arrow().take(close).to_pylist()
            )
            wanted[close] = [all(_TESTS[name](each, edge) for name, edge in condition.exact_bounds) for each in numbers]
    else:
        wanted = _equal_codes(own, condition.values)
    passes = np.zeros(size, np.bool_)
    passes[own.rows[wanted.take(own.codes)]] = True
    return passes


def _equal_codes(column: Column, values: tuple[Scalar, ...]) -> Array:
    """Two strings are equal only letter for letter. A number equals each string that spells it."""

    def marked(keys: Iterable[str]) -> Array:
        marks = np.zeros(column.spellings.size + 1, np.bool_)
        marks[column.spellings.find(_tokens(keys))] = True
        return marks[:UNKNOWN]

    exact = marked(key(value) for value in values if isinstance(value, str) for key in (_key, _loose_key))
    equal: Array = exact | marked(_key(value) for value in values if not isinstance(value, str))[column.loose_codes]
    return equal


def group_keys(columns: list[list[Any]]) -> list[str | None]:
    """For `within`: equal where all the fields' values are. None, which equals nothing, where one is blank."""

    def key(value: Any) -> Any:
        if isinstance(value, list | dict):
            return list(map(key, value)) if isinstance(value, list) else value
        # "2020" is 2020, as from a CSV file. "1.10" is not how a number is written, and stays apart from "1.1".
        is_spelling = isinstance(value, str) and as_number(value) is not None and not _PLAIN_NUMBER.fullmatch(value)
        return _key(value) if is_spelling else _loose_key(value)

    return [
        None
        if any(value in (MISSING, None, "") for value in values)
        else msgspec.json.encode(key(list(values)), order="sorted").decode()
        for values in zip(*columns, strict=True)
    ]


def group_numbers(keys: list[str | None]) -> Array:
    numbers: dict[str | int, int] = {}
    return np.array(
        [numbers.setdefault(row if key is None else key, len(numbers)) for row, key in enumerate(keys)], np.int64
    )
