"""Scans the lower triangle of all pairs, block by block, on all threads."""

import threading
from contextlib import nullcontext
from itertools import pairwise

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import as_sparse
from nearkin.engine.join import Join, blocked
from nearkin.engine.neighbors.heaps import (
    ENTRY,
    NOBODY,
    NOMINATION,
    Heaps,
    admit,
    best_in_order,
    empty_heaps,
    settle_all,
)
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
from nearkin.engine.team import Piece, Team
from nearkin.engine.twins import first_twins

COMMON_SHARE = 1 / 18
"""From this share of the documents, a term is cheaper as a dense stretch than as postings."""
MOST_COMMON_TERMS = 1024
NOMINATIONS = 2 * TILE_ROWS * STRIP + 1


def nearest_neighbors(join: Join, k: int, min_score: float, team: Team) -> Matrix:
    """Gives each query's neighbours (as `terms`) and their scores, best first and then in input order."""
    vectors = _sparse(join)
    if not join.is_self_join:
        return neighbors_of(
            vectors, np.arange(join.queries.start, join.queries.stop), len(join.corpus), k, min_score, team
        )
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    stand_ins = _stand_ins(first_twins(vectors, frequencies > 1, team), k)
    rows = np.flatnonzero(stand_ins == np.arange(len(stand_ins)))
    entries = best_entries(vectors, frequencies, rows, 0, min(k, len(rows) - 1), min_score, team)
    return as_matrix(entries, np.searchsorted(rows, stand_ins))


def neighbors_of(vectors: Vectors, queries: Array, candidates: int, k: int, min_score: float, team: Team) -> Matrix:
    """The same for some rows, among the first `candidates` rows."""
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    asked = document_frequencies(
        submatrix(vectors.matrix, queries, np.arange(vectors.width, dtype=np.int32), team), vectors.width, team
    )
    frequencies[asked == 0] = 0  # a term that no query has adds to no score
    stand_ins = _stand_ins(first_twins(vectors, frequencies > 1, team)[:candidates], k)
    rows = np.flatnonzero(stand_ins == np.arange(candidates))
    entries = best_entries(
        vectors, frequencies, np.concatenate([rows, queries]), len(rows), min(k, len(rows)), min_score, team
    )
    return as_matrix(entries, slice(None))


def _sparse(join: Join) -> Vectors:
    if isinstance(join.vectors, Vectors):
        return join.vectors
    return blocked(as_sparse(join.vectors), join.vectors.groups)


def best_scores(join: Join, queries: Array, team: Team) -> Array:
    """Gives the best score that each of these queries has with another row of the corpus."""
    found = neighbors_of(_sparse(join), join.queries.start + queries, len(join.corpus), 1, 0.0, team)
    best = np.zeros(len(queries))
    best[np.diff(found.offsets) > 0] = found.values
    return best


def best_entries(
    vectors: Vectors, frequencies: Array, rows: Array, first_query: int, k: int, min_score: float, team: Team
) -> Piece:
    """For `rows[first_query:]`, the best `row`s and their exact `score`s, in order."""
    split, k = _split_rows(vectors, rows, frequencies, team), max(k, 1)
    signed = any(part.values.min(initial=0) < 0 for part in (split.common, split.rare))
    heaps = empty_heaps(vectors, rows, first_query, k, min_score, signed)
    scan = _Scan(split, heaps, vectors, team)

    def settled() -> Piece:
        team.share(
            lambda start, stop: settle_all(heaps, start, stop, vectors, np.zeros(vectors.width)),
            np.arange(len(heaps.entries) + 1) * k,
        )
        return {name: heaps.entries[name] for name in ("row", "score")}

    pieces = team.divide(scan, scan.parts, settled)
    others, scores = (np.hstack([piece[name] for piece in pieces]) for name in ("row", "score"))
    return best_in_order(others, scores, k)


def as_matrix(entries: Piece, places: Array | slice) -> Matrix:
    others, scores = entries["row"][places], entries["score"][places]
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


class _Scan:
    """A part is one block of queries. It meets itself and the blocks before it, or else those of the candidates."""

    def __init__(self, rows: SplitRows, heaps: Heaps, vectors: Vectors, team: Team) -> None:
        self._rows, self._heaps, self._vectors, self._team = rows, heaps, vectors, team
        first_query, places = heaps.first_query, len(heaps.rows)
        edges = [*range(0, first_query, BLOCK), *range(first_query, places, BLOCK), places]
        self._blocks, self._first_block = list(pairwise(edges)), edges.index(first_query)
        self._locks = [threading.RLock() for _ in self._blocks]
        self.parts = len(self._blocks) - self._first_block

    def __call__(self, part: int) -> None:
        block = self._first_block + part
        partners = range(self._first_block) or [block, *range(block)]
        columns = columns_of(self._rows, *self._blocks[block])
        buffers = (
            np.zeros(self._vectors.width),
            new_tile(columns),
            np.empty(NOMINATIONS, NOMINATION),
            np.empty(1, ENTRY),
        )
        # A score feeds the heaps of both its blocks. Taking the later block's lock first rules out a deadlock.
        with self._locks[block]:
            for done, partner in enumerate(partners):
                self._team.report(((part + done / len(partners)) / self.parts) ** (1 if self._first_block else 2))
                with self._locks[partner] if not self._first_block else nullcontext():
                    _scan(self._rows, *self._blocks[partner], columns, self._heaps, self._vectors, *buffers)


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
