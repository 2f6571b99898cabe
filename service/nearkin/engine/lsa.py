"""Latent semantic analysis: the documents along the leading singular vectors of their matrix."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_scipy, offsets_of


def fit_components(matrix: Matrix, width: int, dimensions: int) -> Array:
    """(terms, dimensions), or fewer columns if the matrix is smaller than that."""
    from sklearn.utils.extmath import randomized_svd

    dimensions = min(dimensions, matrix.rows, width)
    return np.ascontiguousarray(randomized_svd(as_scipy(matrix, width), dimensions, n_iter=5, random_state=0)[2].T)


def project(matrix: Matrix, components: Array) -> Array:
    reduced: Array = as_scipy(matrix, len(components)) @ components
    # What is left of a document that lies outside these dimensions is rounding error, with no direction.
    reduced[np.linalg.norm(reduced, axis=1) < 1e-8] = 0
    return reduced


def as_matrix(dense: Array) -> Matrix:
    filled = dense != 0
    return Matrix(offsets_of(filled.sum(axis=1)), np.nonzero(filled)[1].astype(np.int32), dense[filled])
