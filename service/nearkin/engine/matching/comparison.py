"""Compares pairs of records: aligns their words, and from that finds each field's level and the pair's features."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import prefetch
from nearkin.engine.matching.alignment import align, load_words
from nearkin.engine.matching.features import FEATURE_ROW, FEATURES, Side, fill_features, sum_words
from nearkin.engine.matching.levels import EQUAL, code_level, field_level
from nearkin.engine.matching.pairs import Pairs
from nearkin.engine.matching.records import Records
from nearkin.engine.matching.string_distance import PLACES
from nearkin.engine.matching.weights import Weights

FEATURE_STEP = 1 / 80
"""Features are kept as bytes, in steps of this, since a long list has millions of pairs."""


class Comparisons(NamedTuple):
    a: Array  # int32 (pairs): rows
    b: Array
    cosines: Array  # float32 (pairs): the first feature, with all its digits
    features: Array  # uint8 (pairs, FEATURES)
    levels: Array  # uint8 (pairs, fields + 1): the last says how the codes agree, whichever fields they are in
    shares: Array  # uint8 (pairs, 2, fields): the weight of each field's words that were found, and that were not
    is_identical: Array

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.a, self.b)

    def feature(self, name: str) -> Array:
        return self.features[:, FEATURES.index(name)] * np.float32(FEATURE_STEP)

    def take(self, places: Array) -> "Comparisons":
        return Comparisons(*(each.take(places, axis=0) for each in self))

    @classmethod
    def joined(cls, parts: list["Comparisons"]) -> "Comparisons":
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]


def compare(records: Records, weights: Weights, pairs: Pairs) -> Comparisons:
    """Compares on one thread. That is quickest if `a` is in order."""
    count, fields = len(pairs.a), records.fields
    features, levels = np.zeros(count, FEATURE_ROW), np.zeros((count, fields + 1), np.uint8)
    shares, is_identical = np.zeros((count, 2, fields), np.uint8), np.zeros(count, np.bool_)
    scratch = Side.room(records), Side.room(records), np.zeros(PLACES, np.uint64)
    _compare(records, weights, pairs, *scratch, features, levels, shares, is_identical)
    exact = features.view(np.float32).reshape(count, len(FEATURES))
    steps = (exact / np.float32(FEATURE_STEP) + np.float32(0.5)).clip(max=255).astype(np.uint8)
    return Comparisons(*pairs, exact[:, 0].copy(), steps, levels, shares, is_identical)


@kernel
def _compare(
    records: Records,
    weights: Weights,
    pairs: Pairs,
    x_room: Side,
    y_room: Side,
    places: Array,
    features: Array,
    levels: Array,
    shares: Array,
    is_identical: Array,
) -> None:
    x_size = 0
    for pair in range(len(pairs.a)):
        a, b = pairs.a[pair], pairs.b[pair]
        _fetch(records, weights.terms, pairs.b[pair:])
        if pair == 0 or a != pairs.a[pair - 1]:
            x_size = load_words(records, weights.terms, a, x_room.words)
        x = Side(x_room.words[:x_size], x_room.fields, x_room.whole)
        y = Side(y_room.words[: load_words(records, weights.terms, b, y_room.words)], y_room.fields, y_room.whole)
        align(records.letters, x.words, y.words, places)
        sum_words(x.words, records.kinds, x.fields, x.whole[0])
        sum_words(y.words, records.kinds, y.fields, y.whole[0])
        is_identical[pair] = _have_same_words(x.words, y.words)
        for field in range(len(records.kinds)):
            p, q = x.fields[field], y.fields[field]
            if p.total > 0 and q.total > 0:
                levels[pair, field] = field_level(records, a, b, field, p, q, places)
                shares[pair, 0, field] = min(2 * (p.found + q.found), 255)
                shares[pair, 1, field] = min(2 * (p.total + q.total - p.found - q.found), 255)
            is_identical[pair] &= levels[pair, field] == EQUAL or p.total + q.total == 0
        levels[pair, -1] = code_level(x.whole[0], y.whole[0], weights.highest)
        fill_features(records, x, y, levels[pair], weights.highest, features[pair])


@inlined
def _have_same_words(a: Array, b: Array) -> bool:
    is_same = len(a) == len(b)
    for place in range(len(a) if is_same else 0):
        is_same &= a[place].term == b[place].term and a[place].field == b[place].field
    return is_same


@inlined
def _fetch(records: Records, weights: Array, rows: Array) -> None:
    """Asks for the coming rows' memory, each step once the step before has come."""
    fields = len(records.kinds)
    if len(rows) > 3:
        prefetch(records.values, rows[3] * fields)
        prefetch(records.values, (rows[3] + 1) * fields)
        first, last = records.values[rows[2] * fields], records.values[(rows[2] + 1) * fields]
        for word in (first, last):
            prefetch(records.starts, word)
            prefetch(records.terms, word)
            prefetch(records.traits, word)
        first, last = records.values[rows[1] * fields], records.values[(rows[1] + 1) * fields]
        for letter in range(records.starts[first], records.starts[last] + 32, 32):
            prefetch(records.letters, letter)
        for term in records.terms[first:last]:
            prefetch(weights, term)
