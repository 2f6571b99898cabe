"""One field of many documents as arrays, on which filters run without touching a document."""

import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import distinct_texts, distinct_values
from nearkin.documents.fields import MISSING
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.json.members import ARRAY, OBJECT
from nearkin.engine.json.quoting import QUOTE, unquoted
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import decoded, first_bytes
from nearkin.schema.filters import Between, Combined, Condition, Scalar, as_number, as_time

_BLANK = r"""^(?:[\s\[\],{}]|null|"(?:[\s\pZ]|\\[nrt])*")*$"""
_TESTS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?")
_EXACT = Context(prec=5000)


class Column:
    """An item is a field's value, or one of a list's. Each distinct item has a code.

    Python sees only distinct items, and only those that may be a number or a date in quotes.
    """

    def __init__(self, values: pa.Array) -> None:
        distinct, places = distinct_texts(values)
        self.present: Array = places >= 0
        """For each document, whether it has the field, if only as an empty list."""
        self.filled: Array = np.append(~are_blank(distinct), False)[places]
        """For each document, whether its value is not blank."""
        self.rows, self.codes, self._items = _items(distinct, places)
        self._kinds = first_bytes(self._items)

    @cached_property
    def numbers(self) -> Array:
        """For each code, the number that it is or spells, or NaN."""
        numbers = self._read(as_number, r'^"(?:\s|\\.)*[-+.\d]')
        is_number = np.isin(self._kinds, list(b"-0123456789"))
        numbers[is_number] = self._items.filter(is_number).cast(pa.float64())
        return numbers

    @cached_property
    def times(self) -> Array:
        """For each code, the seconds since 1970 that it spells, or NaN."""
        return self._read(as_time, r'^"\d{4}-')

    def values_at(self, codes: Array) -> list[Scalar]:
        return decoded(self._items.take(codes))

    def equal_codes(self, values: tuple[Scalar, ...]) -> Array:
        """Two strings are equal only letter for letter. A number equals each string that spells it."""
        strings = [value for value in values if isinstance(value, str)]
        vocabulary, words = self._strings
        marks = np.zeros(vocabulary.size + 1, np.bool_)
        marks[vocabulary.find(_tokens(strings))] = True
        equal: Array = marks[:UNKNOWN][words] & (self._kinds == QUOTE)

        of_others = {_loose_key(value) for value in values if not isinstance(value, str)}
        of_all = of_others | {key for key in map(_loose_key, strings) if not key.startswith("'")}
        if of_all:
            is_near = np.isin(self.numbers, [number for number in map(as_number, values) if number is not None])
            codes = np.flatnonzero(is_near | self._is_literal)
            equal[codes] |= np.array(
                [
                    _loose_key(item) in (of_others if isinstance(item, str) else of_all)
                    for item in self.values_at(codes)
                ],
                np.bool_,
            )
        return equal

    def prepared(self) -> "Column":
        """Computes now what the first filter would."""
        _ = self.numbers, self.times, self._strings, self._is_literal
        return self

    @cached_property
    def _strings(self) -> tuple[Vocabulary, Array]:
        vocabulary = Vocabulary()
        return vocabulary, vocabulary.add(_tokens(unquoted(self._items)))

    @cached_property
    def _is_literal(self) -> Array:
        return np.asarray(pc.match_substring_regex(self._items, r'^(?i:"?true"?|"?false"?|null)$'))

    def _read(self, read: Callable[[object], float | None], likely: str) -> Array:
        found = np.full(len(self._items), np.nan)
        codes = np.flatnonzero(pc.match_substring_regex(self._items, likely))
        found[codes] = np.array(list(map(read, self.values_at(codes))), np.float64)
        return found


def are_blank(texts: pa.Array) -> Array:
    """Takes JSON texts. Null, white space, and a list of nothing else are blank."""
    return np.asarray(pc.match_substring_regex(texts, _BLANK))


def _items(distinct: pa.Array, places: Array) -> tuple[Array, Array, pa.Array]:
    """Gives each item's row and code, and the codes' JSON texts. An object, or a list inside a list, is no item."""
    kinds = first_bytes(distinct)
    is_single = (kinds != ARRAY) & (kinds != OBJECT)
    if is_single.all():
        rows = np.flatnonzero(places >= 0)
        return rows, places[rows], distinct
    owners, items = JsonFields(distinct).items()
    is_item = ~np.isin(first_bytes(items), [ARRAY, OBJECT])
    owners = np.concatenate([np.flatnonzero(is_single), owners[is_item]])
    coded = pa.concat_arrays([distinct.filter(is_single), items.filter(is_item)]).dictionary_encode()
    sizes = np.bincount(owners, minlength=len(distinct) + 1)  # the last, empty list is for those that lack the field
    lists = pa.LargeListArray.from_arrays(offsets_of(sizes), coded.indices.take(np.argsort(owners, kind="stable")))
    codes = lists.take(np.where(places < 0, len(distinct), places)).flatten().to_numpy()
    return np.repeat(np.arange(len(places)), sizes[places]), codes, coded.dictionary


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


def _tokens(texts: list[str] | pa.Array) -> Tokens:
    return Tokens.whole(Strings.of(texts).piece())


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
            numbers = map(Decimal, (str(value).strip() for value in own.values_at(close)))
            wanted[close] = [all(_TESTS[name](each, edge) for name, edge in condition.exact_bounds) for each in numbers]
    else:
        wanted = own.equal_codes(condition.values)
    passes = np.zeros(size, np.bool_)
    passes[own.rows[wanted.take(own.codes)]] = True
    return passes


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


def groups_of(columns: list[list[pa.Array]]) -> tuple[Array, Array]:
    """Numbers the groups of `group_keys`, and says which documents are in none. A field's column may come in parts."""
    groups, is_alone = np.zeros(1, np.int64), np.zeros(1, np.bool_)
    for parts in columns:
        numbers: dict[str | None, int] = {None: 0}
        own = np.concatenate(
            [
                np.array([numbers.setdefault(key, len(numbers)) for key in group_keys([values])])[places]
                for values, places in map(distinct_values, parts)
            ]
        )
        groups, is_alone = np.unique(groups * len(numbers) + own, return_inverse=True)[1], is_alone | (own == 0)
    groups[is_alone] = len(groups) + np.flatnonzero(is_alone)
    return np.unique(groups, return_inverse=True)[1], is_alone
