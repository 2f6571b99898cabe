"""A fitted linear model, and the two products that every solver for several columns is made of.

Weights are term-major, so one vector load serves up to LANES columns. A load may run on into the next
term's weights: those lanes are ignored when read, and get zero added when written.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.lanes import (
    LANES,
    aligned_zeros,
    load_lanes,
    same_lanes,
    store,
)
from nearkin.engine.score import row_of
from nearkin.engine.team import Team


class Linear(NamedTuple):
    """One column for a regression, or one for each class."""

    padded: Array  # float32 (terms * columns + LANES)
    intercepts: Array  # float64 (columns)
    converged: bool = True

    @classmethod
    def of(cls, weights: Array, intercepts: Array, converged: bool = True) -> "Linear":
        linear = cls(padded_zeros(weights.size), intercepts.astype(np.float64), converged)
        linear.weights[:] = weights
        return linear

    @property
    def weights(self) -> Array:
        """(terms, columns)"""
        return self.padded[:-LANES].reshape(-1, len(self.intercepts))

    def scores(self, features: Matrix, team: Team) -> Array:
        """(rows, columns). The offsets may be a slice of a larger matrix's."""
        scores = np.empty((features.rows, len(self.intercepts)))

        def score(start: int, stop: int) -> None:
            _score(features, start, stop, self.padded, self.intercepts, padded_zeros(len(self.intercepts)), scores)

        team.share(score, features.offsets)
        return scores


def padded_zeros(size: int) -> Array:
    return aligned_zeros(size + LANES)


@inlined
def multiply_row(features: Matrix, row: int, weights: Array, columns: int, products: Array) -> None:
    terms, values = row_of(features, row)
    for first in range(0, columns, LANES):
        total = same_lanes(0)
        for entry in range(len(terms)):
            total += values[entry] * load_lanes(weights, terms[entry] * columns + first)
        store(products, first, total)


@inlined
def add_row(features: Matrix, row: int, factors: Array, columns: int, weights: Array) -> None:
    """`factors` is zero past its last column."""
    terms, values = row_of(features, row)
    for first in range(0, columns, LANES):
        own = load_lanes(factors, first)
        for entry in range(len(terms)):
            at = terms[entry] * columns + first
            store(weights, at, load_lanes(weights, at) + values[entry] * own)


@kernel
def _score(
    features: Matrix, start: int, stop: int, weights: Array, intercepts: Array, products: Array, scores: Array
) -> None:
    for row in range(start, stop):
        multiply_row(features, row, weights, len(intercepts), products)
        for column in range(len(intercepts)):
            scores[row, column] = products[column] + intercepts[column]
