"""Likely neighbours within a budget, in three steps that each cost more for a row, and see fewer rows.

The heaviest postings give partial sums. Rounded copies of the rows give estimates. The best of those get exact scores.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.machine import prefetch
from nearkin.engine.neighbors.heaps import NOBODY, best_in_order
from nearkin.engine.score import STEP, Vectors, row_of, score_rows
from nearkin.engine.team import Piece, Team

_POSTING = np.dtype([("row", np.uint32), ("weight", np.float32)])
_FIRST_READ = 32
"""Postings that are read from a term at once, at the least."""
_BINS = 1024
_WEIGHT_BITS = 10
_SLOTS, _FULL_WEIGHT = 1 << 32 - _WEIGHT_BITS, (1 << _WEIGHT_BITS) - 1
_AHEAD = 12
_POSTINGS_BETWEEN_REPORTS = 1 << 22


class Budget(NamedTuple):
    postings: int
    estimates: int


class HeavyFirst(NamedTuple):
    offsets: Array  # int64 (terms + 1)
    postings: Array  # _POSTING, each term's by falling weight
    rounded: Array  # uint32 (entries): a term's slot and its weight. A third of the size, so a third of the wait.
    rows: int


class _Buffers(NamedTuple):
    sums: Array  # float32 (rows), zeros between queries
    rows: Array  # uint32 (rows + 1): those that are still in the running
    merits: Array  # float32 (rows + 1): their sums, and then their estimates
    cursors: Array  # int64 (the longest query)
    promises: Array  # float32 (the longest query): what each term's next posting would add
    bins: Array
    slots: Array  # uint16: the query's rounded weights
    scratch: Array


def heavy_first(vectors: Vectors, frequencies: Array, rows: int, team: Team) -> HeavyFirst:
    """Of the first `rows` rows, which `frequencies` counts. No weight may be negative."""
    matrix, offsets = vectors.matrix, offsets_of(frequencies)
    index = HeavyFirst(offsets, np.empty(offsets[-1], _POSTING), np.empty(len(matrix.terms), np.uint32), rows)
    # Common terms get neighbouring slots, which then stay in the cache.
    slots = (np.argsort(np.argsort(-frequencies, kind="stable")) % _SLOTS).astype(np.uint32)
    keys = index.postings.view(np.int64)  # a positive float's bits sort as it does

    def fill(first: int, last: int) -> None:
        _transpose(matrix.head(rows), first, last, offsets[:-1].copy(), index.postings)
        for term in (first + np.flatnonzero(frequencies[first:last] > _FIRST_READ)).tolist():
            own = keys[offsets[term] : offsets[term + 1]]
            own[:] = np.sort(own)[::-1]

    team.share(fill, offsets)
    team.share(lambda start, stop: _round(matrix, start, stop, slots, index.rounded), matrix.offsets)
    return index


def likely_neighbors(
    vectors: Vectors, index: HeavyFirst, k: int, min_score: float, budget: Budget, queries: Array, team: Team
) -> Piece:
    """Each query's best `row`s and their `score`s, in order. NOBODY fills the rest."""
    longest = int((vectors.matrix.offsets[queries + 1] - vectors.matrix.offsets[queries]).max(initial=0))
    buffers = _Buffers(
        sums=np.zeros(index.rows, np.float32),
        rows=np.empty(index.rows + 1, np.uint32),
        merits=np.empty(index.rows + 1, np.float32),
        cursors=np.empty(longest, np.int64),
        promises=np.empty(longest, np.float32),
        bins=np.empty(_BINS, np.int32),
        slots=np.zeros(min(vectors.width, _SLOTS), np.uint16),
        scratch=np.zeros(vectors.width),
    )
    scored = len(queries), k + k // 8 + 3  # with room for the query itself, and for close calls
    rows, scores = np.full(scored, NOBODY, np.int32), np.zeros(scored)
    step = _POSTINGS_BETWEEN_REPORTS // budget.postings + 1
    for some in team.tracked([slice(start, start + step) for start in range(0, len(queries), step)]):
        _search(vectors, index, queries[some], budget, buffers, rows[some], scores[some])
    rows[(rows == queries[:, None]) | (scores < max(min_score, STEP))] = NOBODY
    return best_in_order(rows, scores, k)


@kernel
def _transpose(matrix: Matrix, first: int, last: int, ends: Array, postings: Array) -> None:
    for row in range(len(matrix.offsets) - 1):
        terms, weights = row_of(matrix, row)
        for entry, term in enumerate(terms):
            if first <= term < last:
                postings[ends[term]].row, postings[ends[term]].weight = row, weights[entry]
                ends[term] += 1


@kernel
def _round(matrix: Matrix, start: int, stop: int, slots: Array, rounded: Array) -> None:
    for entry in range(matrix.offsets[start], matrix.offsets[stop]):
        rounded[entry] = slots[matrix.terms[entry]] << _WEIGHT_BITS | int(matrix.values[entry] * _FULL_WEIGHT + 0.5)


@inlined
def _read_postings(terms: Array, weights: Array, index: HeavyFirst, budget: int, buffers: _Buffers) -> int:
    """Always from the term whose next posting adds most. Gives the number of rows that it met, and their sums."""
    sums, promises, count = buffers.sums, buffers.promises[: len(terms)], np.uintp(0)
    for entry, term in enumerate(terms):
        start, stop = index.offsets[term], index.offsets[term + 1]
        buffers.cursors[entry] = start
        heaviest = index.postings[start].weight if stop - start > _FIRST_READ else np.float32(stop > start)
        promises[entry] = weights[entry] * heaviest
    while budget > 0 and len(terms):
        best = 0
        for entry in range(1, len(promises)):
            best = entry if promises[entry] > promises[best] else best
        if promises[best] <= 0:
            break
        start, end, weight = buffers.cursors[best], index.offsets[terms[best] + 1], np.float32(weights[best])
        stop = min(end, start + _FIRST_READ + (start - index.offsets[terms[best]]) // 2)
        for at in range(np.uintp(start), np.uintp(stop)):
            posting = index.postings[at]
            before = sums[posting.row]
            if before == 0:
                buffers.rows[count], before = posting.row, np.float32(1e-30)
                count += np.uintp(1)
            sums[posting.row] = before + weight * posting.weight
        buffers.cursors[best], promises[best] = stop, weight * index.postings[stop].weight if stop < end else 0
        budget -= stop - start
    for place in range(count):
        buffers.merits[place], sums[buffers.rows[place]] = sums[buffers.rows[place]], 0
    return int(np.intp(count))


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
        slots[entry >> _WEIGHT_BITS] = entry & _FULL_WEIGHT
    for place in range(-_AHEAD, count):
        upcoming = rows[np.uintp(min(place + _AHEAD, count - 1))]
        for line in range(offsets[upcoming], min(offsets[upcoming + np.uint32(1)] + 15, offsets[upcoming] + 64), 16):
            prefetch(rounded, line)
        if place >= 0:
            row, total = rows[np.uintp(place)], 0
            for at in range(np.uintp(offsets[row]), np.uintp(offsets[row + np.uint32(1)])):
                total += slots[np.uint32(rounded[at] >> _WEIGHT_BITS)] * (rounded[at] & _FULL_WEIGHT)
            buffers.merits[np.uintp(place)] = total
    for entry in rounded[offsets[query] : offsets[query + 1]]:
        slots[entry >> _WEIGHT_BITS] = 0


@kernel
def _search(
    vectors: Vectors, index: HeavyFirst, queries: Array, budget: Budget, buffers: _Buffers, rows: Array, scores: Array
) -> None:
    for place, query in enumerate(queries):
        terms, weights = row_of(vectors.matrix, query)
        count = _keep_best(_read_postings(terms, weights, index, budget.postings, buffers), budget.estimates, buffers)
        if count:
            _estimate(query, count, vectors.matrix.offsets, index.rounded, buffers)
            count = _keep_best(count, rows.shape[1], buffers)
            for rank in range(count):
                rows[place, rank] = buffers.rows[rank]
            score_rows(vectors, query, rows[place][:count], buffers.scratch, scores[place])
