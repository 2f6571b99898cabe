"""Vectors that are kept in partitions of consecutive rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of, stack
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.score import Vectors
from nearkin.engine.selection import submatrix
from nearkin.engine.spilling import large_array
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team


class VectorPartition(NamedTuple):
    """What a task gives for its vectors: they stay in the store, and the driver gets what it must know of them."""

    vectors: Deferred[AnyVectors]
    filled: Array  # bool (rows): false for a row of zeros
    entries: int
    width: int
    is_dense: bool

    @classmethod
    def of(cls, vectors: AnyVectors) -> "VectorPartition":
        if isinstance(vectors, Vectors):
            return cls(Deferred(vectors), vectors.squares > 0, len(vectors.matrix.terms), vectors.width, False)
        return cls(Deferred(vectors), vectors.squares > 0, vectors.values.size, vectors.values.shape[1], True)


class PartitionedVectors(NamedTuple):
    partitions: list[Deferred[AnyVectors]]
    starts: Array  # (partitions + 1): their first rows
    entry_starts: Array  # (partitions + 1)
    whole: Broadcast[AnyVectors]
    """For a search that may need any row. Every worker that asks pays for joining the partitions."""
    filled: Array  # bool (rows)
    width: int
    is_dense: bool

    @classmethod
    def of(cls, partitions: Sequence[VectorPartition]) -> "PartitionedVectors":
        vectors, filled, entries, (width, *_), (is_dense, *_) = map(list, zip(*partitions, strict=True))
        starts, entry_starts = offsets_of(np.array(list(map(len, filled)))), offsets_of(np.array(entries))
        whole = Broadcast(_joined, vectors, starts, entry_starts)
        return cls(vectors, starts, entry_starts, whole, np.concatenate(filled), width, is_dense)

    @classmethod
    def cut(cls, vectors: AnyVectors, edges: Sequence[int]) -> "PartitionedVectors":
        """Cuts vectors that are in memory. The edges begin with 0, and end with the number of rows."""
        return cls.of([VectorPartition.of(rows_between(vectors, *rows)) for rows in pairwise(edges)])

    @property
    def rows(self) -> int:
        return len(self.filled)

    def take(self, rows: Array, stages: Stages) -> "PartitionedVectors":
        """Gives some ascending rows, at least one. This is a stage over the partitions that have any of them."""
        shares = zip(
            self.partitions, self.starts, np.split(rows, np.searchsorted(rows, self.starts[1:-1])), strict=False
        )
        return self.of(stages.map(_taken, [(vectors, own - start) for vectors, start, own in shares if len(own)]))


def rows_between(vectors: AnyVectors, start: int, stop: int) -> AnyVectors:
    if isinstance(vectors, DenseVectors):
        return DenseVectors(*(array[start:stop] for array in vectors))
    return Vectors(vectors.matrix.block(start, stop), vectors.squares[start:stop], vectors.width)


def rows_at(vectors: AnyVectors, rows: Array, team: Team) -> AnyVectors:
    if isinstance(vectors, DenseVectors):
        return DenseVectors(*(array[rows] for array in vectors))
    matrix = submatrix(vectors.matrix, rows, np.arange(vectors.width, dtype=np.int32), team, np.float64)
    return Vectors(matrix, vectors.squares[rows], vectors.width)


def stacked(first: AnyVectors, second: AnyVectors) -> AnyVectors:
    """Joins two sets of vectors of one kind."""
    if isinstance(first, Vectors) and isinstance(second, Vectors):
        return Vectors(stack(first.matrix, second.matrix), np.append(first.squares, second.squares), first.width)
    assert isinstance(first, DenseVectors)
    assert isinstance(second, DenseVectors)
    values, squares = np.vstack([first.values, second.values]), np.append(first.squares, second.squares)
    return DenseVectors(values, squares, np.append(first.groups, second.groups))


@task
def _taken(share: tuple[Deferred[AnyVectors], Array], team: Team) -> VectorPartition:
    return VectorPartition.of(rows_at(share[0].get(team), share[1], team))


@task
def _joined(partitions: list[Deferred[AnyVectors]], starts: Array, entry_starts: Array, team: Team) -> AnyVectors:
    first, rows, entries = partitions[0].get(team), int(starts[-1]), int(entry_starts[-1])
    if len(partitions) == 1:
        return first
    squares = np.empty(rows, np.int64)
    whole: AnyVectors
    if isinstance(first, DenseVectors):
        whole = DenseVectors(large_array((rows, first.values.shape[1]), np.float64), squares, np.empty(rows, np.int64))
    else:
        matrix = Matrix(np.full(rows + 1, entries), large_array(entries, np.int32), large_array(entries, np.float64))
        whole = Vectors(matrix, squares, first.width)

    def copy(number: int) -> None:
        part = partitions[number].get() if number else first
        own_rows, own_entries = slice(*starts[number : number + 2]), slice(*entry_starts[number : number + 2])
        squares[own_rows] = part.squares
        if isinstance(whole, DenseVectors) and isinstance(part, DenseVectors):
            whole.values[own_rows], whole.groups[own_rows] = part.values, part.groups
        elif isinstance(part, Vectors):
            matrix.offsets[own_rows] = part.matrix.offsets[:-1] + own_entries.start
            matrix.terms[own_entries], matrix.values[own_entries] = part.matrix.terms, part.matrix.values

    team.map(copy, range(len(partitions)))
    return whole
