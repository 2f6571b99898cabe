"""Builds a query from examples, and says which terms made a match."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import kernel
from nearkin.engine.lookup.index import Index
from nearkin.engine.lookup.ranking import Query
from nearkin.engine.lookup.segment import COSINE
from nearkin.engine.score import Vectors, clear, score, spread, unit_vectors
from nearkin.engine.team import ALONE
from nearkin.engine.weighting import inverse_frequencies, weigh

DISLIKE = 0.5
"""How much the disliked examples, together, weigh against the liked ones (Rocchio)."""


def blend(examples: Vectors, liked: int) -> Vectors:
    """One vector: the mean of the first `liked` examples, less a share of the mean of the others."""
    matrix = examples.matrix
    if matrix.rows == 1:
        return examples
    factors = np.where(np.arange(matrix.rows) < liked, 1 / liked, -DISLIKE / max(matrix.rows - liked, 1))
    terms, places = np.unique(matrix.terms, return_inverse=True)
    weights = np.bincount(places, matrix.values * factors.repeat(np.diff(matrix.offsets))).astype(np.float64)
    return unit_vectors(Matrix(np.array([0, len(terms)]), terms, weights), examples.width, ALONE)


def query_at(index: Index, vectors: Vectors, row: int = 0) -> Query:
    own = slice(*vectors.matrix.offsets[row : row + 2].tolist())
    return index.query(vectors.matrix.terms[own], vectors.matrix.values[own], int(vectors.squares[row]))


def shares(index: Index, query: Query, way: int, row: int) -> dict[str, float]:
    """What each term adds to the row's score, largest first."""
    counts = index.counts_of([row])
    if way == COSINE:
        weights = index.vectors(counts).matrix.values
    else:
        ranking = index.rankings[way]
        idf = inverse_frequencies(ranking.frequencies[counts.terms], ranking.scheme)
        weights = weigh(counts._replace(terms=np.arange(len(idf), dtype=np.int32)), idf, ranking.scheme, ALONE).values
    terms, theirs, ours = np.intersect1d(counts.terms, query.terms, return_indices=True)
    parts = zip(index.spell(terms).to_pylist(), (weights[theirs] * query.weights[ours]).round(12).tolist(), strict=True)
    return {term: share for term, share in sorted(parts, key=lambda part: (-part[1], part[0])) if share}


class Comparer:
    """Exact scores among a few rows."""

    def __init__(self, vectors: Vectors) -> None:
        terms, places = np.unique(vectors.matrix.terms, return_inverse=True)
        self._vectors = Vectors(vectors.matrix._replace(terms=places.astype(np.int32)), vectors.squares, len(terms))
        self._scratch = np.zeros(len(terms))

    def scores_with(self, row: int, stop: int | None = None) -> Array:
        """Scores all the rows, or those before `stop`."""
        scores = np.empty(self._vectors.matrix.rows if stop is None else stop)
        _scores_with(self._vectors, row, self._scratch, scores)
        return scores


@kernel
def _scores_with(vectors: Vectors, row: int, scratch: Array, scores: Array) -> None:
    spread(vectors.matrix, row, scratch)
    for other in range(len(scores)):
        scores[other] = score(vectors, row, scratch, other)
    clear(vectors.matrix, row, scratch)
