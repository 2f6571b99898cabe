"""The shapes of data that pass between the engine's steps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Matrix(NamedTuple):
    """Sparse rows (CSR). A row's terms are in the order in which its text first has them."""

    offsets: Array  # int64 (rows + 1)
    terms: Array  # int32 (entries)
    values: Array  # (entries)

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def row(self, row: int) -> "Matrix":
        start, stop = self.offsets[row : row + 2].tolist()
        return Matrix(np.array([0, stop - start]), self.terms[start:stop], self.values[start:stop])

    def head(self, rows: int) -> "Matrix":
        return Matrix(self.offsets[: rows + 1], self.terms[: self.offsets[rows]], self.values[: self.offsets[rows]])

    def between(self, start: int, stop: int) -> "Matrix":
        """Gives some rows on the same entries, so its offsets need not start at 0."""
        return self._replace(offsets=self.offsets[start : stop + 1])

    def block(self, start: int, stop: int) -> "Matrix":
        """Gives some rows with only their own entries."""
        offsets = self.offsets[start : stop + 1]
        own = slice(offsets[0], offsets[-1])
        return Matrix(offsets - own.start, self.terms[own], self.values[own])


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def grown(array: Array, size: int) -> Array:
    """`array` if it has `size` items, else a copy with room to spare."""
    if len(array) >= size:
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


def stack(*matrices: Matrix) -> Matrix:
    return Matrix(
        offsets_of(np.concatenate([np.diff(matrix.offsets) for matrix in matrices])),
        np.concatenate([matrix.terms for matrix in matrices]),
        np.concatenate([matrix.values for matrix in matrices]),
    )


def single_precision(matrix: Matrix) -> Matrix:
    return matrix._replace(values=matrix.values.astype(np.float32))


def as_matrix(dense: Array) -> Matrix:
    filled = dense != 0
    terms = np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)
    return Matrix(offsets_of(filled.sum(axis=1)), terms[filled], dense[filled])


def from_scipy(rows: Any) -> Matrix:
    return Matrix(rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data)


def as_scipy(matrix: Matrix, width: int) -> Any:
    """On the same terms and values. With 64-bit offsets, scipy would make a 64-bit copy of the terms."""
    from scipy.sparse import csr_array

    offsets = matrix.offsets.astype(np.int32) if matrix.offsets[-1] < 2**31 else matrix.offsets
    return csr_array((matrix.values, matrix.terms, offsets), shape=(matrix.rows, width))
