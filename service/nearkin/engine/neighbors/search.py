"""Finds each query's nearest neighbours exactly, by comparing it with the whole corpus."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.identical import first_identical_in
from nearkin.engine.join import Join
from nearkin.engine.neighbors.blocks import representatives, scan_blocks
from nearkin.engine.neighbors.dense import best_dense_entries
from nearkin.engine.neighbors.heaps import (
    ENTRY,
    NOBODY,
    NOMINATION,
    Heaps,
    admit,
    empty_heaps,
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
from nearkin.engine.stages import Stages
from nearkin.engine.team import Piece, Team

COMMON_SHARE = 1 / 18
"""From this share of the documents, a term is cheaper as a dense stretch than as postings."""
MOST_COMMON_TERMS = 1024
NOMINATIONS = 2 * TILE_ROWS * STRIP + 1
_SLICE_ROWS = 1 << 17

_Search = Callable[[Array, int, int, float, Team], Piece]
"""`best_entries`, with its first arguments given."""


def nearest_neighbors(join: Join, k: int, min_score: float, team: Team) -> Matrix:
    """Gives each query's neighbours (as `terms`) and their scores, best first and then in input order."""
    if not join.is_self_join:
        return neighbors_of(join, np.arange(len(join.queries)), k, min_score, team)
    twins, search = _prepared(join.vectors.whole.get(), None, team)
    chosen = representatives(twins, k)
    rows = np.flatnonzero(chosen == np.arange(len(chosen)))
    return as_matrix(search(rows, 0, min(k, len(rows) - 1), min_score, team), np.searchsorted(rows, chosen))


def neighbors_of(join: Join, queries: Array, k: int, min_score: float, team: Team) -> Matrix:
    """Gives the same for some of the queries."""
    queries = join.queries.start + queries
    rows, search = _candidates(join, queries, k, team)
    return as_matrix(search(np.append(rows, queries), len(rows), min(k, len(rows)), min_score, team), slice(None))


def best_scores(join: Join, queries: Array, stages: Stages) -> Array:
    """Gives the best score of each of a few queries. They are too few to share, so the threads share the corpus."""
    queries, team = join.queries.start + queries, stages.team
    rows, search = _candidates(join, queries, 1, team)
    slices = np.array_split(rows, min(-(-len(rows) // BLOCK), team.threads * (1 + len(rows) // _SLICE_ROWS)))

    def best_in(place: int) -> Array:
        alone = Team(report=team.during(place / len(slices), (place + 1) / len(slices)).report)
        return search(np.append(slices[place], queries), len(slices[place]), 1, 0.0, alone)["score"][:, 0]

    best: Array = np.max(team.map(best_in, range(len(slices))), axis=0)
    return best


def _candidates(join: Join, queries: Array, k: int, team: Team) -> tuple[Array, _Search]:
    """Gives the rows of the corpus that can be among these rows' neighbours, and the search for them."""
    twins, search = _prepared(join.vectors.whole.get(), queries, team)
    return np.flatnonzero(representatives(twins[: len(join.corpus)], k) == np.arange(len(join.corpus))), search


def _prepared(vectors: AnyVectors, queries: Array | None, team: Team) -> tuple[Array, _Search]:
    """Gives, for each row, the first that scores as it does with every query, and the search that suits them."""
    if isinstance(vectors, DenseVectors):
        return first_identical_in(vectors, team), partial(best_dense_entries, vectors)
    frequencies = document_frequencies(vectors.matrix, vectors.width, team)
    if queries is not None:
        asked = submatrix(vectors.matrix, queries, np.arange(vectors.width, dtype=np.int32), team)
        frequencies[document_frequencies(asked, vectors.width, team) == 0] = 0  # no query has it, so it adds nothing
    return first_identical_in(vectors, team, frequencies > 1), partial(best_entries, vectors, frequencies)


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
