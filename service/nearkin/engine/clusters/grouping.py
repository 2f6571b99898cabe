"""Clusters documents by either algorithm, and numbers the clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.clusters.choosing import Candidate, choice_of, weigh_candidates
from nearkin.engine.clusters.features import Features, balanced
from nearkin.engine.clusters.kmeans import spherical_kmeans
from nearkin.engine.clusters.topics import find_topics
from nearkin.engine.score import Vectors, products_with
from nearkin.engine.selection import document_frequencies, numbering_of, submatrix
from nearkin.engine.team import Team
from nearkin.engine.twins import first_identical

NO_CLUSTER = -1


@dataclass(frozen=True)
class Clustering:
    labels: Array  # (rows), numbered by falling size; NO_CLUSTER for a row of zeros
    k: int
    weights: Array | None = None  # (features), as the topic mixture learned them


class Distinct:
    """The distinct vectors that are not all zeros. Equal vectors move as one."""

    def __init__(self, vectors: Vectors, team: Team) -> None:
        twins = first_identical(vectors, team)
        self.vectors, self._usable = vectors, np.flatnonzero(vectors.squares > 0)
        self.rows, self._places, self.copies = np.unique(twins[self._usable], return_inverse=True, return_counts=True)

    def pooled(self, features: Features, team: Team) -> Any:
        team.report(0)
        rows = balanced(features.pool(self.vectors.matrix)[self.rows])
        team.report(0)
        return rows

    def clustering(self, found: Array, weights: Array | None = None) -> Clustering:
        """`found` has a cluster for each distinct vector, from 0 and without gaps."""
        found = found[self._places]
        _, firsts, sizes = np.unique(found, return_index=True, return_counts=True)
        labels = np.full(self.vectors.matrix.rows, NO_CLUSTER, np.int32)
        labels[self._usable] = np.argsort(np.lexsort((firsts, -sizes)))[found]
        return Clustering(labels, len(sizes), weights)


def find_clusters(vectors: Vectors, k: int, seed: int, team: Team, features: Features | None = None) -> Clustering:
    """By topic. There are fewer than `k` clusters only if fewer vectors are distinct."""
    if features is None:
        frequencies = document_frequencies(vectors.matrix, vectors.width, team)
        features = Features.of(1 + np.log((1 + vectors.matrix.rows) / (1 + frequencies)))
    distinct = Distinct(vectors, team)
    k = min(k, len(distinct.rows))
    return distinct.clustering(*find_topics(distinct.pooled(features, team), distinct.copies, k, seed, team))


def find_kmeans_clusters(vectors: Vectors, k: int, seed: int, team: Team) -> Clustering:
    distinct = Distinct(vectors, team)
    shared = document_frequencies(vectors.matrix, vectors.width, team) > 1
    rows = submatrix(vectors.matrix, distinct.rows, numbering_of(shared), team)
    width, copies = max(1, int(shared.sum())), distinct.copies.astype(np.float64)
    return distinct.clustering(spherical_kmeans(rows, width, copies, min(k, rows.rows), seed, team))


def choose_k(vectors: Vectors, features: Features, seed: int, team: Team) -> tuple[int, list[Candidate]]:
    distinct = Distinct(vectors, team)
    candidates = weigh_candidates(distinct.pooled(features, team), distinct.copies, seed, team)
    return choice_of(candidates), candidates


def members_of(labels: Array, k: int) -> list[Array]:
    """Each cluster's rows, in input order."""
    edges = offsets_of(np.bincount(labels + 1, minlength=k + 1))
    return np.split(np.argsort(labels, kind="stable"), edges[1:-1])[1:]


def cosines_to_centroids(vectors: Vectors, labels: Array, sums: Any) -> Array:
    """Of each row with its cluster's row of the sparse `sums`. It is 0 for a row with no cluster."""
    cosines, centroid = np.zeros(len(labels)), np.zeros(vectors.width)
    for cluster, rows in enumerate(members_of(labels, sums.shape[0])):
        if len(rows):
            own = slice(sums.indptr[cluster], sums.indptr[cluster + 1])
            terms, weights = sums.indices[own], sums.data[own]
            centroid[terms] = weights / (np.sqrt(np.square(weights).sum()) or 1)
            products_with(vectors.matrix, rows, centroid, cosines)
            centroid[terms] = 0
    return np.minimum(cosines.round(12), 1)
