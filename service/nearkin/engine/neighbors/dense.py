"""Finds the neighbours among dense vectors. Products of float32 matrices nominate them, a tile at a time."""

from collections.abc import Callable

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import DenseVectors, Estimates, multiply, tile_room
from nearkin.engine.lanes import LANES, load_lanes, reaching_either
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.neighbors.blocks import scan_blocks
from nearkin.engine.neighbors.heaps import ENTRY, NOMINATION, Heaps, admit, empty_heaps
from nearkin.engine.neighbors.tiles import BLOCK, nominate
from nearkin.engine.team import Piece, Team

_TILE_ROWS = 128


def best_dense_entries(
    vectors: DenseVectors, rows: Array, first_query: int, k: int, min_score: float, team: Team
) -> Piece:
    """Gives the best `row`s and their exact `score`s for `rows[first_query:]`."""
    queries, k = rows[first_query:], max(k, 1)
    order = np.argsort(vectors.groups[queries], kind="stable")
    rows = np.append(vectors.by_group(rows[:first_query]), queries[order])
    estimates = Estimates.of(vectors, rows)
    heaps = empty_heaps(rows, np.full(len(rows), vectors.values.shape[1]), first_query, k, min_score, signed=True)

    def scanner(start: int, stop: int) -> Callable[[int, int], None]:
        tile = tile_room(_TILE_ROWS, BLOCK)
        buffers = np.zeros(0), np.empty(2 * BLOCK + 1, NOMINATION), np.empty(1, ENTRY)

        def meet(partner_start: int, partner_stop: int) -> None:
            for first in range(partner_start, partner_stop, _TILE_ROWS):
                own = range(first, min(first + _TILE_ROWS, partner_stop))
                if columns := estimates.partners(own, range(max(start, first), stop)):
                    multiply(estimates.values[first : own.stop], estimates.values[columns.start : columns.stop], tile)
                    _scan(
                        tile, first, own.stop, columns.start, columns.stop, estimates.groups, heaps, vectors, *buffers
                    )

        return meet

    places = np.argsort(order)
    return {name: entries[places] for name, entries in scan_blocks(scanner, heaps, vectors, team).items()}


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
