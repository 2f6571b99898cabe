"""Finds each query's nearest neighbours exactly, by comparing it with the whole corpus."""

from collections.abc import Callable

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import DenseVectors
from nearkin.engine.join import Join
from nearkin.engine.neighbors.blocks import representatives, scan_blocks
from nearkin.engine.neighbors.dense import dense_neighbors
from nearkin.engine.neighbors.heaps import (
    ENTRY,
    NOBODY,
    NOMINATION,
    Heaps,
    admit,
    empty_heaps,
)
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
    vectors, queries = join.vectors, None if join.is_self_join else np.arange(join.queries.start, join.queries.stop)
    if isinstance(vectors, DenseVectors):
        return as_matrix(dense_neighbors(vectors, queries, len(join.corpus), k, min_score, team), slice(None))
    if queries is not None:
        return neighbors_of(vectors, queries, len(join.corpus), k, min_score, team)
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    chosen = representatives(first_twins(vectors, frequencies > 1, team), k)
    rows = np.flatnonzero(chosen == np.arange(len(chosen)))
    entries = best_entries(vectors, frequencies, rows, 0, min(k, len(rows) - 1), min_score, team)
    return as_matrix(entries, np.searchsorted(rows, chosen))


def neighbors_of(vectors: Vectors, queries: Array, candidates: int, k: int, min_score: float, team: Team) -> Matrix:
    """The same for some rows, among the first `candidates` rows."""
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    asked = document_frequencies(
        submatrix(vectors.matrix, queries, np.arange(vectors.width, dtype=np.int32), team), vectors.width, team
    )
    frequencies[asked == 0] = 0  # a term that no query has adds to no score
    chosen = representatives(first_twins(vectors, frequencies > 1, team)[:candidates], k)
    rows = np.flatnonzero(chosen == np.arange(candidates))
    entries = best_entries(
        vectors, frequencies, np.concatenate([rows, queries]), len(rows), min(k, len(rows)), min_score, team
    )
    return as_matrix(entries, slice(None))


def best_entries(
    vectors: Vectors, frequencies: Array, rows: Array, first_query: int, k: int, min_score: float, team: Team
) -> Piece:
    """For `rows[first_query:]`, the best `row`s and their exact `score`s, in order."""
    split, k = _split_rows(vectors, rows, frequencies, team), max(k, 1)
    heaps = empty_heaps(rows, np.diff(vectors.matrix.offsets)[rows], first_query, k, min_score, signed=False)

    def scanner(start: int, stop: int) -> Callable[[int, int], None]:
        columns = columns_of(split, start, stop)
        buffers = np.zeros(vectors.width), new_tile(columns), np.empty(NOMINATIONS, NOMINATION), np.empty(1, ENTRY)
        return lambda first, last: _scan(split, first, last, columns, heaps, vectors, *buffers)

    return scan_blocks(scanner, heaps, vectors, team)


def as_matrix(entries: Piece, places: Array | slice) -> Matrix:
    others, scores = entries["row"][places], entries["score"][places]
    found = others != NOBODY
    return Matrix(offsets_of(found.sum(axis=1)), others[found], scores[found])


def _split_rows(vectors: Vectors, rows: Array, frequencies: Array, team: Team) -> SplitRows:
    """A term that only one row has adds to no score, and is left out."""
    common = frequencies > max(1, COMMON_SHARE * vectors.matrix.rows)
    candidates = np.flatnonzero(common)
    common[candidates[np.argsort(-frequencies[candidates])[MOST_COMMON_TERMS:]]] = False
    rare = (frequencies > 1) & ~common
    parts = (submatrix(vectors.matrix, rows, numbering_of(kept), team) for kept in (common, rare))
    return SplitRows(next(parts), next(parts), int(common.sum()), int(rare.sum()))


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
