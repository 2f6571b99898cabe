"""Latent semantic analysis: the documents along the leading singular vectors of their matrix.

By randomised subspace iteration (Halko, Martinsson and Tropp, 2011), as scikit-learn's `TruncatedSVD`. That spends
most of its time on factorising tall matrices, where the small matrix of their products says as much.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_scipy, single_precision
from nearkin.engine.compiler import kernel
from nearkin.engine.machine import prefetch
from nearkin.engine.team import ALONE, Team

ITERATIONS, SPARE_DIMENSIONS = 6, 10
_BLOCK_ROWS = 4096
"""Fixed, so that sums do not depend on the number of threads."""
_GROUP_ROWS = 16 * _BLOCK_ROWS
"""Whose blocks' products are held at once."""
_AHEAD = 6
_NEGLIGIBLE = 1e-13
"""Of the largest square. Anything below that is rounding error."""


def fit_components(matrix: Matrix, width: int, dimensions: int, team: Team) -> Array:
    """(terms, dimensions), or fewer columns if the rows span fewer."""
    rows = single_precision(matrix)
    columns = _transposed(rows, width)
    shape = width, min(dimensions + SPARE_DIMENSIONS, matrix.rows, width)
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for step in range(ITERATIONS):
        iterating = team.during(step / ITERATIONS, (step + 1) / ITERATIONS)
        _multiply_sparse(columns, _multiply_sparse(rows, basis, iterating), iterating, basis)
        _orthonormalise(basis, iterating)
    del rows, columns

    basis, exact = basis.astype(np.float64), _double_precision(matrix)
    _orthonormalise(basis, team.during(1, 1))
    squares, turn = _principal_axes(
        lambda block: _multiply_sparse(exact.between(block.start, block.stop), basis, ALONE),
        matrix.rows,
        team.during(1, 1),
    )
    turn = turn[:, : np.clip((squares > _NEGLIGIBLE * squares[0]).sum(), 1, dimensions)]
    return _multiply(basis, turn * np.where(basis.sum(axis=0) @ turn < 0, -1, 1), team.during(1, 1))


def project(matrix: Matrix, components: Array, team: Team) -> Array:
    reduced = _multiply_sparse(_double_precision(matrix), np.require(components, requirements=["C", "W"]), team)
    # What is left of a document that lies outside these dimensions is rounding error, with no direction.
    reduced[np.einsum("ij,ij->i", reduced, reduced) < _NEGLIGIBLE] = 0
    return reduced


def _double_precision(matrix: Matrix) -> Matrix:
    return matrix._replace(values=matrix.values.astype(np.float64, copy=False))


def _transposed(matrix: Matrix, width: int) -> Matrix:
    columns = as_scipy(matrix, width).T.tocsr()
    return Matrix(columns.indptr.astype(np.int64), columns.indices.astype(np.int32, copy=False), columns.data)


def _on_blocks(work: Callable[[slice], Any], rows: range, team: Team) -> list[Any]:
    def reporting(start: int) -> Any:
        team.report(0)
        return work(slice(start, start + _BLOCK_ROWS))

    return team.map(reporting, rows[::_BLOCK_ROWS])


def _multiply(left: Array, right: Array, team: Team, out: Array | None = None) -> Array:
    """`left` may be `out`."""
    product = np.empty((left.shape[0], right.shape[1]), right.dtype) if out is None else out
    _on_blocks(lambda block: np.copyto(product[block], left[block] @ right), range(len(product)), team)
    return product


def _multiply_sparse(left: Matrix, right: Array, team: Team, out: Array | None = None) -> Array:
    product = np.empty((left.rows, right.shape[1]), right.dtype) if out is None else out
    _on_blocks(
        lambda block: _sum_rows(left.between(block.start, block.stop), right, product[block]), range(left.rows), team
    )
    return product


@kernel
def _sum_rows(left: Matrix, right: Array, product: Array) -> None:
    """Adds in the order that scipy does. It takes less than half the time, by asking for the rows of `right` ahead."""
    for row in range(len(product)):
        line = product[row]
        for column in range(len(line)):
            line[column] = 0
        for entry in range(left.offsets[row], left.offsets[row + 1]):
            upcoming = right[left.terms[min(entry + _AHEAD, len(left.terms) - 1)]]
            for column in range(0, len(line), 64 // right.itemsize):
                prefetch(upcoming, column)
            other, weight = right[left.terms[entry]], left.values[entry]
            for column in range(len(line)):
                line[column] += weight * other[column]


def _principal_axes(block_of: Callable[[slice], Array], rows: int, team: Team) -> tuple[Array, Array]:
    """Of a tall matrix: its squared singular values, falling, and its right singular vectors."""

    def products(block: slice) -> Array:
        part = block_of(block).astype(np.float64, copy=False)
        gram: Array = part.T @ part
        return gram

    groups = (range(start, min(start + _GROUP_ROWS, rows)) for start in range(0, rows, _GROUP_ROWS))
    squares, axes = np.linalg.eigh(sum(sum(_on_blocks(products, group, team)) for group in groups))
    return squares[::-1], axes[:, ::-1]


def _orthonormalise(basis: Array, team: Team) -> None:
    squares, axes = _principal_axes(basis.__getitem__, len(basis), team)
    lengths = np.sqrt(np.maximum(squares, _NEGLIGIBLE * squares[0] or 1))
    _multiply(basis, (axes / lengths).astype(basis.dtype), team, basis)
