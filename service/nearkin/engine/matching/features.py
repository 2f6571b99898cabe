"""Describes two aligned records by a few features that name no field, and so mean the same in any list."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.matching.alignment import INITIAL, TYPO, WORD, Word, replacements
from nearkin.engine.matching.levels import ALIKE, BARELY, BLANK, DIFFERENT, EQUAL, PARTLY
from nearkin.engine.matching.lists import CODE, DATE, EMAIL, LONG_TEXT, PERSON, PHONE
from nearkin.engine.matching.records import Records
from nearkin.engine.matching.words import DIGITS, LETTERS, MIXED

FEATURES = (
    "cosine",  # of the words, of which those in another spelling count in part
    "containment",  # of the one record in the other, where there are few fields
    "shared_words",
    "rarest_shared_word",
    "all_words_found",  # in the fields that both have
    "near_copy",  # much is shared, and the rest is typos or, in one of several fields, abbreviations
    "shared_code",
    "too_little_shared",
    "conflicting_words",  # a conflict is where each record has something that the other lacks
    "conflicting_rare_words",
    "conflicting_numbers",
    "extra_number",
    "other_number",  # in the same place, as in Pixel 7 and Pixel 8
    "other_word",
    "same_person",
    "other_person",
    "same_date",
    "mistyped_date",  # beside the same given name, and so probably a birthday
    "other_date",
    "same_identifier",
    "other_identifier",
    "same_email",
    "same_phone",
    "two_identifiers",  # a given name, a birthday, an email and a phone number count as such
    "unexplained_other_person",  # with neither the same birthday nor the same identifier
)
"""Each is from 0 to about 3."""


def _floats(*names: str) -> list[tuple[str, type]]:
    return [(name, np.float32) for name in names]


FEATURE_ROW = np.dtype(_floats(*FEATURES))
_FIELD_SUMS = np.dtype(
    [
        ("start", np.int64),
        ("size", np.int32),
        *_floats("total", "found", "missing_words", "missing_numbers", "lacks_first_name"),
    ]
)
_RECORD_SUMS = np.dtype(
    _floats("square", "found_square", "rarest_found", "rarest_missing", "more_than_typos")
    + _floats("found_code", "extended_code", "missing_code", "missed_code")
)
_SHORTEST_IDENTIFIER, _SHORTEST_UNIQUE = 7, 9
"""Letters. One thing seldom has two codes as long as the second, such as a DOI or an ISBN."""


class Side(NamedTuple):
    """Scratch space for one record of a pair. The sums are of its words' weights."""

    words: Array  # WORD
    fields: Array  # _FIELD_SUMS
    whole: Array  # _RECORD_SUMS (1)

    @classmethod
    def room(cls, records: Records) -> "Side":
        return cls(np.zeros(records.most_words, WORD), np.zeros(records.fields, _FIELD_SUMS), np.zeros(1, _RECORD_SUMS))


@routine
def sum_words(words: Array, kinds: Array, fields: Array, whole: Word) -> None:
    whole.square = whole.found_square = whole.rarest_found = whole.rarest_missing = whole.more_than_typos = 0
    whole.found_code = whole.extended_code = whole.missing_code = whole.missed_code = 0
    for sums in fields:
        sums.total = sums.found = sums.missing_words = sums.missing_numbers = sums.lacks_first_name = 0
    for word in words:
        sums, weight, is_missing = fields[word.field], word.weight, (word.found < INITIAL) & (not word.is_minor)
        if sums.total == 0:
            sums.start, sums.size = word.start, word.room
        # Where each character is a word, the family's name comes first.
        if sums.total == 0 or word.size == 1:
            sums.lacks_first_name += is_missing
        sums.total += weight
        sums.found += weight * word.found
        sums.missing_words += is_missing
        if word.is_prose:
            continue
        whole.more_than_typos += (word.found < 1) & (word.found != np.float32(TYPO)) & (not word.is_minor)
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


@inlined
def fill_features(records: Records, x: Side, y: Side, levels: Array, highest: float, features: Word) -> None:
    """The sides have exactly their records' words. Long text and amounts count only through their levels."""
    x_found = y_found = x_total = y_total = x_lost = y_lost = conflicts = extras = missing = 0.0
    for field, kind in enumerate(records.kinds):
        p, q, level = x.fields[field], y.fields[field], levels[field]
        if kind == LONG_TEXT or records.amount_columns[field] >= 0:
            continue
        x_found, y_found, x_total, y_total = x_found + p.found, y_found + q.found, x_total + p.total, y_total + q.total
        if level != BLANK:
            x_lost, y_lost = x_lost + p.total - p.found, y_lost + q.total - q.found
            missing += p.missing_words + q.missing_words
            conflicts += min(p.missing_numbers, q.missing_numbers) > 0
            extras += max(p.missing_numbers, q.missing_numbers) > 0
            if len(records.kinds) > 1:
                _fill_by_kind(kind, level, p, q, highest, features)

    p, q, shared, tiny = x.whole[0], y.whole[0], min(x_found, y_found) / highest, 1e-9
    _weigh_identifiers(features, shared)
    x_share, y_share = x_found / (x_total + tiny), y_found / (y_total + tiny)
    features.cosine = math.sqrt(p.found_square * q.found_square / (p.square * q.square + tiny))
    features.containment = max(x_share, y_share) / len(records.kinds)
    features.shared_words, features.too_little_shared = math.log1p(shared), 3 * max(1 - shared, 0)
    features.rarest_shared_word = max(p.rarest_found, q.rarest_found) / highest
    features.all_words_found = (missing == 0) * min(shared, 1)
    if p.more_than_typos + q.more_than_typos == 0:
        features.near_copy = min(max(2 * shared - 1, 0), 1)
    elif missing == 0 and len(records.kinds) > 1 and max(p.extended_code, q.extended_code) == 0:
        features.near_copy = min(max(shared - 1, 0), 1) * max(5 * min(x_share, y_share) - 4, 0)
    features.shared_code = max(p.found_code, q.found_code) / highest
    features.conflicting_words = math.log1p(min(x_lost, y_lost) / highest)
    features.conflicting_rare_words = min(p.rarest_missing, q.rarest_missing) / highest
    features.conflicting_numbers, features.extra_number = min(conflicts, 3), min(extras, 1)
    features.other_number, features.other_word = replacements(records.letters, x.words, y.words)


@inlined
def _fill_by_kind(kind: int, level: int, p: Word, q: Word, highest: float, features: Word) -> None:
    # A date that many records have, or an address such as info@, identifies nobody.
    sameness = min(max((p.total / highest - 0.35) / 0.3, 0.0), 1.0) * (level == EQUAL)
    if kind == PERSON:
        features.same_person = max(features.same_person, p.lacks_first_name + q.lacks_first_name == 0)
        features.other_person = max(features.other_person, level == DIFFERENT)
    elif kind == DATE:
        features.same_date = max(features.same_date, sameness)
        features.mistyped_date = max(features.mistyped_date, level == ALIKE)
        features.other_date = max(features.other_date, level >= BARELY)
    elif kind == CODE and min(p.size, q.size) >= _SHORTEST_IDENTIFIER:
        features.same_identifier = max(features.same_identifier, sameness)
        is_different = level >= PARTLY and min(p.size, q.size) >= _SHORTEST_UNIQUE
        features.other_identifier = max(features.other_identifier, is_different)
    elif kind == EMAIL:
        features.same_email = max(features.same_email, sameness)
    elif kind == PHONE:
        features.same_phone = max(features.same_phone, sameness)


@inlined
def _weigh_identifiers(features: Word, shared_weight: float) -> None:
    features.mistyped_date *= features.same_person
    if features.other_person:  # a household shares these
        features.same_email = features.same_phone = 0
    personal = features.same_date + features.same_identifier
    shared = personal + features.same_person + features.same_email + features.same_phone
    features.two_identifiers = min(max(shared - 1, 0), 1)
    features.unexplained_other_person = features.other_person * max(1 - personal, 0)
    # Among a million people, many have the same given name and birthday by chance.
    beyond_chance = min(max(2 * (shared_weight - 1), 0), 1)
    features.same_date *= beyond_chance
    features.mistyped_date *= beyond_chance
    features.two_identifiers *= beyond_chance
