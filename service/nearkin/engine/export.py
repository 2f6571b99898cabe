"""Weights as users get them."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.score import row_of


def normalized(weights: Matrix) -> Matrix:
    """Each row sums to 1, or is all zeros."""
    rows = np.repeat(np.arange(weights.rows), np.diff(weights.offsets))
    sums = np.bincount(rows, weights.values)
    return weights._replace(values=weights.values / np.where(sums > 0, sums, 1)[rows])


def heaviest_first(weights: Matrix, term_ranks: Array, most: int) -> Matrix:
    """Each row's `most` heaviest terms, in that order. Equal weights go by `term_ranks`."""
    offsets = offsets_of(np.minimum(np.diff(weights.offsets), most))
    shown = Matrix(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1]))
    _choose(weights, term_ranks, shown)
    return shown


@inlined
def _goes_after(term: int, weight: float, other_term: int, other_weight: float, ranks: Array) -> bool:
    return weight < other_weight or (weight == other_weight and ranks[term] > ranks[other_term])


@inlined
def _sink(terms: Array, weights: Array, hole: int, size: int, term: int, weight: float, ranks: Array) -> None:
    """Puts an entry into a heap of `size` that has the last one at its root, from the `hole` down."""
    child = 2 * hole + 1
    while child < size:
        if child + 1 < size:
            child += _goes_after(terms[child + 1], weights[child + 1], terms[child], weights[child], ranks)
        if not _goes_after(terms[child], weights[child], term, weight, ranks):
            break
        terms[hole], weights[hole] = terms[child], weights[child]
        hole, child = child, 2 * child + 1
    terms[hole], weights[hole] = term, weight


@kernel
def _choose(weights: Matrix, ranks: Array, shown: Matrix) -> None:
    for row in range(len(shown.offsets) - 1):
        (terms, values), (best_terms, best) = row_of(weights, row), row_of(shown, row)
        size = len(best)
        for entry in range(size - 1, -1, -1):
            _sink(best_terms, best, entry, size, terms[entry], values[entry], ranks)
        for entry in range(size, len(terms)):
            if _goes_after(best_terms[0], best[0], terms[entry], values[entry], ranks):
                _sink(best_terms, best, 0, size, terms[entry], values[entry], ranks)
        for last in range(size - 1, 0, -1):
            term, weight = best_terms[last], best[last]
            best_terms[last], best[last] = best_terms[0], best[0]
            _sink(best_terms, best, 0, last, term, weight, ranks)
