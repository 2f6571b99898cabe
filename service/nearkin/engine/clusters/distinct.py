"""The rows that are clustered: one representative of each set of identical vectors, so that copies move as one."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, as_scipy
from nearkin.engine.clusters.sums import NO_CLUSTER, FixedPoint, Labelled, sum_clusters
from nearkin.engine.dense import AnyVectors, as_sparse
from nearkin.engine.identical import first_identical
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.stages import Computed, Deferred, Stages, loaded, task
from nearkin.engine.team import Team

SAMPLE_ENTRIES, MOST_SAMPLE_ENTRIES = 1 << 21, 1 << 24
"""A sample has the first of these sizes, or up to the second where there are many clusters."""
ROWS_PER_CLUSTER, FEWEST_PER_CLUSTER = 1000, 40

View = Callable[[Any, Team], Any]
"""A task that turns sparse vectors into the sparse rows that an algorithm works on."""


@task
def unchanged(vectors: Any, team: Team) -> Any:
    return vectors


class Drawn(NamedTuple):
    places: Array  # ascending, among the representatives
    rows: Any  # sparse
    copies: Array  # int64: in proportion to the documents that each row stands for


class Distinct:
    """Leaves out the vectors that are all zeros. It is for the driver, and holds no vector but those of a sample."""

    def __init__(self, vectors: PartitionedVectors, stages: Stages) -> None:
        self.vectors, self.firsts = vectors, first_identical(vectors, stages)
        self.rows = np.flatnonzero((self.firsts == np.arange(vectors.rows)) & vectors.filled)
        self.copies = np.bincount(self.firsts)[self.rows]
        self._drawn: dict[tuple[View, int, int], Drawn] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def sample_size(self, k: int) -> int:
        """Takes all rows where a sample would have half of them, since placing the others has a cost too."""
        row_size = self.vectors.entry_starts[-1] / self.vectors.filled.sum()
        entries = np.clip(ROWS_PER_CLUSTER * k * row_size, SAMPLE_ENTRIES, MOST_SAMPLE_ENTRIES)
        size = max(int(entries / row_size), FEWEST_PER_CLUSTER * k)
        return size if 2 * size < len(self) else len(self)

    def draw(self, size: int, seed: int, view: View, stages: Stages) -> Drawn:
        """Takes at most `size` rows by priority sampling (Duffield and others, 2007), which favours a common text."""
        from scipy.sparse import vstack

        if (key := (view, min(size, len(self)), seed)) not in self._drawn:
            places, copies = np.arange(len(self)), self.copies
            if size < len(self):
                priorities = copies / (1 - np.random.default_rng(seed).random(len(self)))
                lowest = np.partition(priorities, -size)[-size]
                places = np.flatnonzero(priorities >= lowest)
                copies = np.rint(copies[places] / lowest).clip(1).astype(np.int64)
            rows = stages.map(loaded, [rows for rows, _ in self._partitions(self.rows[places], view)])
            self._drawn = {key: Drawn(places, vstack(rows, "csr") if len(rows) > 1 else rows[0], copies)}
        return self._drawn[key]

    def labelled(self, labels: Array, view: View) -> list[Labelled]:
        """Cuts the representatives, each of which has a label, into partitions."""
        return [Labelled(rows, labels[own], self.copies[own]) for rows, own in self._partitions(self.rows, view)]

    def sums(self, labels: Array, k: int, view: View, stages: Stages) -> Any:
        """Gives sparse (k, columns) sums of all documents, of which `labels` has each one's cluster."""
        return sum_clusters(self.labelled(labels[self.rows], view), FixedPoint.of(k, self.vectors.rows), stages)

    def numbered(self, found: Array) -> Array:
        """Gives every document its representative's cluster, and numbers the clusters by falling size."""
        sizes = np.bincount(found, self.copies)
        firsts = np.full(len(sizes), len(found))
        np.minimum.at(firsts, found, np.arange(len(found)))
        labels = np.full(self.vectors.rows, NO_CLUSTER, np.int32)
        labels[self.rows] = np.argsort(np.lexsort((firsts, -sizes)))[found]
        shared: Array = labels[self.firsts]
        return shared

    def _partitions(self, rows: Array, view: View) -> list[tuple[Deferred[Any], slice]]:
        """Gives those of these ascending rows that each partition has, if it has any, and their places among them."""
        starts, edges = self.vectors.starts, np.searchsorted(rows, self.vectors.starts).tolist()
        return [
            (Computed(_viewed, view, vectors, (rows[first:last] - start).astype(np.int32)), slice(first, last))
            for vectors, start, (first, last) in zip(self.vectors.partitions, starts, pairwise(edges), strict=False)
            if first < last
        ]


@task
def _viewed(view: View, partition: Deferred[AnyVectors], rows: Array, team: Team) -> Any:
    vectors = as_sparse(partition.get(team))
    matrix = as_scipy(vectors.matrix, vectors.width)
    return view(matrix if len(rows) == matrix.shape[0] else matrix[rows], team)
