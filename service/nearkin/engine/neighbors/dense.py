"""Finds the neighbours among dense vectors. Products of float32 matrices nominate them, a tile at a time."""

from collections.abc import Callable

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import DenseVectors, Estimates, dense_score, multiply, tile_room
from nearkin.engine.lanes import LANES, load_lanes, reaching_either
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.neighbors.found import NOBODY
from nearkin.engine.neighbors.heaps import ENTRY, NOMINATION, Heaps, Places, admit
from nearkin.engine.neighbors.tiles import nominate
from nearkin.engine.score import estimate_errors

_TILE_ROWS = 128


class DenseScan:
    def __init__(self, vectors: DenseVectors, rows: Array, first_query: int) -> None:
        self.order = np.lexsort((vectors.groups[rows], np.arange(len(rows)) >= first_query))
        errors = estimate_errors(np.full(len(rows), vectors.values.shape[1]))
        self.places = Places(vectors, rows[self.order], errors)
        self._vectors, self._estimates = vectors, Estimates.of(vectors, self.places.rows)

    def meeting(self, block: range, heaps: Heaps) -> Callable[[range], None]:
        estimates, tile = self._estimates, tile_room(_TILE_ROWS, len(block))
        buffers = np.zeros(0), np.empty(2 * len(block) + 1, NOMINATION), np.empty(1, ENTRY)

        def meet(partner: range) -> None:
            for first in partner[::_TILE_ROWS]:
                own = range(first, min(first + _TILE_ROWS, partner.stop))
                if columns := estimates.partners(own, range(max(block.start, first), block.stop)):
                    multiply(estimates.values[first : own.stop], estimates.values[columns.start : columns.stop], tile)
                    edges = first, own.stop, columns.start, columns.stop
                    _scan(tile, *edges, estimates.groups, heaps, self._vectors, *buffers)

        return meet

    def score(self, rows: Array, others: Array, scores: Array) -> None:
        _score(self._vectors, rows, others, scores)


@kernel
def _score(vectors: DenseVectors, rows: Array, others: Array, scores: Array) -> None:
    for line, row in enumerate(rows):
        for rank, other in enumerate(others[line]):
            if other != NOBODY:
                scores[line, rank] = dense_score(vectors, row, other)


@kernel
def _scan(
    tile: Array,
    start: int,
    stop: int,
    first_column: int,
    last_column: int,
    groups: Array,
    heaps: Heaps,
    vectors: DenseVectors,
    scratch: Array,
    nominations: Array,
    spare: Array,
) -> None:
    width, floors = last_column - first_column, heaps.floors
    for place in range(start, stop):
        line, count = tile[(place - start) * width :], 0
        # Within one block a pair comes up twice. Each pair counts once, for both of its rows.
        for first in range(max(place + 1 - first_column, 0), width, LANES):
            high = reaching_either(load_lanes(line, first), floors[place], load_lanes(floors, first_column + first))
            while high:
                column = first + trailing_zeros(high)
                high &= high - np.uint64(1)
                if column < width and groups[first_column + column] == groups[place]:
                    count = nominate(place, first_column + column, line[column], floors, nominations, count)
                    count = nominate(first_column + column, place, line[column], floors, nominations, count)
        admit(nominations[:count], heaps, vectors, scratch, spare)
