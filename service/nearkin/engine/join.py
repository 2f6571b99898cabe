"""What a search compares: each of its queries with the rows of a corpus. The field calls that a similarity join."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.score import Vectors


class Join(NamedTuple):
    """`queries` and `corpus` are rows of one set of vectors. They are the same rows, or else the corpus comes first.

    A search numbers its answers' rows from the start of their own side.
    """

    vectors: AnyVectors
    queries: range
    corpus: range

    @classmethod
    def of(cls, vectors: AnyVectors, corpus_rows: int | None = None) -> "Join":
        """Joins the rows after the first `corpus_rows` with those, or else all rows with each other."""
        rows = len(vectors.squares)
        return cls(vectors, range(corpus_rows or 0, rows), range(corpus_rows or rows))

    @property
    def is_self_join(self) -> bool:
        return self.queries == self.corpus

    def within(self, groups: Array) -> "Join":
        """Lets a row score only with those of its group, which is called blocking. `groups` has a number for each."""
        if isinstance(self.vectors, DenseVectors):
            return self._replace(vectors=self.vectors._replace(groups=groups.astype(np.int64)))
        return self._replace(vectors=blocked(self.vectors, groups))

    def filled_queries(self) -> Array:
        """Finds the queries whose vector is not all zeros."""
        return np.flatnonzero(self.vectors.squares[self.queries.start :])


def blocked(vectors: Vectors, groups: Array) -> Vectors:
    """Gives each group terms of its own. Scores within a group stay as they were, and all others become 0."""
    matrix = vectors.matrix
    sizes = matrix.offsets[1:] - matrix.offsets[:-1]
    coded = pa.array(groups.repeat(sizes) * vectors.width + matrix.terms).dictionary_encode()
    terms = coded.indices.to_numpy(zero_copy_only=False, writable=True)
    return Vectors(matrix._replace(terms=terms), vectors.squares, len(coded.dictionary))
