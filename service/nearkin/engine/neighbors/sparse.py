"""Finds the neighbours among sparse vectors. The estimates of `tiles.py` nominate them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.neighbors.found import NOBODY
from nearkin.engine.neighbors.heaps import ENTRY, NOMINATION, Heaps, Places, admit
from nearkin.engine.neighbors.tiles import (
    STRIP,
    TILE_ROWS,
    Columns,
    SplitRows,
    columns_of,
    new_tile,
    scan_rare_terms,
    scan_strip,
)
from nearkin.engine.score import Vectors, estimate_errors, score_rows
from nearkin.engine.selection import DROPPED, numbering_of, submatrix
from nearkin.engine.team import Team

COMMON_SHARE = 1 / 18
"""From this share of the documents, a term is cheaper as a dense stretch than as postings."""
MOST_COMMON_TERMS = 1024
NOMINATIONS = 2 * TILE_ROWS * STRIP + 1


class Terms(NamedTuple):
    """Numbers the common terms and the rare ones apart. Those that add to no score are in neither."""

    common: Array  # int32 (terms)
    rare: Array  # int32 (terms)

    @classmethod
    def of(cls, frequencies: Array, rows: int, asked: Array) -> "Terms":
        """`frequencies` counts in all `rows`. A term adds to a score if two rows have it, and it is `asked` for."""
        shared = (frequencies > 1) & asked
        common = shared & (frequencies > COMMON_SHARE * rows)
        candidates = np.flatnonzero(common)
        common[candidates[np.argsort(-frequencies[candidates])[MOST_COMMON_TERMS:]]] = False
        return cls(numbering_of(common), numbering_of(shared & ~common))

    def compared(self) -> Array:
        return np.not_equal(np.maximum(self.common, self.rare), DROPPED)


class SparseScan:
    def __init__(self, vectors: Vectors, terms: Terms, rows: Array, team: Team) -> None:
        offsets, self._vectors = vectors.matrix.offsets, vectors
        self.places = Places(vectors, rows, estimate_errors(offsets[rows + 1] - offsets[rows]))
        self.order = np.arange(len(rows))
        common, rare = (submatrix(vectors.matrix, rows, numbering, team) for numbering in terms)
        self._split = SplitRows(common, rare, int(terms.common.max()) + 1, int(terms.rare.max()) + 1)

    def meeting(self, block: range, heaps: Heaps) -> Callable[[range], None]:
        split, vectors, columns = self._split, self._vectors, columns_of(self._split, block.start, block.stop)
        buffers = np.zeros(vectors.width), new_tile(columns), np.empty(NOMINATIONS, NOMINATION), np.empty(1, ENTRY)
        return lambda partner: _scan(split, partner.start, partner.stop, columns, heaps, vectors, *buffers)

    def score(self, rows: Array, others: Array, scores: Array) -> None:
        _score(self._vectors, rows, others, np.zeros(self._vectors.width), scores)


@kernel
def _score(vectors: Vectors, rows: Array, others: Array, scratch: Array, scores: Array) -> None:
    for line, row in enumerate(rows):
        count = 0
        for other in others[line]:
            count += other != NOBODY
        if count:
            score_rows(vectors, row, others[line][:count], scratch, scores[line])


@kernel
def _scan(
    rows: SplitRows,
    start: int,
    stop: int,
    columns: Columns,
    heaps: Heaps,
    vectors: Vectors,
    scratch: Array,
    tile: Array,
    nominations: Array,
    spare: Array,
) -> None:
    for first in range(start, stop, TILE_ROWS):
        last = min(first + TILE_ROWS, stop)
        scan_rare_terms(rows, first, last, columns, tile)
        for strip in range(0, columns.width, STRIP):
            found = scan_strip(rows, first, last, columns, strip, tile, heaps.floors, nominations)
            if found:
                admit(nominations[:found], heaps, vectors, scratch, spare)
