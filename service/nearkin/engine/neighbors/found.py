"""Neighbours with their exact scores, and how those of several searches are put together."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.join import Join
from nearkin.engine.stages import Computed, Deferred, task
from nearkin.engine.team import Team

NOBODY = -1


class Found(NamedTuple):
    """Has a line for each query, by falling score and then in input order. NOBODY, at a score of 0, fills the rest."""

    rows: Array  # int32 (queries, k)
    scores: Array  # float64 (queries, k)

    @classmethod
    def best_of(cls, rows: Array, scores: Array, k: int) -> "Found":
        """Puts each line in order, and keeps its first `k`."""
        scores = np.where(rows == NOBODY, 0, scores)
        order = np.lexsort((rows, -scores))[:, :k]
        return cls(np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1))

    @classmethod
    def merged(cls, searches: Sequence["Found"], k: int) -> "Found":
        """Merges searches for the same queries among different rows."""
        rows, scores = zip(*searches, strict=True)
        return cls.best_of(np.hstack(rows), np.hstack(scores), k) if len(searches) > 1 else searches[0]

    @classmethod
    def stacked(cls, searches: Iterable["Found"]) -> "Found":
        """Joins searches for different queries."""
        return cls(*map(np.concatenate, zip(*searches, strict=True)))

    def take(self, lines: Array | slice) -> "Found":
        return Found(self.rows[lines], self.scores[lines])

    def as_matrix(self) -> Matrix:
        filled = self.rows != NOBODY
        return Matrix(offsets_of(filled.sum(axis=1)), self.rows[filled], self.scores[filled])


def by_partition(join: Join, searches: Sequence[Deferred[Found]], edges: Array, lines: Array) -> list[Deferred[Matrix]]:
    """Cuts the answers as the queries are cut. `lines` has each query's line, and `edges` each search's first."""
    partitions: list[Deferred[Matrix]] = []
    for start, stop in pairwise(join.vectors.starts[join.vectors.starts >= join.queries.start] - join.queries.start):
        own = lines[start:stop].astype(np.int32)
        first, last = np.searchsorted(edges, [own.min(), own.max()], "right")
        needed = list(searches[first - 1 : last])
        partitions.append(Computed(_gathered, needed, edges[first - 1 : last], own))
    return partitions


@task
def _gathered(searches: list[Deferred[Found]], edges: Array, lines: Array, team: Team) -> Matrix:
    order = np.argsort(lines, kind="stable")
    shares = zip(searches, edges, np.split(lines[order], np.searchsorted(lines[order], edges[1:])), strict=True)
    found = Found.stacked(search.get(team).take(own - edge) for search, edge, own in shares if len(own))
    return found.take(np.argsort(order, kind="stable")).as_matrix()
