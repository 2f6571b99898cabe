"""An index of rows' prefixes, and the search for a row's matches in it.

Two bounds come before an exact score. What the prefixes share rules out long rows, and signatures rule out short ones.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.duplicates.prefixes import (
    LEVELS,
    UNSHARED,
    Prefixes,
    least_mass,
    measure_levels,
    most_remaining,
    signature_bit,
    tail_level,
)
from nearkin.engine.machine import count_ones, prefetch, trailing_zeros
from nearkin.engine.score import Vectors, row_of, score_rows
from nearkin.engine.selection import document_frequencies
from nearkin.engine.spilling import large_array
from nearkin.engine.team import ALONE
from nearkin.engine.text.vocabulary import mixed

_POSTING = np.dtype([("outline", np.int64), ("weight", np.float32), ("row", np.int32)])
_LIST = np.dtype([("start", np.int64), ("stop", np.int64), ("most_remaining", np.float64)])
_PLANES, _UNITS = 5, 128
_SUM = np.dtype([("row", np.int32), ("total", np.float32)])
_SLOTS_PER_POSTING, _SCATTER = 4, 0x9E3779B1
_TOUCHED = np.float32(2.5)
"""A sum starts from this, so that even one with negative weights is never 0, which marks a free slot."""
_ROUNDING = 2.0**-21
"""More than one step of such a sum can lose."""


class Index(NamedTuple):
    lists: Array  # _LIST (terms)
    postings: Array  # _POSTING, each term's in the order of their rows

    @classmethod
    def empty(cls, prefixes: Prefixes) -> "Index":
        lists = np.zeros(len(prefixes.levels), _LIST)
        lists["start"] = lists["stop"] = offsets_of(document_frequencies(prefixes.matrix, len(lists), ALONE))[:-1]
        return cls(lists, large_array(len(prefixes.remaining), _POSTING))

    def room_for(self, terms: Array) -> Array:
        """Gives the number of prefixes that have each of these terms, whether or not their rows were inserted."""
        starts, is_last = self.lists["start"], terms == len(self.lists) - 1
        return np.where(is_last, len(self.postings), starts[terms + ~is_last]) - starts[terms]


class Probe(NamedTuple):
    """One thread's buffers. After `find_matches`, `rows` and `scores` start with the matches."""

    rows: Array
    scores: Array
    sums: Array  # _SUM: a hash table by row, with totals of zero between searches
    slots: Array  # those of `sums` that are taken
    outlines: Array  # beside `slots`
    scratch: Array
    remaining: Array
    bit_masses: Array
    planes: Array

    @classmethod
    def of(cls, vectors: Vectors) -> "Probe":
        room = vectors.matrix.rows + 1
        return cls(
            rows=np.empty(room, np.int32),
            scores=np.empty(room),
            sums=np.zeros(1 << room.bit_length(), _SUM),
            slots=np.empty(room, np.uint32),
            outlines=np.empty(room, np.int64),
            scratch=np.zeros(vectors.width),
            remaining=np.empty(LEVELS + 1, np.int64),
            bit_masses=np.empty(64),
            planes=np.empty(_PLANES, np.uint64),
        )


@inlined
def add_posting(index: Index, prefixes: Prefixes, row: int, entry: int) -> None:
    own = index.lists[prefixes.matrix.terms[entry]]
    posting = index.postings[own.stop]
    posting.outline, posting.weight, posting.row = prefixes.outlines[row], prefixes.matrix.values[entry], row
    own.stop += 1
    own.most_remaining = max(own.most_remaining, prefixes.remaining[entry])


@inlined
def insert(index: Index, prefixes: Prefixes, row: int) -> None:
    for entry in range(prefixes.matrix.offsets[row], prefixes.matrix.offsets[row + 1]):
        add_posting(index, prefixes, row, entry)


@kernel
def insert_all(index: Index, prefixes: Prefixes, rows: Array) -> None:
    for row in rows:
        insert(index, prefixes, row)


@inlined
def _reach(row: int, least: float, prefixes: Prefixes, index: Index) -> int:
    """The level from which none of the row's terms can be the first that it shares with a match."""
    entries = range(prefixes.matrix.offsets[row], prefixes.matrix.offsets[row + 1])
    last, reach = UNSHARED, tail_level(prefixes.outlines[row])
    for entry in entries:
        own = index.lists[prefixes.matrix.terms[entry]]
        prefetch(index.postings, own.start)
        if prefixes.remaining[entry] * own.most_remaining >= least:
            last = max(last, prefixes.levels[prefixes.matrix.terms[entry]])
    for entry in entries:
        level = prefixes.levels[prefixes.matrix.terms[entry]]
        reach = min(reach, level) if level > last else reach
    return reach


@inlined
def _table_bits(terms: Array, index: Index, probe: Probe) -> int:
    """Sizes the table of sums to one search. A slot for each of millions of rows would miss the cache every time."""
    postings, bits = 0, 6
    for term in terms:
        postings += index.lists[term].stop - index.lists[term].start
    while 1 << bits < postings * _SLOTS_PER_POSTING:
        bits += 1
    return min(bits, int(trailing_zeros(len(probe.sums))))


@inlined
def _slot_of(row: int, bits: int, sums: Array) -> np.uint64:
    """Finds the row's slot or a free one, by double hashing. Neighbouring rows get neighbouring slots."""
    mask, stride = np.uint64((1 << bits) - 1), np.uint64((row >> bits) * _SCATTER)
    slot = np.uint64(row) + stride & mask
    while (sums[slot].total != 0) & (sums[slot].row != row):
        slot = slot + (mixed(np.uint64(row)) >> np.uint64(32) | np.uint64(1)) & mask
    return slot


@inlined
def sum_prefixes(row: int, reach: int, prefixes: Prefixes, index: Index, probe: Probe) -> int:
    """Adds up the products with the earlier rows' prefixes. Gives the number of `probe.slots` that have a sum."""
    terms, weights = row_of(prefixes.matrix, row)
    count, bits = np.uintp(0), _table_bits(terms, index, probe)
    for entry, term in enumerate(terms):
        own, weight = index.lists[term], weights[entry]
        for posting in index.postings[own.start : own.stop if prefixes.levels[term] < reach else 0]:
            if posting.row >= row:
                break
            slot = _slot_of(posting.row, bits, probe.sums)
            found = probe.sums[slot]
            before = found.total
            if before == 0:
                probe.slots[count], probe.outlines[count] = slot, posting.outline
                found.row, before, count = posting.row, _TOUCHED, count + np.uintp(1)
            found.total = before + weight * posting.weight
    return int(np.intp(count))


@inlined
def take_sum(place: int, probe: Probe) -> tuple[int, float]:
    """Gives a row and its sum, and frees their slot."""
    found = probe.sums[probe.slots[place]]
    total, found.total = found.total, 0
    return found.row, total


@inlined
def _within_reach(row: int, reach: int, touched: int, threshold: float, vectors: Vectors, probe: Probe) -> int:
    """Keeps the rows whose sum the tails could still lift to the threshold."""
    wanted = threshold + _TOUCHED - _ROUNDING * (len(row_of(vectors.matrix, row)[0]) + 4)
    count, scale = np.uintp(0), 1 / vectors.squares[row]
    for place in range(touched):
        (probe.rows[count], total), outline = take_sum(place, probe), probe.outlines[place]
        missing, level = wanted - total, min(reach, tail_level(outline))
        most = probe.remaining[np.uintp(level)] * scale * most_remaining(outline, level)
        count += np.uintp(missing * abs(missing) <= most)
    return int(np.intp(count))


@inlined
def _weigh_signature(terms: Array, weights: Array, probe: Probe) -> None:
    """Notes the row's mass under each signature bit, rounded down, as binary digits across `planes`."""
    for bit in range(64):
        probe.bit_masses[bit] = 0.0
    for entry in range(len(terms)):
        probe.bit_masses[signature_bit(terms[entry])] += weights[entry] ** 2
    for plane in range(_PLANES):
        digits = np.uint64(0)
        for bit in range(64):
            units = min(np.int32(probe.bit_masses[bit] * _UNITS), np.int32((1 << _PLANES) - 1))
            digits |= np.uint64(units >> plane & 1) << np.uint64(bit)
        probe.planes[plane] = digits


@inlined
def _with_fitting_signatures(nominated: int, least: float, prefixes: Prefixes, probe: Probe) -> int:
    """Mass under a bit that the other row lacks cannot be matched."""
    count = np.uintp(0)
    for other in probe.rows[:nominated]:
        lacking, unmatched = ~prefixes.signatures[np.uint32(other)], 0
        for plane in range(_PLANES):
            unmatched += count_ones(probe.planes[plane] & lacking) << plane
        probe.rows[count] = other
        count += np.uintp(1 - unmatched / _UNITS + _ROUNDING >= least)
    return int(np.intp(count))


@routine
def find_matches(row: int, threshold: float, vectors: Vectors, prefixes: Prefixes, index: Index, probe: Probe) -> int:
    """Counts the earlier indexed rows that score at least the threshold with this one."""
    terms, weights = row_of(vectors.matrix, row)
    least = least_mass(threshold)
    reach = _reach(row, least, prefixes, index)
    nominated = sum_prefixes(row, reach, prefixes, index, probe)
    if nominated:
        measure_levels(terms, weights, prefixes.levels, probe.remaining)
        nominated = _within_reach(row, reach, nominated, threshold, vectors, probe)
    if nominated:
        _weigh_signature(terms, weights, probe)
        nominated = _with_fitting_signatures(nominated, least, prefixes, probe)
    return keep_matching(row, nominated, threshold, vectors, probe)


@routine
def keep_matching(row: int, nominated: int, threshold: float, vectors: Vectors, probe: Probe) -> int:
    """Scores the first of `probe.rows`, and keeps those that reach the threshold."""
    if not nominated:
        return 0
    score_rows(vectors, row, probe.rows[:nominated], probe.scratch, probe.scores)
    count = 0
    for place in range(nominated):
        probe.rows[count], probe.scores[count] = probe.rows[place], probe.scores[place]
        count += probe.scores[place] >= threshold
    return count
