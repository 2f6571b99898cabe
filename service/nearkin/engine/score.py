"""The one definition of a score. Faster kernels only nominate pairs; this decides, and breaks ties.

Products are added as 62-bit fixed-point integers. Integer sums do not depend on their order, so a score is
the same however the terms are numbered, and whichever thread, worker or index computes it.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.machine import prefetch
from nearkin.engine.team import Team

ONE = float(1 << 62)
STEP = 1e-12
"""Scores are rounded to multiples of this, so that a true 0.9 is not taken for 0.8999999999999999."""
_AHEAD = 6


class Vectors(NamedTuple):
    """Rows of length 1, or of zeros."""

    matrix: Matrix  # float64 values
    squares: Array  # int64 (rows): each row's product with itself, in fixed point
    width: int


def unit_vectors(weights: Matrix, width: int, team: Team) -> Vectors:
    """Scales the weights in place."""
    squares = np.empty(weights.rows, np.int64)
    team.share(lambda start, stop: _scale_rows(weights, start, stop, squares), weights.offsets)
    return Vectors(weights, squares, width)


def estimate_errors(sizes: Array) -> Array:
    """A sum of n float32 products of unit vectors is off by at most n + 2 roundings. This allows twice that."""
    return np.asarray((sizes + 4) * 2.0**-23, np.float32)


@inlined
def fixed(product: float) -> np.int64:
    return np.int64(product * ONE)


@inlined
def scale_to_unit(weights: Array) -> np.int64:
    """Gives the row's square."""
    highest, filled, total = 0.0, 0, np.int64(0)
    for weight in weights:
        highest, filled = max(highest, abs(weight)), filled + (weight != 0)
    if highest == 0:
        return total
    shrink = 1 / (highest * math.sqrt(filled))  # so that the sum cannot pass 1
    for weight in weights:
        total += fixed((weight * shrink) ** 2)
    scale, square = shrink / math.sqrt(total / ONE), np.int64(0)
    for entry in range(len(weights)):
        weights[entry] *= scale
        square += fixed(weights[entry] ** 2)
    return square


@inlined
def cosine(terms: Array, weights: Array, square: int, other: Array, other_square: int) -> float:
    """Of a row with another that has been spread out, with one place for each term."""
    dot = np.int64(0)
    for entry in range(len(terms)):
        dot += fixed(weights[entry] * other[np.uint32(terms[entry])])
    return rounded_cosine(dot, square, other_square)


@inlined
def rounded_cosine(dot: np.int64, square: int, other_square: int) -> float:
    if dot == 0:
        return 0.0
    return min(1.0, float(np.rint(dot / math.sqrt(float(square) * float(other_square)) * 1e12) / 1e12))


@inlined
def row_of(matrix: Matrix, row: int) -> tuple[Array, Array]:
    start, stop = matrix.offsets[row], matrix.offsets[row + 1]
    return matrix.terms[start:stop], matrix.values[start:stop]


@inlined
def spread(matrix: Matrix, row: int, scratch: Array) -> None:
    terms, weights = row_of(matrix, row)
    for entry in range(len(terms)):
        scratch[np.uint32(terms[entry])] = weights[entry]


@inlined
def clear(matrix: Matrix, row: int, scratch: Array) -> None:
    for term in row_of(matrix, row)[0]:
        scratch[np.uint32(term)] = 0.0


@inlined
def score(vectors: Vectors, spread_row: int, scratch: Array, row: int) -> float:
    terms, weights = row_of(vectors.matrix, row)
    return cosine(terms, weights, vectors.squares[row], scratch, vectors.squares[spread_row])


@routine
def score_rows(vectors: Vectors, row: int, others: Array, scratch: Array, scores: Array) -> None:
    """Of `row` with each of the `others`, which lie all over the memory."""
    matrix = vectors.matrix
    for other in others:
        prefetch(matrix.offsets, other)
        prefetch(vectors.squares, other)
    spread(matrix, row, scratch)
    for place in range(-_AHEAD, len(others)):
        upcoming = matrix.offsets[others[min(place + _AHEAD, len(others) - 1)]]
        prefetch(matrix.terms, upcoming)
        prefetch(matrix.values, upcoming)
        prefetch(matrix.values, upcoming + 8)
        if place >= 0:
            scores[place] = score(vectors, row, scratch, others[place])
    clear(matrix, row, scratch)


@kernel
def _scale_rows(weights: Matrix, start: int, stop: int, squares: Array) -> None:
    for row in range(start, stop):
        squares[row] = scale_to_unit(row_of(weights, row)[1])


@kernel
def products_with(matrix: Matrix, rows: Array, dense: Array, products: Array) -> None:
    """Writes these rows' plain products with a dense vector. They are no scores: their sums have an order."""
    for row in rows:
        terms, weights = row_of(matrix, row)
        product = 0.0
        for entry in range(len(terms)):
            product += weights[entry] * dense[np.uint32(terms[entry])]
        products[row] = product
