"""Measures how two records agree: each field on a scale of levels, and the records as a whole in a few features."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.machine import prefetch
from nearkin.engine.matching.alignment import INITIAL, WORD, align, load_words, replacements
from nearkin.engine.matching.records import DATE, DIGITS, EMAIL, LETTERS, MIXED, PERSON, PHONE, TEXT, Records
from nearkin.engine.matching.spelling import MOST_EDITED, PLACES, common_prefix, edit_distance

BLANK, EQUAL, ALIKE, CONTAINED, PARTLY, BARELY, DIFFERENT = range(7)
LEVELS = 7
_RARE, _UNCOMMON = 0.72, 0.6
"""Shares of the weight that a word would have in one record alone."""


class Feature(IntEnum):
    """Each is between 0 and about 3. A *conflict* is where both records have something that the other lacks."""

    COSINE = 0  # of the words, of which those in another spelling count in part
    CONTAINMENT = 1  # of the one record in the other
    SHARED_WORDS = 2
    RAREST_SHARED_WORD = 3
    SHARED_CODE = 4
    EQUAL_FIELDS = 5
    CONFLICTING_WORDS = 6
    RAREST_CONFLICT = 7
    CONFLICTING_CODES = 8
    NEARLY_EQUAL_CODES = 9
    CONFLICTING_NUMBERS = 10
    EXTRA_WORDS = 11
    EXTRA_NUMBER = 12
    SAME_DATE = 13
    OTHER_DATE = 14
    SAME_EMAIL = 15
    OTHER_PERSON = 16
    OTHER_NUMBER = 17
    OTHER_WORD = 18
    ALL_WORDS_FOUND = 19  # in the fields that both have
    SAME_PHONE = 20
    SAME_PERSON = 21
    DIFFERENT_FIELDS = 22


class Weights(NamedTuple):
    terms: Array  # float32: each term's idf
    highest: float

    @classmethod
    def of(cls, frequencies: Array, rows: int) -> "Weights":
        """A short list counts as a little longer than it is. A word that two records share is in at least two."""
        return cls(np.log((rows + 20) / (np.maximum(frequencies, 2) + 0.5)).astype(np.float32), math.log(rows + 20))


class Comparisons(NamedTuple):
    a: Array  # int32 (pairs): rows
    b: Array
    features: Array  # float32 (pairs, Feature)
    levels: Array  # uint8 (pairs, fields + 1): the last says how the codes agree, whichever fields they are in
    shares: Array  # uint8 (pairs, 2, fields): the weight of each field's words that were found, and that were not
    is_identical: Array

    def take(self, places: Array) -> "Comparisons":
        return Comparisons(*(each[places] for each in self))

    @classmethod
    def joined(cls, parts: list["Comparisons"]) -> "Comparisons":
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]


_FIELD_SUMS = np.dtype([(name, np.float32) for name in ("total", "found", "missing_words", "missing_numbers")])
_RECORD_SUMS = np.dtype(
    [
        (name, np.float32)
        for name in (
            *("square", "found_square", "rarest_found", "rarest_missing"),
            *("found_code", "extended_code", "missing_code", "missed_code"),
        )
    ]
)


class _Side(NamedTuple):
    """Scratch space for one record of a pair."""

    words: Array  # WORD
    fields: Array  # _FIELD_SUMS
    whole: Array  # _RECORD_SUMS (1)


def compare(records: Records, weights: Weights, a: Array, b: Array) -> Comparisons:
    """Compares on one thread. That is quickest if `a` is in order."""
    starts, pairs, fields = records.row_starts, len(a), records.fields
    sizes = (int((starts[rows + 1] - starts[rows]).max(initial=0)) for rows in (a, b))
    x, y = (_Side(np.zeros(size, WORD), np.zeros(fields, _FIELD_SUMS), np.zeros(1, _RECORD_SUMS)) for size in sizes)
    features, levels = np.zeros((pairs, len(Feature)), np.float32), np.zeros((pairs, fields + 1), np.uint8)
    found = Comparisons(a, b, features, levels, np.zeros((pairs, 2, fields), np.uint8), np.zeros(pairs, np.bool_))
    _compare(records, weights, x, y, np.zeros(PLACES, np.uint64), found)
    return found


@kernel
def _compare(records: Records, weights: Weights, x: _Side, y: _Side, places: Array, found: Comparisons) -> None:
    fields, pairs, x_size = len(records.kinds), len(found.a), 0
    for pair in range(pairs):
        a, b = found.a[pair], found.b[pair]
        _fetch(records, weights.terms, found.b[pair:])
        if pair == 0 or a != found.a[pair - 1]:
            x_size = load_words(records, weights.terms, a, x.words)
        y_size = load_words(records, weights.terms, b, y.words)
        align(records.letters, x.words[:x_size], y.words[:y_size], places)
        _sum_words(x.words[:x_size], records.kinds, x)
        _sum_words(y.words[:y_size], records.kinds, y)
        features, levels, is_identical = found.features[pair], found.levels[pair], True
        for field in range(fields):
            p, q = x.fields[field], y.fields[field]
            if p.total > 0 and q.total > 0:
                levels[field] = _level(records, a, b, field, p, q, places)
                found.shares[pair, 0, field] = min(2 * (p.found + q.found), 255)
                found.shares[pair, 1, field] = min(2 * (p.total + q.total - p.found - q.found), 255)
            is_identical &= levels[field] == EQUAL or p.total + q.total == 0
        levels[fields], found.is_identical[pair] = _code_level(x.whole[0], y.whole[0], weights.highest), is_identical
        _fill_features(records, x, y, levels, weights.highest, features)
        is_number, is_word = replacements(records.letters, x.words[:x_size], y.words[:y_size])
        features[Feature.OTHER_NUMBER.value], features[Feature.OTHER_WORD.value] = is_number, is_word


@inlined
def _fetch(records: Records, weights: Array, rows: Array) -> None:
    """Asks for the coming rows' memory, each step once the step before has come."""
    fields = len(records.kinds)
    if len(rows) > 3:
        prefetch(records.values, rows[3] * fields)
        prefetch(records.values, (rows[3] + 1) * fields)
        first, last = records.values[rows[2] * fields], records.values[(rows[2] + 1) * fields]
        for word in (first, (first + last) // 2, last):
            prefetch(records.starts, word)
            prefetch(records.terms, word)
            prefetch(records.shapes, word)
        first, last = records.values[rows[1] * fields], records.values[(rows[1] + 1) * fields]
        for letter in range(records.starts[first], records.starts[last] + 32, 32):
            prefetch(records.letters, letter)
        for term in records.terms[first:last]:
            prefetch(weights, term)


@routine
def _sum_words(words: Array, kinds: Array, side: _Side) -> None:
    whole = side.whole[0]
    whole.square = whole.found_square = whole.rarest_found = whole.rarest_missing = 0
    whole.found_code = whole.extended_code = whole.missing_code = whole.missed_code = 0
    for sums in side.fields:
        sums.total = sums.found = sums.missing_words = sums.missing_numbers = 0
    for word in words:
        sums, weight, is_missing = side.fields[word.field], word.weight, word.found < INITIAL
        sums.total += weight
        sums.found += weight * word.found
        sums.missing_words += is_missing
        if word.is_prose:
            continue
        whole.square += weight * weight
        whole.found_square += weight * weight * word.found
        whole.rarest_found = max(whole.rarest_found, weight * (word.found >= 1))
        if word.shape == LETTERS:
            whole.rarest_missing = max(whole.rarest_missing, weight * is_missing)
        elif kinds[word.field] == PHONE or kinds[word.field] == DATE:
            continue
        elif (word.shape == MIXED and word.size >= 4) or (word.shape == DIGITS and word.size >= 5):
            whole.found_code = max(whole.found_code, weight * (word.found >= 1))
            whole.extended_code = max(whole.extended_code, weight * (INITIAL <= word.found < 1))
            whole.missing_code = max(whole.missing_code, weight * is_missing)
            whole.missed_code = max(whole.missed_code, weight * (0 < word.found < INITIAL))
        else:
            sums.missing_numbers += is_missing


@routine
def _level(records: Records, a: int, b: int, field: int, p: Any, q: Any, places: Array) -> int:
    column = records.amount_columns[field]
    if column >= 0:
        one, other = records.amounts[a][column], records.amounts[b][column]
        gap = 0.0 if one == other else abs(one - other) / max(abs(one), abs(other))
        if not math.isnan(one + other):
            return EQUAL + (gap > 0) + (gap > 0.05) + (gap > 0.15) + (gap > 0.3) + (gap > 0.5)
    lower, higher = min(p.found / p.total, q.found / q.total), max(p.found / p.total, q.found / q.total)
    x, y = a * len(records.kinds) + field, b * len(records.kinds) + field
    x_start, y_start = records.starts[records.values[x]], records.starts[records.values[y]]
    x_size, y_size = records.starts[records.values[x + 1]] - x_start, records.starts[records.values[y + 1]] - y_start
    if lower > 0.999:
        return EQUAL
    x_size, y_size = min(x_size, MOST_EDITED), min(y_size, MOST_EDITED)
    edits = edit_distance(records.letters, x_start, x_size, y_start, y_size, places)
    likeness, is_conflict = 1 - edits / max(x_size, y_size), min(p.missing_words, q.missing_words) > 0
    if (edits == 1 and likeness >= 0.74) or (
        records.kinds[field] == DATE and _is_turned(records, x_start, y_start, x_size, y_size)
    ):
        return ALIKE
    if is_conflict and records.kinds[field] == PERSON:
        return DIFFERENT
    if lower >= 0.69:
        return ALIKE
    if higher >= 0.85 or not is_conflict:
        return CONTAINED
    return PARTLY if higher >= 0.55 or likeness >= 0.7 else BARELY if higher >= 0.2 else DIFFERENT


@inlined
def _is_turned(records: Records, x: int, y: int, x_size: int, y_size: int) -> bool:
    """Tells whether two dates differ only in that day and month have changed places."""
    if x_size != 8 or y_size != 8:
        return False
    month, day = common_prefix(records.letters, x + 4, y + 6, 2), common_prefix(records.letters, x + 6, y + 4, 2)
    return common_prefix(records.letters, x, y, 4) + month + day == 8


@inlined
def _code_level(x: Any, y: Any, highest: float) -> int:
    rare, uncommon = _RARE * highest, _UNCOMMON * highest
    if max(x.found_code, y.found_code) > rare:
        return ALIKE if min(x.missing_code, y.missing_code) > uncommon else EQUAL
    if max(x.extended_code, y.extended_code) > rare:
        return CONTAINED
    if min(x.missed_code, y.missed_code) > uncommon:
        return DIFFERENT
    if min(x.missing_code, y.missing_code) > uncommon:
        return BARELY
    return PARTLY if max(x.missing_code, y.missing_code) > uncommon else BLANK


@routine
def _fill_features(records: Records, x: _Side, y: _Side, levels: Array, highest: float, features: Array) -> None:
    x_found = y_found = x_total = y_total = x_lost = y_lost = equal = compared = conflicts = extras = missing = 0.0
    for field, kind in enumerate(records.kinds):
        p, q, level = x.fields[field], y.fields[field], levels[field]
        if kind == TEXT or records.amount_columns[field] >= 0:
            continue
        x_found, y_found, x_total, y_total = x_found + p.found, y_found + q.found, x_total + p.total, y_total + q.total
        if level == BLANK:
            continue
        x_lost, y_lost = x_lost + p.total - p.found, y_lost + q.total - q.found
        equal, compared = equal + (level == EQUAL), compared + 1
        missing += p.missing_words + q.missing_words
        conflicts += min(p.missing_numbers, q.missing_numbers) > 0
        extras += max(p.missing_numbers, q.missing_numbers) > 0
        # A date that many records have, or an address such as info@, identifies nobody.
        rarity = min(max((p.total / highest - 0.35) / 0.3, 0.0), 1.0) * (level == EQUAL)
        if kind == DATE:
            features[Feature.SAME_DATE.value] = max(features[Feature.SAME_DATE.value], rarity)
            features[Feature.OTHER_DATE.value] = max(features[Feature.OTHER_DATE.value], level >= BARELY)
        elif kind == EMAIL:
            features[Feature.SAME_EMAIL.value] = max(features[Feature.SAME_EMAIL.value], rarity)
        elif kind == PHONE:
            features[Feature.SAME_PHONE.value] = max(features[Feature.SAME_PHONE.value], rarity)
        elif kind == PERSON and len(records.kinds) > 1:
            features[Feature.SAME_PERSON.value] = max(features[Feature.SAME_PERSON.value], level <= ALIKE)
            features[Feature.OTHER_PERSON.value] = max(features[Feature.OTHER_PERSON.value], level == DIFFERENT)
        features[Feature.DIFFERENT_FIELDS.value] += (level == DIFFERENT) / 2

    p, q, tiny = x.whole[0], y.whole[0], 1e-9
    features[Feature.COSINE.value] = math.sqrt(p.found_square * q.found_square / (p.square * q.square + tiny))
    features[Feature.CONTAINMENT.value] = max(x_found / (x_total + tiny), y_found / (y_total + tiny))
    features[Feature.SHARED_WORDS.value] = math.log1p(min(x_found, y_found) / highest)
    features[Feature.RAREST_SHARED_WORD.value] = max(p.rarest_found, q.rarest_found) / highest
    features[Feature.SHARED_CODE.value] = max(p.found_code, q.found_code) / highest
    features[Feature.EQUAL_FIELDS.value] = equal / (compared + tiny)
    features[Feature.CONFLICTING_WORDS.value] = math.log1p(min(x_lost, y_lost) / highest)
    features[Feature.RAREST_CONFLICT.value] = min(p.rarest_missing, q.rarest_missing) / highest
    features[Feature.CONFLICTING_CODES.value] = min(p.missing_code, q.missing_code) / highest
    features[Feature.NEARLY_EQUAL_CODES.value] = min(p.missed_code, q.missed_code) / highest
    features[Feature.CONFLICTING_NUMBERS.value] = min(conflicts, 3)
    features[Feature.EXTRA_WORDS.value] = math.log1p(max(x_lost, y_lost) / highest)
    features[Feature.EXTRA_NUMBER.value] = min(extras, 1)
    features[Feature.ALL_WORDS_FOUND.value] = compared > 0 and missing == 0
