"""Each row's best neighbours so far, in a heap with the worst at its root.

An entry holds a float32 estimate until a comparison is too close for estimates. Then it gets its exact score.
So the order is always the exact one, and few exact scores are computed.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.dense import AnyVectors, pair_score
from nearkin.engine.neighbors.tiles import STRIP
from nearkin.engine.score import STEP, estimate_errors
from nearkin.engine.team import Piece

NOBODY = -1
ENTRY = np.dtype([("score", np.float64), ("row", np.int32), ("exact", np.int32)])
NOMINATION = np.dtype([("place", np.int32), ("other", np.int32), ("estimate", np.float32)])


class Heaps(NamedTuple):
    """Indexed by a row's place in the scan."""

    entries: Array  # ENTRY (places from `first_query`, k)
    rows: Array  # int64 (places)
    errors: Array  # float32 (places): how far an estimate may be off, as a share of the score
    floors: Array  # float32 (places, padded): an estimate below this cannot enter the heap
    first_query: int  # earlier places have no heap
    signed: bool  # with negative weights, an error does not shrink with the score


def empty_heaps(rows: Array, sizes: Array, first_query: int, k: int, min_score: float, signed: bool) -> Heaps:
    """An empty place counts as an entry just below `min_score`. `sizes` has each row's number of entries."""
    errors, floors = estimate_errors(sizes), np.full(len(rows) + STRIP, np.inf, np.float32)
    entries = np.empty((len(rows) - first_query, k), ENTRY)
    entries["score"], entries["row"], entries["exact"] = max(min_score, STEP) - STEP / 4, NOBODY, True
    floors[: len(rows)] = min_score - errors if signed else np.maximum(min_score * (1 - errors) - STEP, STEP / 4)
    floors[:first_query] = np.inf
    return Heaps(entries, rows, errors, floors, first_query, signed)


def best_in_order(others: Array, scores: Array, k: int) -> Piece:
    """The first `k` of each line, by falling score and then in input order."""
    scores[others == NOBODY] = 0
    order = np.lexsort((others, -scores))[:, :k]
    return {"row": np.take_along_axis(others, order, 1), "score": np.take_along_axis(scores, order, 1)}


@inlined
def _doubt(heaps: Heaps, place: int, estimate: float) -> float:
    return float(heaps.errors[place] * (1.0 if heaps.signed else estimate) + STEP)


@routine
def _settle(entry: Any, vectors: AnyVectors, row: int, scratch: Array) -> None:
    if not entry.exact:
        entry.score, entry.exact = pair_score(vectors, row, entry.row, scratch), True


@inlined
def _is_worse(left: Any, right: Any, doubt: float, vectors: AnyVectors, row: int, scratch: Array) -> bool:
    if abs(left.score - right.score) > 2 * doubt:
        return bool(left.score < right.score)
    _settle(left, vectors, row, scratch)
    _settle(right, vectors, row, scratch)
    return bool(left.score < right.score or (left.score == right.score and left.row > right.row))


@routine
def admit(nominations: Array, heaps: Heaps, vectors: AnyVectors, scratch: Array, spare: Array) -> None:
    k, newcomer = heaps.entries.shape[1], spare[0]
    for nomination in nominations:
        place = nomination.place
        heap, row = heaps.entries[place - heaps.first_query], heaps.rows[place]
        if nomination.estimate < heaps.floors[place] or heaps.rows[nomination.other] == row:
            continue
        newcomer.score, newcomer.row, newcomer.exact = (
            nomination.estimate,
            heaps.rows[nomination.other],
            False,
        )
        if not _is_worse(heap[0], newcomer, _doubt(heaps, place, newcomer.score), vectors, row, scratch):
            continue

        hole, child = 0, 1
        while child < k:
            if child + 1 < k:
                doubt = _doubt(heaps, place, max(heap[child].score, heap[child + 1].score))
                child += heap[child].row != NOBODY and _is_worse(
                    heap[child + 1], heap[child], doubt, vectors, row, scratch
                )
            if not _is_worse(heap[child], newcomer, _doubt(heaps, place, newcomer.score), vectors, row, scratch):
                break
            heap[hole] = heap[child]
            hole, child = child, 2 * child + 1
        heap[hole] = newcomer
        heaps.floors[place] = max(heaps.floors[place], heap[0].score - 2 * _doubt(heaps, place, heap[0].score))


@kernel
def settle_all(heaps: Heaps, start: int, stop: int, vectors: AnyVectors, scratch: Array) -> None:
    for query in range(start, stop):
        for entry in heaps.entries[query]:
            _settle(entry, vectors, heaps.rows[heaps.first_query + query], scratch)
