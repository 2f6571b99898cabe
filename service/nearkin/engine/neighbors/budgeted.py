"""Likely neighbours within a budget: reads only the heaviest postings, then scores the best candidates exactly."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import prefetch
from nearkin.engine.neighbors.heaps import NOBODY
from nearkin.engine.score import STEP, Vectors, clear, row_of, score, spread
from nearkin.engine.team import Piece, Team

_POSTING = np.dtype([("row", np.uint32), ("weight", np.float32)])
_FIRST_READ = 32
"""Postings that are read from a term at once, at the least."""
_BINS = 1024


class Budget(NamedTuple):
    postings: int
    candidates: int


class HeavyFirst(NamedTuple):
    offsets: Array  # int64 (terms + 1)
    postings: Array  # _POSTING, each term's by falling weight
    rows: int


class _Buffers(NamedTuple):
    sums: Array  # float32 (rows), zeros between queries
    touched: Array  # _POSTING: the rows that have a sum, and then that sum
    cursors: Array  # int64 (the longest row)
    promises: Array  # float32 (the longest row): what each term's next posting would add
    bins: Array
    scratch: Array


def heavy_first(vectors: Vectors, frequencies: Array, rows: int, team: Team) -> HeavyFirst:
    """Of the first `rows` rows, which `frequencies` counts. Their weights must not be negative."""
    offsets = offsets_of(frequencies)
    index = HeavyFirst(offsets, np.empty(offsets[-1], _POSTING), rows)
    _transpose(vectors.matrix.head(rows), offsets[:-1].copy(), index.postings)
    keys = index.postings.view(np.int64)  # a positive float's bits sort as it does

    def sort(first: int, last: int) -> None:
        for term in (first + np.flatnonzero(frequencies[first:last] > _FIRST_READ)).tolist():
            own = keys[offsets[term] : offsets[term + 1]]
            own[:] = np.sort(own)[::-1]

    team.share(sort, offsets)
    return index


def likely_neighbors(
    vectors: Vectors, index: HeavyFirst, k: int, min_score: float, budget: Budget, queries: Array
) -> Piece:
    """Each query's best `row`s and their `score`s, in order. NOBODY fills the rest."""
    longest = int((vectors.matrix.offsets[queries + 1] - vectors.matrix.offsets[queries]).max(initial=0))
    buffers = _Buffers(
        np.zeros(index.rows, np.float32),
        np.empty(index.rows + 1, _POSTING),
        np.empty(longest, np.int64),
        np.empty(longest, np.float32),
        np.empty(_BINS, np.int64),
        np.zeros(vectors.width),
    )
    rows, scores = np.full((len(queries), k), NOBODY, np.int32), np.zeros((len(queries), k))
    _search(vectors, index, queries, max(min_score, STEP), budget, buffers, rows, scores)
    return {"row": rows, "score": scores}


@kernel
def _transpose(matrix: Matrix, ends: Array, postings: Array) -> None:
    for row in range(len(matrix.offsets) - 1):
        terms, weights = row_of(matrix, row)
        for entry, term in enumerate(terms):
            postings[ends[term]].row, postings[ends[term]].weight = row, weights[entry]
            ends[term] += 1


@inlined
def _read_postings(terms: Array, weights: Array, index: HeavyFirst, budget: int, buffers: _Buffers) -> int:
    """Always from the term whose next posting adds most. Gives the number of rows that it touched."""
    sums, touched, promises, count = buffers.sums, buffers.touched, buffers.promises[: len(terms)], np.uintp(0)
    for entry, term in enumerate(terms):
        start, stop = index.offsets[term], index.offsets[term + 1]
        buffers.cursors[entry] = start
        promises[entry] = weights[entry] * (1 if stop - start <= _FIRST_READ else index.postings[start].weight)
    while budget > 0:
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
            sums[posting.row] = before + weight * posting.weight + np.float32(1e-30)
            touched[count].row = posting.row
            count += np.uintp(before == 0)
        buffers.cursors[best], promises[best] = stop, weight * index.postings[stop].weight if stop < end else 0
        budget -= stop - start
    return int(np.intp(count))


@inlined
def _keep_likeliest(touched: Array, most: int, buffers: _Buffers) -> int:
    """Moves the rows with the highest sums to the front, by a histogram, and leaves the sums zero."""
    bins = buffers.bins
    for place in range(_BINS):
        bins[place] = 0
    for each in touched:
        each.weight, buffers.sums[each.row] = buffers.sums[each.row] * np.float32(_BINS - 2), 0
        bins[np.uintp(each.weight)] += 1
    cut, above = _BINS - 1, 0
    while cut > 0 and above + bins[cut] < most:
        cut, above = cut - 1, above + bins[cut]
    count, room_at_cut = 0, most - above
    for each in touched:
        if each.weight >= cut and (each.weight >= cut + 1 or room_at_cut > 0):
            room_at_cut -= each.weight < cut + 1
            touched[count].row = each.row
            count += 1
    return count


@kernel
def _search(
    vectors: Vectors,
    index: HeavyFirst,
    queries: Array,
    min_score: float,
    budget: Budget,
    buffers: _Buffers,
    rows: Array,
    scores: Array,
) -> None:
    matrix, k = vectors.matrix, rows.shape[1]
    for place, query in enumerate(queries):
        terms, weights = row_of(matrix, query)
        touched = buffers.touched[
            : _read_postings(terms, weights, index, budget.postings, buffers) if len(terms) else 0
        ]
        candidates = touched[: _keep_likeliest(touched, budget.candidates, buffers)]
        for each in candidates:
            prefetch(matrix.offsets, each.row)
            prefetch(vectors.squares, each.row)
        spread(matrix, query, buffers.scratch)
        for turn in range(len(candidates)):
            upcoming = matrix.offsets[candidates[min(turn + 6, len(candidates) - 1)].row]
            prefetch(matrix.terms, upcoming)
            prefetch(matrix.values, upcoming)
            prefetch(matrix.values, upcoming + 8)
            row = int(np.int64(candidates[turn].row))
            found, at = score(vectors, query, buffers.scratch, row), k
            if row == query or found < min_score:
                continue
            while at and (
                scores[place, at - 1] < found or (scores[place, at - 1] == found and rows[place, at - 1] > row)
            ):
                if at < k:
                    rows[place, at], scores[place, at] = rows[place, at - 1], scores[place, at - 1]
                at -= 1
            if at < k:
                rows[place, at], scores[place, at] = row, found
        clear(matrix, query, buffers.scratch)
