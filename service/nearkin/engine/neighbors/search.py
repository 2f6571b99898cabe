"""Scans the lower triangle of all pairs, block by block, on all threads."""

import threading
from itertools import count, pairwise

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


def nearest_neighbors(vectors: Vectors, k: int, min_score: float, team: Team, first_query: int = 0) -> Matrix:
    """For each row, its neighbours (as `terms`) and their scores, best first and then in input order.

    With a `first_query`, only the rows from there on get neighbours, and only the earlier rows can be one.
    """
    if first_query:
        return neighbors_of(vectors, np.arange(first_query, vectors.matrix.rows), first_query, k, min_score, team)
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    stand_ins = _stand_ins(first_twins(vectors, frequencies > 1, team), k)
    rows = np.flatnonzero(stand_ins == np.arange(len(stand_ins)))
    entries = _best_entries(vectors, frequencies, rows, 0, min(k, len(rows) - 1), min_score, team)
    return _as_matrix(entries, np.searchsorted(rows, stand_ins))


def neighbors_of(vectors: Vectors, queries: Array, candidates: int, k: int, min_score: float, team: Team) -> Matrix:
    """The same for some rows, among the first `candidates` rows."""
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    asked = document_frequencies(
        submatrix(vectors.matrix, queries, np.arange(vectors.width, dtype=np.int32), team), vectors.width, team
    )
    frequencies[asked == 0] = 0  # a term that no query has adds to no score
    stand_ins = _stand_ins(first_twins(vectors, frequencies > 1, team)[:candidates], k)
    rows = np.flatnonzero(stand_ins == np.arange(candidates))
    entries = _best_entries(
        vectors, frequencies, np.concatenate([rows, queries]), len(rows), min(k, len(rows)), min_score, team
    )
    return _as_matrix(entries, np.arange(len(queries)))


def best_scores(vectors: Vectors, queries: Array, candidates: int, team: Team) -> Array:
    """Each query's best score with another row: one of the first `candidates` or, if that is 0, any."""
    found = neighbors_of(vectors, queries, candidates or vectors.matrix.rows, 1, 0.0, team)
    best = np.zeros(len(queries))
    best[np.diff(found.offsets) > 0] = found.values
    return best


def _best_entries(
    vectors: Vectors, frequencies: Array, rows: Array, first_query: int, k: int, min_score: float, team: Team
) -> Array:
    """The heaps of `rows[first_query:]`, with exact scores."""
    floors = np.full(len(rows) + STRIP, np.inf, np.float32)
    heaps = empty_heaps(vectors, rows, first_query, max(k, 1), min_score, floors)
    _scan_blocks(_split_rows(vectors, rows, frequencies, team), heaps, vectors, team)
    team.share(
        lambda start, stop: settle_all(heaps, start, stop, vectors, np.zeros(vectors.width)),
        np.arange(len(heaps.entries) + 1) * heaps.entries.shape[1],
    )
    return heaps.entries


def _as_matrix(entries: Array, places: Array) -> Matrix:
    order = np.lexsort((entries["row"], -entries["score"]))
    others, scores = (np.take_along_axis(entries[name], order, 1)[places] for name in ("row", "score"))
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


def _scan_blocks(rows: SplitRows, heaps: Heaps, vectors: Vectors, team: Team) -> None:
    """Each block of queries meets itself and the blocks before it, or else the blocks before `first_query`."""
    first_query = heaps.first_query
    edges = [*range(0, first_query, BLOCK), *range(first_query, len(heaps.rows), BLOCK), len(heaps.rows)]
    blocks, first_block = list(pairwise(edges)), edges.index(first_query)
    partners = {block: range(first_block) or [block, *range(block)] for block in range(first_block, len(blocks))}
    locks = [threading.RLock() for _ in blocks]
    pairs_done, pairs = count(1), sum(map(len, partners.values()))

    def scan_from(block: int) -> None:
        """A score feeds the heaps of both its blocks, so it takes both locks, always the later block's first."""
        columns = columns_of(rows, *blocks[block])
        buffers = new_tile(columns), np.empty(2 * TILE_ROWS * STRIP + 1, NOMINATION), np.empty(1, ENTRY)
        scratch = np.zeros(vectors.width)
        with locks[block]:
            for partner in partners[block]:
                with locks[partner]:
                    _scan(rows, *blocks[partner], columns, heaps, vectors, scratch, *buffers)
                team.report(next(pairs_done) / pairs)

    team.map(scan_from, list(partners))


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
