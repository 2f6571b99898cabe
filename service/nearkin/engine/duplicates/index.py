"""An index of rows' prefixes, and the search for a row's matches in it."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.duplicates.prefixes import LEVELS, Prefixes, least_mass, measure_levels, signature_bit
from nearkin.engine.machine import count_ones, prefetch
from nearkin.engine.score import Vectors, clear, row_of, score, spread

_POSTING = np.dtype([("signature", np.uint64), ("remaining", np.float32), ("row", np.int32)])
_LIST = np.dtype([("start", np.int64), ("stop", np.int64), ("most_remaining", np.float64)])
_PLANES, _UNITS = 5, 128
_SLACK = 1e-5
"""Covers what float32 loses in the bounds."""


class Index(NamedTuple):
    lists: Array  # _LIST (terms)
    postings: Array  # _POSTING, each term's in the order of their rows

    @classmethod
    def empty(cls, prefixes: Prefixes) -> "Index":
        lists = np.zeros(len(prefixes.levels), _LIST)
        lists["start"] = lists["stop"] = offsets_of(np.bincount(prefixes.matrix.terms, minlength=len(lists)))[:-1]
        return cls(lists, np.empty(len(prefixes.remaining), _POSTING))


class Probe(NamedTuple):
    """One thread's buffers. After `find_matches`, `rows` and `scores` start with the matches."""

    rows: Array
    scores: Array
    seen_by: Array
    scratch: Array
    remaining: Array
    bit_masses: Array
    planes: Array

    @classmethod
    def of(cls, vectors: Vectors) -> "Probe":
        rows = vectors.matrix.rows
        buffers = (
            np.empty(rows + 1, np.int32),
            np.empty(rows),
            np.full(rows, -1, np.int32),
            np.zeros(vectors.width),
        )
        return cls(*buffers, np.empty(LEVELS + 1, np.int64), np.empty(64), np.empty(_PLANES, np.uint64))


@inlined
def insert(index: Index, prefixes: Prefixes, row: int) -> None:
    for entry in range(prefixes.matrix.offsets[row], prefixes.matrix.offsets[row + 1]):
        own = index.lists[prefixes.matrix.terms[entry]]
        posting = index.postings[own.stop]
        posting.signature, posting.remaining = prefixes.summaries[row].signature, prefixes.remaining[entry]
        posting.row = row
        own.stop += 1
        own.most_remaining = max(own.most_remaining, prefixes.remaining[entry])


@kernel
def insert_all(index: Index, prefixes: Prefixes, rows: Array) -> None:
    for row in rows:
        insert(index, prefixes, row)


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
def _nominate(
    row: int, before: int, least: float, vectors: Vectors, prefixes: Prefixes, index: Index, probe: Probe
) -> int:
    count, weighed = 0, False
    for entry in range(prefixes.matrix.offsets[row], prefixes.matrix.offsets[row + 1]):
        own, remaining = index.lists[prefixes.matrix.terms[entry]], prefixes.remaining[entry]
        if remaining * own.most_remaining < least:
            continue
        for posting in index.postings[own.start : own.stop]:
            if posting.row >= before:
                break
            if not weighed:
                terms, weights = row_of(vectors.matrix, row)
                _weigh_signature(terms, weights, probe)
                weighed = True
            # Mass under a bit that the other row lacks cannot be matched.
            unmatched = 0
            for plane in range(_PLANES):
                unmatched += count_ones(probe.planes[plane] & ~posting.signature) << plane
            if min(remaining, 1 - unmatched / _UNITS) * posting.remaining + _SLACK >= least:
                probe.rows[count] = posting.row
                count += probe.seen_by[posting.row] != row
                probe.seen_by[posting.row] = row
                prefetch(prefixes.matrix.offsets, posting.row)
                prefetch(prefixes.summaries, posting.row)
    return count


@inlined
def _upper_bound(other: int, scale: float, prefixes: Prefixes, probe: Probe) -> float:
    """The other row's prefix exactly, and the most that its tail could add."""
    terms, weights = row_of(prefixes.matrix, other)
    bound, summary = 0.0, prefixes.summaries[other]
    for entry in range(len(terms)):
        bound += weights[entry] * probe.scratch[np.uint32(terms[entry])]
    return bound + math.sqrt(summary.tail * probe.remaining[summary.tail_level] * scale) + _SLACK


@routine
def find_matches(
    row: int, before: int, threshold: float, vectors: Vectors, prefixes: Prefixes, index: Index, probe: Probe
) -> int:
    """Counts the indexed rows, up to `before`, that score at least the threshold with this one."""
    nominated = _nominate(row, before, least_mass(threshold), vectors, prefixes, index, probe)
    if not nominated:
        return 0
    for other in probe.rows[:nominated]:
        prefetch(prefixes.matrix.terms, prefixes.matrix.offsets[other])
        prefetch(prefixes.matrix.values, prefixes.matrix.offsets[other])
    terms, weights = row_of(vectors.matrix, row)
    measure_levels(terms, weights, prefixes.levels, probe.remaining)
    spread(vectors.matrix, row, probe.scratch)
    count = 0
    for other in probe.rows[:nominated]:
        if _upper_bound(other, 1 / vectors.squares[row], prefixes, probe) >= threshold:
            probe.rows[count], probe.scores[count] = other, score(vectors, row, probe.scratch, other)
            count += probe.scores[count] >= threshold
    clear(vectors.matrix, row, probe.scratch)
    return count
