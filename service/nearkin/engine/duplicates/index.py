"""An index of rows' prefixes, and the search for a row's matches in it.

Two bounds come before an exact score. What the prefixes share rules out long rows, and signatures rule out short ones.
Each posting has its row's signature, so that most rows are ruled out without a look anywhere else in memory.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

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
from nearkin.engine.machine import count_ones, prefetch
from nearkin.engine.score import Vectors, row_of, score_rows
from nearkin.engine.selection import document_frequencies
from nearkin.engine.spilling import large_array
from nearkin.engine.team import ALONE

_POSTING = np.dtype([("signature", np.uint64), ("outline", np.int64), ("weight", np.float32), ("row", np.int32)])
_LIST = np.dtype([("start", np.int64), ("stop", np.int64), ("most_remaining", np.float64)])
_PLANES, _UNITS = 5, 128
_MOST_SCREENED_SLACK, _MOST_SCREENED_TERMS = _UNITS * 3 // 8, 512
"""Under a lower threshold, or for a longer row, signatures rule out too few postings to be worth trying first."""
UNSCREENED = -1
_TOUCHED = np.float32(2.5)
"""A sum starts from this, so that even one with negative weights is never 0."""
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
        sizes: Array = np.where(is_last, len(self.postings), starts[terms + ~is_last]) - starts[terms]
        return sizes


class Probe(NamedTuple):
    """One thread's buffers. After `find_matches`, `rows` and `scores` start with the matches."""

    rows: Array
    scores: Array
    outlines: Array  # of the `rows`
    sums: Array  # by row, and zeros between searches
    scratch: Array
    remaining: Array
    bit_masses: Array
    planes: Array
    places: Array  # in one list of postings

    @classmethod
    def of(cls, vectors: Vectors) -> "Probe":
        room = vectors.matrix.rows + 1
        return cls(
            rows=np.empty(room, np.int32),
            scores=np.empty(room),
            outlines=np.empty(room, np.int64),
            sums=np.zeros(room, np.float32),
            scratch=np.zeros(vectors.width),
            remaining=np.empty(LEVELS + 1, np.int64),
            bit_masses=np.empty(64),
            planes=np.empty(_PLANES, np.uint64),
            places=np.empty(room, np.uint32),
        )


@inlined
def add_posting(index: Index, prefixes: Prefixes, row: int, entry: int) -> None:
    own = index.lists[prefixes.matrix.terms[entry]]
    posting = index.postings[own.stop]
    posting.outline, posting.weight, posting.row = prefixes.outlines[row], prefixes.matrix.values[entry], row
    posting.signature = prefixes.signatures[row]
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
def _unmatched(signature: np.uint64, planes: Any) -> int:
    """Gives, in _UNITS, the row's mass under the bits that another's signature lacks. That cannot be matched."""
    unmatched = 0
    for plane in range(_PLANES):
        unmatched += count_ones(planes[plane] & ~signature) << plane
    return unmatched


@inlined
def _screen(postings: Array, row: int, slack: int, probe: Probe) -> int:
    """Starts `probe.places` with the earlier rows' postings whose signatures fit, and gives their number."""
    count, planes = np.uintp(0), to_fixed_tuple(probe.planes, _PLANES)  # a tuple stays in registers
    for place in range(np.uintp(len(postings))):
        posting = postings[place]
        if posting.row >= row:
            break
        probe.places[count] = place
        count += np.uintp(_unmatched(posting.signature, planes) <= slack)
    return int(np.intp(count))


@inlined
def sum_prefixes(row: int, reach: int, slack: int, prefixes: Prefixes, index: Index, probe: Probe) -> int:
    """Adds up the products with the earlier rows' prefixes. Gives the number of rows that have a sum.

    Unless `slack` is UNSCREENED, it leaves out the rows whose signatures leave more than that unmatched.
    """
    terms, weights = row_of(prefixes.matrix, row)
    count = np.uintp(0)
    for entry, term in enumerate(terms):
        own, weight = index.lists[term], weights[entry]
        postings = index.postings[own.start : own.stop if prefixes.levels[term] < reach else 0]
        for place in range(len(postings) if slack == UNSCREENED else _screen(postings, row, slack, probe)):
            posting = postings[np.uint32(place if slack == UNSCREENED else probe.places[np.uintp(place)])]
            if posting.row >= row:
                break
            other = np.uint32(posting.row)
            before = probe.sums[other]
            if before == 0:
                probe.rows[count], probe.outlines[count], before = other, posting.outline, _TOUCHED
                count += np.uintp(1)
            probe.sums[other] = before + weight * posting.weight
    return int(np.intp(count))


@inlined
def _within_reach(row: int, reach: int, touched: int, threshold: float, vectors: Vectors, probe: Probe) -> int:
    """Keeps the rows whose sum the tails could still lift to the threshold, and leaves the sums zero."""
    wanted = threshold + _TOUCHED - _ROUNDING * (len(row_of(vectors.matrix, row)[0]) + 4)
    count, scale = np.uintp(0), 1 / vectors.squares[row]
    for place in range(touched):
        other, outline = np.uint32(probe.rows[place]), probe.outlines[place]
        missing, probe.sums[other] = wanted - probe.sums[other], 0
        level = min(reach, tail_level(outline))
        if missing * abs(missing) <= probe.remaining[np.uintp(level)] * scale * most_remaining(outline, level):
            probe.rows[count] = other
            count += np.uintp(1)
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
def _with_fitting_signatures(nominated: int, slack: int, prefixes: Prefixes, probe: Probe) -> int:
    count = np.uintp(0)
    for other in probe.rows[:nominated]:
        probe.rows[count] = other
        count += np.uintp(_unmatched(prefixes.signatures[np.uint32(other)], probe.planes) <= slack)
    return int(np.intp(count))


@routine
def find_matches(row: int, threshold: float, vectors: Vectors, prefixes: Prefixes, index: Index, probe: Probe) -> int:
    """Counts the earlier indexed rows that score at least the threshold with this one."""
    terms, weights = row_of(vectors.matrix, row)
    least = least_mass(threshold)
    reach, slack = _reach(row, least, prefixes, index), int((1 - least + _ROUNDING) * _UNITS)
    screens = slack <= _MOST_SCREENED_SLACK and len(terms) <= _MOST_SCREENED_TERMS
    if screens:
        _weigh_signature(terms, weights, probe)
    nominated = sum_prefixes(row, reach, slack if screens else UNSCREENED, prefixes, index, probe)
    if nominated:
        measure_levels(terms, weights, prefixes.levels, probe.remaining)
        nominated = _within_reach(row, reach, nominated, threshold, vectors, probe)
    if nominated and not screens:
        _weigh_signature(terms, weights, probe)
        nominated = _with_fitting_signatures(nominated, slack, prefixes, probe)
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
