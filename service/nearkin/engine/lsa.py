"""Latent semantic analysis: the documents along the leading singular vectors of their matrix."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of


def reduce_dimensions(matrix: Matrix, width: int, dimensions: int) -> Array:
    """(rows, dimensions), or fewer columns if the matrix is smaller than that."""
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd

    sparse = csr_array((matrix.values, matrix.terms, matrix.offsets), shape=(matrix.rows, width))
    _, _, components = randomized_svd(sparse, min(dimensions, *sparse.shape), n_iter=5, random_state=0)
    reduced: Array = sparse @ components.T
    # What is left of a document that lies outside these dimensions is rounding error, with no direction.
    reduced[np.linalg.norm(reduced, axis=1) < 1e-8] = 0
    return reduced


def as_matrix(dense: Array) -> Matrix:
    filled = dense != 0
    return Matrix(offsets_of(filled.sum(axis=1)), np.nonzero(filled)[1].astype(np.int32), dense[filled])
