"""Estimates every score between some rows and a block of columns, in float32, and nominates the high ones.

A common term is a dense stretch of weights, added with vector instructions. A rare one is a list of postings.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.lanes import (
    LANES,
    aligned_zeros,
    load_lanes,
    reaching_either,
    same_lanes,
    store,
)
from nearkin.engine.machine import prefetch, trailing_zeros
from nearkin.engine.score import row_of

STRIP = 2 * LANES
"""Columns whose sums fit in the registers."""
BLOCK = 2048
"""Columns whose sums, for one row, fit in the first-level cache."""
TILE_ROWS = 64
"""Rows whose sums, for one block, are about as large as the second-level cache."""
_OFFSETS_AHEAD, _POSTINGS_AHEAD = 16, 6

_POSTING = np.dtype([("column", np.uint32), ("weight", np.float32)])


class SplitRows(NamedTuple):
    common: Matrix
    rare: Matrix
    common_terms: int
    rare_terms: int


class Columns(NamedTuple):
    start: int
    stop: int
    width: int  # a multiple of STRIP
    panel: Array  # float32 (strips, common terms, STRIP), flat
    posting_offsets: Array  # uint32 (rare terms + 2)
    postings: Array  # _POSTING


def columns_of(rows: SplitRows, start: int, stop: int) -> Columns:
    width = -(-(stop - start) // STRIP) * STRIP
    columns = Columns(
        start,
        stop,
        width,
        aligned_zeros(width * rows.common_terms),
        np.zeros(rows.rare_terms + 2, np.uint32),
        np.empty(rows.rare.offsets[stop] - rows.rare.offsets[start], _POSTING),
    )
    _transpose(rows, columns)
    return columns


def new_tile(columns: Columns) -> Array:
    # The padding keeps the tile's rows from falling into the same cache sets.
    return aligned_zeros(TILE_ROWS * (columns.width + 16))


@kernel
def _transpose(rows: SplitRows, columns: Columns) -> None:
    offsets = columns.posting_offsets
    for term in rows.rare.terms[rows.rare.offsets[columns.start] : rows.rare.offsets[columns.stop]]:
        offsets[term + 2] += 1
    for term in range(2, len(offsets)):
        offsets[term] += offsets[term - 1]
    for column in range(columns.stop - columns.start):
        terms, weights = row_of(rows.rare, columns.start + column)
        for entry, term in enumerate(terms):
            posting = columns.postings[offsets[term + 1]]
            posting.column, posting.weight = column, weights[entry]
            offsets[term + 1] += 1
        terms, weights = row_of(rows.common, columns.start + column)
        for entry, term in enumerate(terms):
            columns.panel[(column // STRIP * rows.common_terms + term) * STRIP + column % STRIP] = weights[entry]


@inlined
def _add_rare_terms(rare: Matrix, row: int, columns: Columns, sums: Array) -> None:
    offsets, last = columns.posting_offsets, np.uintp(len(rare.terms) - 1)
    for entry in range(np.uintp(rare.offsets[row]), np.uintp(rare.offsets[row + 1])):
        prefetch(offsets, rare.terms[min(entry + np.uintp(_OFFSETS_AHEAD), last)])
        prefetch(columns.postings, offsets[np.uint32(rare.terms[min(entry + np.uintp(_POSTINGS_AHEAD), last)])])
        term, weight = np.uintp(rare.terms[entry]), rare.values[entry]
        for at in range(np.uintp(offsets[term]), np.uintp(offsets[term + np.uintp(1)])):
            posting = columns.postings[at]
            sums[posting.column] += weight * posting.weight


@inlined
def nominate(place: int, other: int, estimate: float, floors: Array, nominations: Array, count: int) -> int:
    nomination = nominations[np.uintp(count)]
    nomination.place, nomination.other, nomination.estimate = place, other, estimate
    return count + int(estimate >= floors[np.uintp(place)])


@inlined
def scan_rare_terms(rows: SplitRows, start: int, stop: int, columns: Columns, tile: Array) -> None:
    for row in range(start, stop):
        _add_rare_terms(rows.rare, row, columns, tile[(row - start) * (columns.width + 16) :])


@inlined
def scan_strip(
    rows: SplitRows,
    start: int,
    stop: int,
    columns: Columns,
    strip: int,
    tile: Array,
    floors: Array,
    nominations: Array,
) -> int:
    """Adds the common terms to one strip of the tile, and leaves it zero. Gives the number of nominations."""
    first, panel = columns.start + strip, columns.panel[strip * rows.common_terms :]
    offsets, terms, weights = rows.common
    count, zeros = 0, same_lanes(0.0)
    for row in range(start, stop):
        at = (row - start) * (columns.width + 16) + strip
        left, right = load_lanes(tile, at), load_lanes(tile, at + LANES)
        for entry in range(np.uintp(offsets[np.uintp(row)]), np.uintp(offsets[np.uintp(row + 1)])):
            left += weights[entry] * load_lanes(panel, terms[entry] * STRIP)
            right += weights[entry] * load_lanes(panel, terms[entry] * STRIP + LANES)

        high = reaching_either(left, floors[np.uintp(row)], load_lanes(floors, first))
        high |= reaching_either(right, floors[np.uintp(row)], load_lanes(floors, first + LANES)) << np.uint64(LANES)
        if high and row < first + STRIP:
            store(tile, at, left)
            store(tile, at + LANES, right)
            while high:
                lane = trailing_zeros(high)
                high &= high - np.uint64(1)
                # Within one block a pair comes up twice. Each pair counts once, for both of its rows.
                if row < first + lane < columns.stop:
                    count = nominate(row, first + lane, tile[at + lane], floors, nominations, count)
                    count = nominate(first + lane, row, tile[at + lane], floors, nominations, count)
        store(tile, at, zeros)
        store(tile, at + LANES, zeros)
    return count
