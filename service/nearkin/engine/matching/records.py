"""Lays out the words of records so that comparing two records reads little memory."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, grown
from nearkin.engine.matching.lists import KINDS, Kind, Lists
from nearkin.engine.matching.words import Block, cut_into_words
from nearkin.engine.team import Team
from nearkin.engine.text.strings import Strings
from nearkin.engine.text.vocabulary import Vocabulary

_BLOCK_VALUES, _BLOCKS_AT_ONCE = 1 << 14, 12
_AMOUNT = r"^-?[0-9]{1,30}(\.[0-9]+)?$"


class Records(NamedTuple):
    """Has a value for each row and field, by row. Nothing stands between the letters of a value's words."""

    values: Array  # int64 (rows * fields + 1): each value's first word
    starts: Array  # int64 (words + 1): each word's first letter
    letters: Array  # uint16: the low bits of the code points
    terms: Array  # int32 (words)
    traits: Array  # uint32 (words): its shape in the two lowest bits, and above those a bit for each of its letters
    amounts: Array  # (rows, fields of amounts): NaN where the value is none
    amount_columns: Array  # int64 (fields): its column in `amounts`, or -1
    kinds: Array  # uint8 (fields): places in KINDS
    most_words: int  # of a record

    @property
    def rows(self) -> int:
        return len(self.amounts)

    @property
    def fields(self) -> int:
        return len(self.kinds)

    @property
    def row_starts(self) -> Array:
        return self.values[:: self.fields]


class _Layout:
    """Appends blocks to the arrays of `Records`. Those start with room to spare, which is free until it is used."""

    def __init__(self, values: int, letters: int) -> None:
        self.vocabulary, self._values, self._words, words = Vocabulary(), 0, 0, letters // 4 + 1
        self._value_starts, self._starts = np.zeros(values + 1, np.int64), np.zeros(words, np.int64)
        self._terms, self._traits = np.zeros(words, np.int32), np.zeros(words, np.uint32)
        self._letters = np.zeros(letters, np.uint16)

    def append(self, blocks: list[Block]) -> None:
        for words, ends, traits, letters in blocks:
            first, first_letter, values = self._words, self._starts[self._words], len(words.offsets) - 1
            self._value_starts[self._values + 1 :][:values] = first + words.offsets[1:]
            self._starts = _written(self._starts, first + 1, first_letter + ends)
            self._terms = _written(self._terms, first, self.vocabulary.add(words))
            self._traits = _written(self._traits, first, traits)
            self._letters = _written(self._letters, first_letter, letters)
            self._values, self._words = self._values + values, first + words.size

    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        starts, words = self._starts[: self._words + 1], slice(self._words)
        return self._value_starts, starts, self._letters[: starts[-1]], self._terms[words], self._traits[words]


def _written(array: Array, at: int, items: Array) -> Array:
    array = grown(array, at + len(items))
    array[at : at + len(items)] = items
    return array


def read_records(lists: Lists, team: Team) -> tuple[Records, Strings]:
    """Gives the records, and the spellings of their terms."""
    kinds, step = _kinds(lists), max(_BLOCK_VALUES // len(lists.columns), 1)
    table = pa.table(lists.columns, names=list(map(str, range(len(kinds)))))
    layout, starts, blocks = _Layout(lists.rows * len(kinds), table.nbytes), range(0, lists.rows, step), list[Block]()
    for first in team.tracked(range(0, len(starts), _BLOCKS_AT_ONCE)):
        # One thread numbers the last blocks' terms, in order, while the others cut the next blocks into words.
        slices = [table[start : start + step] for start in starts[first : first + _BLOCKS_AT_ONCE]]
        steps: list[Callable[[], Any]] = [partial(layout.append, blocks)] if blocks else []
        steps += [partial(cut_into_words, rows, kinds) for rows in slices]
        blocks = team.map(lambda work: work(), steps)[-len(slices) :]
    layout.append(blocks)

    is_amount = np.array([kind == Kind.NUMBER for kind in lists.kinds])
    amounts = np.empty((lists.rows, is_amount.sum()))
    for place, field in enumerate(np.flatnonzero(is_amount)):
        column = lists.columns[field]
        numbers = pc.if_else(pc.match_substring_regex(column, _AMOUNT), column, None).cast(pa.float64())
        amounts[:, place] = np.asarray(numbers)
    amount_columns = np.where(is_amount, is_amount.cumsum() - 1, -1)
    arrays = layout.arrays()
    most_words = int(np.diff(arrays[0][:: len(kinds)]).max())
    return Records(*arrays, amounts, amount_columns, kinds, most_words), layout.vocabulary.terms()


def _kinds(lists: Lists) -> Array:
    """Long text only supports the fields that name a thing. Where there are none, it must do their work."""
    is_named = any(kind in (Kind.NAME, Kind.PERSON) for kind in lists.kinds)
    kinds = [kind if is_named or kind != Kind.TEXT else Kind.NAME for kind in lists.kinds]
    return np.array(list(map(KINDS.index, kinds)), np.uint8)
