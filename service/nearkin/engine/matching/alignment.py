"""Finds, for each word of a record, how well the other record has it: in any field, and in any likely spelling."""

from typing import Any

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.machine import count_ones
from nearkin.engine.matching.lists import EMAIL, LONG_TEXT
from nearkin.engine.matching.records import Records
from nearkin.engine.matching.string_distance import MOST_EDITED, common_prefix, edit_distance, is_contraction
from nearkin.engine.matching.weights import MINOR_WEIGHT
from nearkin.engine.matching.words import DIGITS, LETTERS, MIXED

EXTENDED, TYPO, ABBREVIATED, INITIAL, NEAR_MISS = 0.85, 0.8, 0.7, 0.6, 0.3
"""How much of a word counts as found. A near miss is a code or a number with one edit: a typo, or the next model."""
_NINE = ord("9")
_EDGE = -1

WORD = np.dtype(
    [
        ("start", np.int64),
        ("letter_set", np.uint32),  # one edit changes at most two of its bits
        ("size", np.int32),
        ("room", np.int32),  # the letters from its start to the end of its value
        ("term", np.int32),
        ("weight", np.float32),
        ("found", np.float32),  # from 0 to 1
        ("field", np.uint8),
        ("shape", np.uint8),
        ("is_prose", np.bool_),  # it is in long text and no code, so only its exact spelling is looked for
        ("is_email", np.bool_),  # one letter makes it another's, and the name in it must not pass for a name
        ("is_minor", np.bool_),
        ("is_exact", np.bool_),
    ],
    align=True,
)
Word = Any
"""One item of an array of WORD."""


@inlined
def load_words(records: Records, weights: Array, row: int, words: Array) -> int:
    """Gives the number of the row's words."""
    fields, count = len(records.kinds), np.uintp(0)
    for field, kind in enumerate(records.kinds):
        first, last = np.uintp(records.values[row * fields + field]), np.uintp(records.values[row * fields + field + 1])
        for number in range(first, last):
            word, start, stop = words[count], records.starts[number], records.starts[number + np.uintp(1)]
            word.start, word.size, word.room = start, stop - start, records.starts[last] - start
            term, weight = records.terms[number], weights[np.uint32(records.terms[number])]
            word.term = term if kind != EMAIL else _EDGE - 1 - term  # which no other field's word equals
            word.is_minor = (weight < 0) & (last - first > 1)
            word.weight = MINOR_WEIGHT if word.is_minor else abs(weight)
            word.letter_set, word.shape = records.traits[number] >> 2, records.traits[number] & 3
            word.field, word.is_email, word.is_prose = field, kind == EMAIL, (kind == LONG_TEXT) & (word.shape != MIXED)
            count += np.uintp(1)
    return int(np.intp(count))


@routine
def align(letters: Array, a: Array, b: Array, places: Array) -> None:
    """Sets `found` for the words of two records."""
    for y in b:
        y.is_exact = False
    for x in a:
        x.is_exact = False
        for y in b:
            x.is_exact |= x.term == y.term
            y.is_exact |= x.term == y.term
    for x in a:
        x.found = x.is_exact
    for y in b:
        y.found = y.is_exact
    _find_parts(letters, a, b)
    _find_parts(letters, b, a)
    for x in a:
        if not (x.is_exact or x.is_prose):
            for y in b:
                if count_ones(np.uint64(x.letter_set ^ y.letter_set)) <= 4 and not (y.is_exact or y.is_prose):
                    likeness = _typo_likeness(letters, x, y, places)
                    x.found, y.found = max(x.found, likeness), max(y.found, likeness)


@routine
def replacements(letters: Array, a: Array, b: Array) -> tuple[bool, bool]:
    """Tells whether, in aligned records, a number stands in another's place, and whether a word does.

    That is how the models of a series differ, where two sources would rather add or drop something.
    """
    is_number = is_word = False
    for i, x in enumerate(a):
        if x.found >= INITIAL or x.is_prose or x.is_email or x.is_minor:
            continue
        for j, y in enumerate(b):
            if y.found < INITIAL and x.field == y.field and not y.is_minor:
                before, after = _neighbor(a, i, -1), _neighbor(a, i, 1)
                same_before, same_after = before == _neighbor(b, j, -1), after == _neighbor(b, j, 1)
                if x.shape == LETTERS and y.shape == LETTERS:
                    is_word |= same_before and same_after and max(before, after) != _EDGE
                elif (x.shape != LETTERS or x.size == 1) and (y.shape != LETTERS or y.size == 1):  # as I and II are
                    is_named = same_before and before != _EDGE and a[i - 1].shape == LETTERS
                    is_number |= is_named or _has_one_unit(letters, x, y)
    return is_number, is_word


@inlined
def _neighbor(words: Array, place: int, step: int) -> int:
    is_inside = 0 <= place + step < len(words) and words[place + step].field == words[place].field
    return int(words[place + step].term) if is_inside else _EDGE


@inlined
def _has_one_unit(letters: Array, x: Word, y: Word) -> bool:
    """Tells words such as 64gb and 128gb."""
    is_alike = min(x.size, y.size) > 2 and max(letters[x.start], letters[y.start]) <= _NINE
    x_unit, y_unit = x.start + x.size - 2, y.start + y.size - 2
    return bool(is_alike and letters[x_unit] > _NINE and common_prefix(letters, x_unit, y_unit, 2) == 2)


@routine
def _find_parts(letters: Array, words: Array, others: Array) -> None:
    """Looks for words that the other record writes in several words, or as the start or the end of a longer one."""
    for x in words:
        if x.is_exact or x.is_prose or x.is_email:
            continue
        for place, y in enumerate(others):
            if min(x.letter_set & ~y.letter_set, y.letter_set & ~x.letter_set) or y.is_email:
                continue
            if x.letter_set & ~y.letter_set == 0 and x.size < y.size and not y.is_prose:
                likeness = _part_likeness(letters, x, y)
                x.found, y.found = max(x.found, likeness), max(y.found, likeness)
            elif y.size < x.size <= y.room and common_prefix(letters, x.start, y.start, x.size) == x.size:
                last = place
                while others[last].start + others[last].size < y.start + x.size:
                    last += 1
                is_whole = others[last].start + others[last].size == y.start + x.size
                if is_whole or (x.shape != LETTERS and x.size >= 5):
                    x.found = max(x.found, 1.0 if is_whole else EXTENDED)
                    for covered in others[place : last + 1]:
                        covered.found = max(covered.found, x.found)


@inlined
def _part_likeness(letters: Array, x: Word, y: Word) -> float:
    is_start = common_prefix(letters, x.start, y.start, x.size) == x.size
    if x.size >= (5 if x.shape == LETTERS else 4) and 2 * x.size >= y.size:
        is_end = common_prefix(letters, x.start, y.start + y.size - x.size, x.size) == x.size
        if is_end and x.shape != LETTERS and x.size >= 5 and letters[y.start + y.size - x.size - 1] > _NINE:
            return 1.0  # a seller has put its own letters before the maker's code
        if is_start or is_end:
            if y.shape == LETTERS and y.size == x.size + 1:
                return TYPO
            return EXTENDED if y.shape != DIGITS else ABBREVIATED
    if y.is_exact or (x.field != y.field and not (is_start and x.size > 1 and x.shape == LETTERS)):
        return 0.0
    if x.shape == DIGITS:  # a number and its unit, as in 16gb and 77th
        return EXTENDED if is_start and y.shape != DIGITS and letters[y.start + x.size] > _NINE else 0.0
    if y.shape != LETTERS:
        return 0.0
    if is_start:
        return INITIAL if x.size <= 2 else ABBREVIATED
    return INITIAL if x.size <= 4 and is_contraction(letters, x.start, x.size, y.start, y.size) else 0.0


@inlined
def _typo_likeness(letters: Array, x: Word, y: Word, places: Array) -> float:
    shorter, longer = min(x.size, y.size), max(x.size, y.size)
    if shorter < 3 or longer - shorter > 2 or longer > MOST_EDITED:
        return 0.0
    edits = edit_distance(letters, x.start, x.size, y.start, y.size, places)
    if (x.shape != LETTERS and y.shape != LETTERS) or x.is_email or y.is_email:
        return NEAR_MISS if edits == 1 and shorter >= 4 else 0.0
    if edits == 1:
        return TYPO if longer >= 5 else INITIAL
    return INITIAL if edits == 2 and longer >= 6 else 0.0
