"""What a search compares: each of its queries with the rows of a corpus. The field calls that a similarity join."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.dense import AnyVectors, DenseVectors, as_sparse
from nearkin.engine.partitions import PartitionedVectors, VectorPartition
from nearkin.engine.score import Vectors
from nearkin.engine.selection import document_frequencies, renumbered
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import ALONE, Team


class Frequencies(NamedTuple):
    """For each term, the number of rows that have it."""

    corpus: Array
    everywhere: Array


class Join(NamedTuple):
    """`queries` and `corpus` are rows of one set of vectors. They are the same rows, or else the corpus comes first.

    No partition has rows of both. A search numbers its answers' rows from the start of their own side.
    """

    vectors: PartitionedVectors
    queries: range
    corpus: range
    frequencies: Frequencies | None
    """None for dense vectors."""

    @classmethod
    def of_partitions(
        cls, vectors: PartitionedVectors, corpus_rows: int | None, frequencies: Frequencies | None
    ) -> "Join":
        """Joins the rows after the first `corpus_rows` with those, or else all rows with each other."""
        return cls(vectors, range(corpus_rows or 0, vectors.rows), range(corpus_rows or vectors.rows), frequencies)

    @classmethod
    def of(cls, vectors: AnyVectors, corpus_rows: int | None = None, partition_rows: int | None = None) -> "Join":
        """Does the same with vectors that are in memory."""
        rows, frequencies = len(vectors.squares), None
        if isinstance(vectors, Vectors):
            sides = vectors.matrix.head(corpus_rows or rows), vectors.matrix
            frequencies = Frequencies(*(document_frequencies(side, vectors.width, ALONE) for side in sides))
        edges = sorted({*range(0, rows, partition_rows or rows), corpus_rows or rows, rows})
        return cls.of_partitions(PartitionedVectors.cut(vectors, edges), corpus_rows, frequencies)

    @property
    def is_self_join(self) -> bool:
        return self.queries == self.corpus

    def within(self, groups: Array, stages: Stages) -> "Join":
        """Lets a row score only with those of its group, which is called blocking. `groups` has a number for each."""
        vectors = self.vectors
        own_groups = [groups[start:stop].astype(np.int64) for start, stop in pairwise(vectors.starts)]
        grouped = list(zip(vectors.partitions, own_groups, strict=True))
        if vectors.is_dense:
            return self._replace(vectors=PartitionedVectors.of(stages.map(_with_groups, grouped)))

        blocks = stages.map(_blocked_partition, grouped)
        numbers = np.arange(width := len(blocks[0].keys), dtype=np.int32)
        if len(blocks) > 1:
            coded = pa.array(np.concatenate([block.keys for block in blocks])).dictionary_encode()
            numbers, width = coded.indices.to_numpy(zero_copy_only=False, writable=True), len(coded.dictionary)
        edges = offsets_of(np.array([len(block.keys) for block in blocks]))
        counts = np.concatenate([block.frequencies for block in blocks])
        ends = edges[np.searchsorted(vectors.starts, len(self.corpus))], edges[-1]
        sums = (np.bincount(numbers[:end], counts[:end], width).astype(np.int64) for end in ends)
        numbered = list(zip([block.vectors for block in blocks], np.split(numbers, edges[1:-1]), strict=True))
        vectors = PartitionedVectors.of(stages.map(partial(_renumbered_partition, width), numbered))
        return self._replace(vectors=vectors, frequencies=Frequencies(*sums))

    def filled_queries(self) -> Array:
        """Finds the queries whose vector is not all zeros."""
        return np.flatnonzero(self.vectors.filled[self.queries.start :])


def blocked(vectors: Vectors, groups: Array) -> Vectors:
    """Gives each group terms of its own. Scores within a group stay as they were, and all others become 0."""
    return _blocked_with_keys(vectors, groups)[0]


def _blocked_with_keys(vectors: Vectors, groups: Array) -> tuple[Vectors, Array]:
    matrix = vectors.matrix
    sizes = matrix.offsets[1:] - matrix.offsets[:-1]
    coded = pa.array(groups.repeat(sizes) * vectors.width + matrix.terms).dictionary_encode()
    terms = coded.indices.to_numpy(zero_copy_only=False, writable=True)
    return Vectors(matrix._replace(terms=terms), vectors.squares, len(coded.dictionary)), coded.dictionary.to_numpy()


class _BlockedPartition(NamedTuple):
    vectors: Deferred[Vectors]
    keys: Array  # (its terms): each stands for a group and a term, and is the same in all partitions
    frequencies: Array  # (its terms)


@task
def _blocked_partition(grouped: tuple[Deferred[AnyVectors], Array], team: Team) -> _BlockedPartition:
    vectors, keys = _blocked_with_keys(as_sparse(grouped[0].get()), grouped[1])
    frequencies = document_frequencies(vectors.matrix, vectors.width, team).astype(np.int32)
    return _BlockedPartition(Deferred(vectors), keys, frequencies)


@task
def _renumbered_partition(width: int, numbered: tuple[Deferred[Vectors], Array], team: Team) -> VectorPartition:
    vectors = numbered[0].get()
    return VectorPartition.of(Vectors(renumbered(vectors.matrix, numbered[1], team), vectors.squares, width))


@task
def _with_groups(grouped: tuple[Deferred[AnyVectors], Array], team: Team) -> VectorPartition:
    vectors = grouped[0].get()
    assert isinstance(vectors, DenseVectors)
    return VectorPartition.of(vectors._replace(groups=grouped[1]))
