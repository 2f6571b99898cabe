"""Each cluster's summed rows. Partitions add them up in fixed point, so that no sum depends on the cuts."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_scipy
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team

ADDED_AT_ONCE = 8
NO_CLUSTER = -1


def cluster_sums(rows: Any, labels: Array, k: int, copies: Array | None = None) -> Any:
    """Gives sparse (k, columns) sums of the rows that have a cluster, in the precision of the rows."""
    inside = labels != NO_CLUSTER
    weights = np.ones(len(labels)) if copies is None else copies
    offsets = np.concatenate([[0], np.cumsum(inside)])
    return as_scipy(Matrix(offsets, labels[inside], weights[inside].astype(rows.dtype)), k).T.tocsr() @ rows


def loosest(sums: Any, sizes: Array) -> int:
    """Finds the cluster whose rows have least in common. It takes the rows that fit nowhere."""
    return int(np.argmin(np.where(sizes > 0, np.sqrt(sums.power(2).sum(axis=1)) / np.maximum(sizes, 1), np.inf)))


class FixedPoint(NamedTuple):
    """Sums up `k` clusters as sparse int64 arrays."""

    k: int
    one: float

    @classmethod
    def of(cls, k: int, documents: int) -> "FixedPoint":
        """It has room for values of up to 16 in each of the documents."""
        return cls(k, 2.0 ** (59 - documents.bit_length()))

    def sums(self, rows: Any, labels: Array, copies: Array) -> Any:
        return cluster_sums(self._fixed(rows), labels, self.k, copies)

    def changes(self, rows: Any, before: Array, after: Array, copies: Array) -> Any:
        """Gives what the sums gain when the rows move."""
        moved = np.flatnonzero(before != after)
        identity = as_scipy(Matrix(np.arange(len(moved) + 1), np.arange(len(moved)), copies[moved]), len(moved))
        moves = cluster_sums(identity, after[moved], self.k) - cluster_sums(identity, before[moved], self.k)
        return moves @ self._fixed(rows[moved])

    def floats(self, sums: Any) -> Any:
        """Also sorts each row's columns, whose order would show in later sums. Two transpositions do that fastest."""
        ordered = sums.tocsc().tocsr()
        ordered.data = ordered.data / self.one
        return ordered

    def _fixed(self, rows: Any) -> Any:
        return as_scipy(Matrix(rows.indptr, rows.indices, (rows.data * self.one).astype(np.int64)), rows.shape[1])


class Labelled(NamedTuple):
    """A partition of sparse rows."""

    rows: Deferred[Any]
    labels: Array
    copies: Array


def sum_clusters(partitions: Sequence[Labelled], fixed: FixedPoint, stages: Stages) -> Any:
    """Gives sparse float64 (k, columns) sums."""
    sums = stages.during(0, 0.8).map(partial(_summed, fixed), partitions)
    return fixed.floats(total_of(sums, stages.during(0.8, 1)))


def total_of(sums: Sequence[Deferred[Any]], stages: Stages) -> Any:
    """Adds up the partitions' sums as a tree, so that the driver gets only a few."""
    while len(sums) > ADDED_AT_ONCE:
        groups = [sums[first : first + ADDED_AT_ONCE] for first in range(0, len(sums), ADDED_AT_ONCE)]
        sums, stages = stages.map(_added, groups), stages.during(1, 1)
    return _added(sums, stages.team).get()


@task
def _summed(fixed: FixedPoint, partition: Labelled, team: Team) -> Deferred[Any]:
    return Deferred(fixed.sums(partition.rows.get(team), partition.labels, partition.copies))


@task
def _added(sums: Sequence[Deferred[Any]], team: Team) -> Deferred[Any]:
    from scipy.sparse import vstack

    if len(sums) == 1:
        return sums[0]
    stacked = vstack([each.get() for each in sums], "csr")
    k = stacked.shape[0] // len(sums)
    return Deferred(cluster_sums(stacked, np.tile(np.arange(k, dtype=np.int32), len(sums)), k))
