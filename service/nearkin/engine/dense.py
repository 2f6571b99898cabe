"""Vectors that have a value in nearly every dimension, as one 2-D array.

BLAS multiplies them in float32, in an order of its own. Those products only nominate pairs, and `dense_score` decides.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_matrix
from nearkin.engine.compiler import compiled_as, routine
from nearkin.engine.lanes import LANES
from nearkin.engine.score import Vectors, clear, fixed, rounded_cosine, score, spread, unit_vectors
from nearkin.engine.spilling import large_array
from nearkin.engine.team import ALONE, Team

_SAMPLE = 256
_SCORE_COST = 25
"""An exact score takes so many times as long as an estimate in all dimensions."""
_BAND, _BLOCK_ROWS = 5, 8192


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

    def by_group(self, rows: Array) -> Array:
        """Sorts these rows by their groups, and keeps the order within each."""
        return rows[np.argsort(self.groups[rows], kind="stable")]


class Estimates(NamedTuple):
    """Some rows in float32, each side of a join sorted by group. They are known here by their places."""

    values: Array  # (places, columns)
    groups: Array

    @classmethod
    def of(cls, vectors: DenseVectors, rows: Array, head: int | None = None) -> "Estimates":
        """With a `head`, the later dimensions give way to their lengths in a few bands. A product is then a bound."""
        dimensions = vectors.values.shape[1]
        head = dimensions if head is None else head
        bands = np.arange(0, dimensions - head, _BAND)
        values = large_array((len(rows), head + len(bands)), np.float32)
        for start in range(0, len(rows), _BLOCK_ROWS):
            exact, own = vectors.values[rows[start : start + _BLOCK_ROWS]], values[start : start + _BLOCK_ROWS]
            own[:, :head], own[:, head:] = exact[:, :head], np.sqrt(np.add.reduceat(exact[:, head:] ** 2, bands, 1))
        return cls(values, vectors.groups[rows])

    @classmethod
    def bounding(cls, vectors: DenseVectors, rows: Array, threshold: float) -> "Estimates":
        """Chooses the `head` that a sample shows to be quickest. A few dimensions rule out most pairs below 0.9."""
        dimensions, sample = vectors.values.shape[1], rows[:: len(rows) // (2 * _SAMPLE) + 1]
        costs: dict[int | None, float] = {None: 1.0}
        for head in sorted({dimensions * eighths // 8 for eighths in range(1, 6)}) if len(rows) > 2 * _SAMPLE else []:
            values = cls.of(vectors, sample, head).values
            costs[head] = values.shape[1] / dimensions + _SCORE_COST * np.mean(
                values[::2] @ values[1::2].T >= threshold
            )
        return cls.of(vectors, rows, min(costs, key=costs.__getitem__))

    def partners(self, own: range, others: range) -> range:
        """Narrows `others` to the places whose groups are among those of `own`."""
        groups = self.groups[others.start : others.stop]
        return others[groups.searchsorted(self.groups[own[0]]) : groups.searchsorted(self.groups[own[-1]], "right")]


AnyVectors = Vectors | DenseVectors


def as_sparse(vectors: AnyVectors) -> Vectors:
    """Lists each row's dimensions as its terms, for a method that reads a row entry by entry. Groups are left out."""
    if isinstance(vectors, Vectors):
        return vectors
    return Vectors(as_matrix(vectors.values), vectors.squares, vectors.values.shape[1])


def tile_room(rows: int, columns: int) -> Array:
    """Makes a flat buffer for `multiply`, with room to load whole lanes at its end."""
    return np.zeros(rows * columns + LANES, np.float32)


def multiply(rows: Array, columns: Array, tile: Array, team: Team = ALONE) -> None:
    """Starts the tile with a line for each of `rows`, which has its products with each of `columns`."""
    lines = tile[: len(rows) * len(columns)].reshape(len(rows), len(columns))
    step = max(_BLOCK_ROWS // 4, -(-len(columns) // team.threads))
    team.map(
        lambda first: np.matmul(rows, columns[first : first + step].T, out=lines[:, first : first + step]),
        range(0, len(columns), step),
    )


@routine
def dense_score(vectors: DenseVectors, row: int, other: int) -> float:
    if vectors.groups[row] != vectors.groups[other]:
        return 0.0
    ours, theirs, dot = vectors.values[row], vectors.values[other], np.int64(0)
    for dimension in range(len(ours)):
        dot += fixed(ours[dimension] * theirs[dimension])
    return rounded_cosine(dot, vectors.squares[row], vectors.squares[other])


def scratch_for(vectors: AnyVectors) -> Array:
    """Makes the buffer that `pair_score` needs."""
    return np.zeros(vectors.width if isinstance(vectors, Vectors) else 0)


def pair_score(vectors: AnyVectors, row: int, other: int, scratch: Array) -> float:
    """Lets one kernel score either kind of vectors. It is compiled once for each."""
    raise NotImplementedError("Only kernels can call it.")


@compiled_as(pair_score)
def _pair_score_for(vectors: Any, row: Any, other: Any, scratch: Any) -> Callable[..., float]:
    def sparse(vectors: Vectors, row: int, other: int, scratch: Array) -> float:
        spread(vectors.matrix, row, scratch)
        found = score(vectors, row, scratch, other)
        clear(vectors.matrix, row, scratch)
        return found

    def dense(vectors: DenseVectors, row: int, other: int, scratch: Array) -> float:
        return dense_score(vectors, row, other)

    return sparse if vectors.instance_class is Vectors else dense
