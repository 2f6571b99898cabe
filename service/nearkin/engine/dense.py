"""Vectors that have a value in nearly every dimension, as one 2-D array."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_matrix
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.team import Team


class DenseVectors(NamedTuple):
    """Rows of length 1, or of zeros."""

    values: Array  # float64 (rows, dimensions)
    squares: Array  # int64 (rows): each row's product with itself, in fixed point
    groups: Array  # int64 (rows): rows of different groups score 0

    @classmethod
    def of(cls, values: Array, team: Team) -> "DenseVectors":
        """Scales the rows in place."""
        rows, dimensions = values.shape
        flat = Matrix(np.arange(rows + 1) * dimensions, np.zeros(0, np.int32), values.reshape(-1))
        return cls(values, unit_vectors(flat, dimensions, team).squares, np.zeros(rows, np.int64))


AnyVectors = Vectors | DenseVectors


def as_sparse(vectors: AnyVectors) -> Vectors:
    """Lists each row's dimensions as its terms, for a method that reads a row entry by entry. Groups are left out."""
    if isinstance(vectors, Vectors):
        return vectors
    return Vectors(as_matrix(vectors.values), vectors.squares, vectors.values.shape[1])
