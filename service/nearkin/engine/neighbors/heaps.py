"""Each row's best neighbours so far, in a heap with the worst at its root.

An entry holds a float32 estimate until a comparison is too close for estimates. Then it gets its exact score.
So the order is always the exact one, and few exact scores are computed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.dense import AnyVectors, DenseVectors, pair_score, scratch_for
from nearkin.engine.neighbors.found import NOBODY
from nearkin.engine.neighbors.tiles import STRIP
from nearkin.engine.score import STEP

ENTRY = np.dtype([("score", np.float64), ("other", np.int32), ("exact", np.int32)])
NOMINATION = np.dtype([("place", np.int32), ("other", np.int32), ("estimate", np.float32)])


class Places(NamedTuple):
    """The rows that a search compares, which it knows by their places here."""

    vectors: AnyVectors
    rows: Array  # int64 (places)
    errors: Array  # float32 (places): how far an estimate may be off, as a share of the score


class Wanted(NamedTuple):
    k: int
    min_score: float


class Heaps(NamedTuple):
    """Some ranges of places have a heap each."""

    entries: Array  # ENTRY (heaps, k)
    lines: Array  # int32 (places): where in `entries` a place's heap is
    floors: Array  # float32 (places, padded): an estimate below this cannot enter. It is infinite without a heap.
    rows: Array
    errors: Array
    signed: bool  # with negative weights, an error does not shrink with the score


def empty_heaps(places: Places, ranges: Sequence[range], wanted: Wanted) -> Heaps:
    """Makes heaps whose empty entries count as just below `min_score`."""
    (vectors, rows, errors), (k, least) = places, wanted
    entries, signed = np.empty((sum(map(len, ranges)), k), ENTRY), isinstance(vectors, DenseVectors)
    _empty(entries.reshape(-1), max(least, STEP) - STEP / 4)
    lines, floors, line = np.empty(len(rows), np.int32), np.full(len(rows) + STRIP, np.inf, np.float32), 0
    for some in ranges:
        own = slice(some.start, some.stop)
        lines[own], line = np.arange(line, line + len(some)), line + len(some)
        floors[own] = least - errors[own] if signed else np.maximum(least * (1 - errors[own]) - STEP, STEP / 4)
    return Heaps(entries, lines, floors, rows, errors, signed)


def nominations_in(heaps: Heaps, some: range) -> Array:
    """Lists these places' entries, so that other heaps can take them in."""
    nominations = np.empty(len(some) * heaps.entries.shape[1] + 1, NOMINATION)
    nominations.resize(_list_entries(heaps, some.start, some.stop, nominations), refcheck=False)
    return nominations


def take_in(nominations: Array, heaps: Heaps, vectors: AnyVectors) -> None:
    _admit_all(nominations, heaps, vectors, scratch_for(vectors), np.empty(1, ENTRY))


@inlined
def _doubt(heaps: Heaps, place: int, estimate: float) -> float:
    return float(heaps.errors[place] * (1.0 if heaps.signed else estimate) + STEP)


@routine
def _settle(entry: Any, rows: Array, vectors: AnyVectors, row: int, scratch: Array) -> None:
    if not entry.exact:
        entry.score, entry.exact = pair_score(vectors, row, rows[entry.other], scratch), True


@inlined
def _is_worse(left: Any, right: Any, doubt: float, rows: Array, vectors: AnyVectors, row: int, scratch: Array) -> bool:
    if abs(left.score - right.score) > 2 * doubt:
        return bool(left.score < right.score)
    _settle(left, rows, vectors, row, scratch)
    _settle(right, rows, vectors, row, scratch)
    return bool(left.score < right.score or (left.score == right.score and rows[left.other] > rows[right.other]))


@routine
def admit(nominations: Array, heaps: Heaps, vectors: AnyVectors, scratch: Array, spare: Array) -> None:
    k, newcomer, rows = heaps.entries.shape[1], spare[0], heaps.rows
    for nomination in nominations:
        place = nomination.place
        if nomination.estimate < heaps.floors[place] or rows[nomination.other] == rows[place]:
            continue
        heap, row = heaps.entries[heaps.lines[place]], rows[place]
        newcomer.score, newcomer.other, newcomer.exact = nomination.estimate, nomination.other, False
        if not _is_worse(heap[0], newcomer, _doubt(heaps, place, newcomer.score), rows, vectors, row, scratch):
            continue

        hole, child = 0, 1
        while child < k:
            if child + 1 < k:
                doubt = _doubt(heaps, place, max(heap[child].score, heap[child + 1].score))
                child += heap[child].other != NOBODY and _is_worse(
                    heap[child + 1], heap[child], doubt, rows, vectors, row, scratch
                )
            if not _is_worse(heap[child], newcomer, _doubt(heaps, place, newcomer.score), rows, vectors, row, scratch):
                break
            heap[hole] = heap[child]
            hole, child = child, 2 * child + 1
        heap[hole] = newcomer
        heaps.floors[place] = max(heaps.floors[place], heap[0].score - 2 * _doubt(heaps, place, heap[0].score))


@kernel
def _admit_all(nominations: Array, heaps: Heaps, vectors: AnyVectors, scratch: Array, spare: Array) -> None:
    admit(nominations, heaps, vectors, scratch, spare)


@kernel
def _list_entries(heaps: Heaps, start: int, stop: int, nominations: Array) -> int:
    count = 0
    for place in range(start, stop):
        for entry in heaps.entries[heaps.lines[place]]:
            nomination = nominations[count]
            nomination.place, nomination.other, nomination.estimate = place, entry.other, entry.score
            count += entry.other != NOBODY
    return count


@kernel
def _empty(entries: Array, score: float) -> None:
    for entry in entries:
        entry.score, entry.other, entry.exact = score, NOBODY, True
