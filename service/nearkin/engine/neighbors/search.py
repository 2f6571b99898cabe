"""Scans the lower triangle of all pairs, block by block, on all threads."""

import threading
from itertools import count

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.neighbors.heaps import ENTRY, NOBODY, NOMINATION, Heaps, admit, empty_heaps, settle_all
from nearkin.engine.neighbors.tiles import (
    BLOCK,
    STRIP,
    TILE_ROWS,
    Columns,
    SplitRows,
    columns_of,
    new_tile,
    scan_rare_terms,
    scan_strip,
)
from nearkin.engine.score import Vectors
from nearkin.engine.selection import document_frequencies, numbering_of, submatrix
from nearkin.engine.team import Team
from nearkin.engine.twins import first_twins

COMMON_SHARE = 1 / 32
"""From this share of the documents, a term is cheaper as a dense stretch than as postings."""
MOST_COMMON_TERMS = 1024


def nearest_neighbors(vectors: Vectors, k: int, min_score: float, team: Team) -> Matrix:
    """For each row, its neighbours (as `terms`) and their scores, best first and then in input order."""
    documents = vectors.matrix.rows
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    stand_ins = _stand_ins(first_twins(vectors, frequencies > 1, team), k)
    rows = np.flatnonzero(stand_ins == np.arange(documents))

    floors = np.full(len(rows) + STRIP, np.inf, np.float32)
    heaps = empty_heaps(vectors, rows, max(1, min(k, documents - 1)), min_score, floors)
    _scan_triangle(_split_rows(vectors, rows, frequencies, team), heaps, vectors, team)
    team.share(
        lambda start, stop: settle_all(heaps, start, stop, vectors, np.zeros(vectors.width)),
        np.arange(len(rows) + 1) * heaps.entries.shape[1],
    )

    order = np.lexsort((heaps.entries["row"], -heaps.entries["score"]))
    places = np.searchsorted(rows, stand_ins)
    others, scores = (np.take_along_axis(heaps.entries[name], order, 1)[places] for name in ("row", "score"))
    found = others != NOBODY
    return Matrix(offsets_of(found.sum(axis=1)), others[found], scores[found])


def _stand_ins(twins: Array, k: int) -> Array:
    """Copies and templated rows tie with each other everywhere, and ties are slow to settle.

    But only the first k + 1 of a set of twins can be anyone's neighbours, and all later ones have the
    neighbours of the last of those. So that one stands in for them.
    """
    order = np.argsort(twins, kind="stable")
    set_starts = offsets_of(np.bincount(twins))[twins[order]]
    stand_ins = np.empty_like(twins)
    stand_ins[order] = order[np.minimum(np.arange(len(twins)), set_starts + k)]
    return stand_ins


def _split_rows(vectors: Vectors, rows: Array, frequencies: Array, team: Team) -> SplitRows:
    """A term that only one row has adds to no score, and is left out."""
    common = frequencies > max(1, COMMON_SHARE * vectors.matrix.rows)
    candidates = np.flatnonzero(common)
    common[candidates[np.argsort(-frequencies[candidates])[MOST_COMMON_TERMS:]]] = False
    rare = (frequencies > 1) & ~common
    parts = (submatrix(vectors.matrix, rows, numbering_of(kept), team) for kept in (common, rare))
    return SplitRows(next(parts), next(parts), int(common.sum()), int(rare.sum()))


def _scan_triangle(rows: SplitRows, heaps: Heaps, vectors: Vectors, team: Team) -> None:
    places = len(heaps.rows)
    blocks = [(start, min(start + BLOCK, places)) for start in range(0, places, BLOCK)]
    locks = [threading.Lock() for _ in blocks]
    pairs_done, pairs = count(1), len(blocks) * (len(blocks) + 1) // 2

    def scan_from(block: int) -> None:
        """A score feeds the heaps of both its blocks, so it takes both locks, always the later block's first."""
        columns = columns_of(rows, *blocks[block])
        buffers = new_tile(columns), np.empty(2 * TILE_ROWS * STRIP + 1, NOMINATION), np.empty(1, ENTRY)
        scratch = np.zeros(vectors.width)
        with locks[block]:
            _scan(rows, *blocks[block], columns, heaps, vectors, scratch, *buffers)
            team.report(next(pairs_done) / pairs)
            for earlier in range(block):
                with locks[earlier]:
                    _scan(rows, *blocks[earlier], columns, heaps, vectors, scratch, *buffers)
                team.report(next(pairs_done) / pairs)

    team.map(scan_from, range(len(blocks)))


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
