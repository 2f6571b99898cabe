"""Likely neighbours within a budget, in three steps that each cost more for a row, and see fewer rows.

The heaviest postings give partial sums. Rounded copies of the rows give estimates. The best of those get exact scores.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.machine import prefetch
from nearkin.engine.neighbors.found import NOBODY, Found
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.heavy_first import FIRST_READ, FULL_WEIGHT, SLOTS, WEIGHT_BITS, HeavyFirst
from nearkin.engine.score import STEP, Vectors, row_of, score_rows
from nearkin.engine.team import Team

_BINS = 1024
_AHEAD = 12
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_POSTINGS_BETWEEN_REPORTS = 1 << 22


class Budget(NamedTuple):
    postings: int
    estimates: int


class _Buffers(NamedTuple):
    table: Array  # int32: hashes the rows that a query meets. An array for all rows would not fit the cache.
    rows: Array  # uint32: those that are still in the running
    merits: Array  # float32: their sums, and then their estimates
    cursors: Array  # int64 (the longest query)
    promises: Array  # float32 (the longest query): what each term's next posting would add
    bins: Array
    slots: Array  # uint16: the query's rounded weights
    scratch: Array


def likely_neighbors(
    vectors: Vectors, index: HeavyFirst, wanted: Wanted, budget: Budget, queries: Array, team: Team
) -> Found:
    """Searches on one thread."""
    k, min_score = wanted
    longest = int((vectors.matrix.offsets[queries + 1] - vectors.matrix.offsets[queries]).max(initial=0))
    most = min(index.rows, budget.postings * 3 // 2 + FIRST_READ)  # the last read may pass the budget
    buffers = _Buffers(
        table=np.empty(1 << min(16 * most, 2 * index.rows).bit_length(), np.int32),
        rows=np.empty(most + 1, np.uint32),
        merits=np.empty(most + 1, np.float32),
        cursors=np.empty(longest, np.int64),
        promises=np.empty(longest, np.float32),
        bins=np.empty(_BINS, np.int32),
        slots=np.zeros(min(vectors.width, SLOTS), np.uint16),
        scratch=np.zeros(vectors.width),
    )
    scored = len(queries), k + k // 8 + 3  # with room for the query itself, and for close calls
    rows, scores = np.full(scored, NOBODY, np.int32), np.zeros(scored)
    step = _POSTINGS_BETWEEN_REPORTS // budget.postings + 1
    for some in team.tracked([slice(start, start + step) for start in range(0, len(queries), step)]):
        buffers.table.fill(-1)
        _search(vectors, index, queries[some], budget, buffers, rows[some], scores[some])
    rows[(rows == queries[:, None]) | (scores < max(min_score, STEP))] = NOBODY
    return Found.best_of(rows, scores, k)


@inlined
def _add(row: np.uint32, product: np.float32, met: int, count: int, buffers: _Buffers) -> int:
    """Adds to a row's sum. The table has `met` plus its place, so what earlier queries left there counts as empty."""
    table, mask = buffers.table, np.uint64(len(buffers.table) - 1)
    cell = (np.uint64(row) * _GOLDEN >> np.uint64(32)) & mask
    while table[cell] >= met:
        place = np.uintp(table[cell] - met)
        if buffers.rows[place] == row:
            buffers.merits[place] += product
            return count
        cell = (cell + np.uint64(1)) & mask
    table[cell], buffers.rows[np.uintp(count)], buffers.merits[np.uintp(count)] = met + count, row, product
    return count + 1


@inlined
def _read_postings(terms: Array, weights: Array, index: HeavyFirst, budget: int, met: int, buffers: _Buffers) -> int:
    """Reads always from the term whose next posting adds most. Gives the number of rows that now have a sum."""
    promises, count = buffers.promises[: len(terms)], 0
    for term in terms:
        prefetch(index.offsets, term)
    for term in terms:
        for line in range(0, FIRST_READ + 1, 8):
            prefetch(index.postings, index.offsets[term] + line)
    for entry, term in enumerate(terms):
        start, stop = index.offsets[term], index.offsets[term + 1]
        buffers.cursors[entry] = start
        heaviest = index.postings[start].impact if stop - start > FIRST_READ else np.float32(stop > start)
        promises[entry] = weights[entry] * heaviest
    while budget > 0 and len(terms):
        best, highest = 0, np.float32(0)
        for entry, promise in enumerate(promises):
            if promise > highest:
                best, highest = entry, promise
        if highest == 0:
            break
        start, end, weight = buffers.cursors[best], index.offsets[terms[best] + 1], np.float32(weights[best])
        stop = min(end, start + FIRST_READ + (start - index.offsets[terms[best]]) // 2)
        for line in range(stop, min(end, stop + 64), 8):
            prefetch(index.postings, line)
        for at in range(np.uintp(start), np.uintp(stop)):
            count = _add(index.postings[at].row, weight * index.postings[at].impact, met, count, buffers)
        buffers.cursors[best], promises[best] = stop, weight * index.postings[stop].impact if stop < end else 0
        budget -= stop - start
    return count


@routine
def _keep_best(count: int, most: int, buffers: _Buffers) -> int:
    """Moves the rows with the highest merits to the front, by a histogram. Gives how many those are."""
    if count <= most:
        return count
    bins, merits, highest = buffers.bins, buffers.merits[:count], np.float32(1e-30)
    for merit in merits:
        highest = max(highest, merit)
    scale = np.float32(_BINS - 1) / highest
    for place in range(_BINS):
        bins[place] = 0
    for merit in merits:
        bins[np.uint32(merit * scale)] += 1
    cut, room_at_cut = _BINS - 1, most
    while bins[cut] < room_at_cut:
        cut, room_at_cut = cut - 1, room_at_cut - bins[cut]
    kept = np.uintp(0)
    for place in range(count):
        level = np.int32(merits[place] * scale)
        if level > cut or (level == cut and room_at_cut > 0):
            room_at_cut -= level == cut
            buffers.rows[kept] = buffers.rows[place]
            kept += np.uintp(1)
    return most


@inlined
def _estimate(query: int, count: int, offsets: Array, rounded: Array, buffers: _Buffers) -> None:
    rows, slots = buffers.rows[:count], buffers.slots
    for row in rows:
        prefetch(offsets, row)
    for entry in rounded[offsets[query] : offsets[query + 1]]:
        slots[entry >> WEIGHT_BITS] = entry & FULL_WEIGHT
    for place in range(-_AHEAD, count):
        upcoming = rows[np.uintp(min(place + _AHEAD, count - 1))]
        for line in range(offsets[upcoming], min(offsets[upcoming + np.uint32(1)] + 15, offsets[upcoming] + 64), 16):
            prefetch(rounded, line)
        if place >= 0:
            row, total = rows[np.uintp(place)], 0
            for at in range(np.uintp(offsets[row]), np.uintp(offsets[row + np.uint32(1)])):
                total += slots[np.uint32(rounded[at] >> WEIGHT_BITS)] * (rounded[at] & FULL_WEIGHT)
            buffers.merits[np.uintp(place)] = total
    for entry in rounded[offsets[query] : offsets[query + 1]]:
        slots[entry >> WEIGHT_BITS] = 0


@kernel
def _search(
    vectors: Vectors, index: HeavyFirst, queries: Array, budget: Budget, buffers: _Buffers, rows: Array, scores: Array
) -> None:
    met = 0
    for place, query in enumerate(queries):
        terms, weights = row_of(vectors.matrix, query)
        count = _read_postings(terms, weights, index, budget.postings, met, buffers)
        met, count = met + count, _keep_best(count, budget.estimates, buffers)
        if count:
            _estimate(query, count, vectors.matrix.offsets, index.rounded, buffers)
            count = _keep_best(count, rows.shape[1], buffers)
            for rank in range(count):
                rows[place, rank] = buffers.rows[rank]
            score_rows(vectors, query, rows[place][:count], buffers.scratch, scores[place])
