"""How typical each document is of its cluster."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from nearkin.engine.arrays import Array, Matrix, from_scipy, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import AnyVectors, as_sparse
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.score import Vectors, row_of
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team


def members_of(labels: Array, k: int) -> list[Array]:
    """Gives each cluster's rows, in input order."""
    order, edges = _by_cluster(labels, k)
    return np.split(order, edges[:-1])[1:]


def score_members(vectors: PartitionedVectors, labels: Array, sums: Any, stages: Stages) -> Array:
    """Is `cosines_to_centroids` as a stage."""
    own_labels = [labels[start:stop] for start, stop in pairwise(vectors.starts)]
    return np.concatenate(stages.map(partial(_scored, sums), list(zip(vectors.partitions, own_labels, strict=True))))


def cosines_to_centroids(vectors: Vectors, labels: Array, sums: Any) -> Array:
    """Gives each row's cosine with its cluster's row of the sparse `sums`, and 0 for a row with no cluster."""
    cosines, (order, edges) = np.zeros(len(labels)), _by_cluster(labels, sums.shape[0])
    _cosines(vectors.matrix, order, edges, from_scipy(sums), np.zeros(vectors.width), cosines)
    return np.minimum(cosines.round(12), 1)


def _by_cluster(labels: Array, k: int) -> tuple[Array, Array]:
    """Gives the rows in the order of their clusters, after those that have none, and where each cluster starts."""
    edges = offsets_of(np.bincount(labels + 1, minlength=k + 1))[1:]
    return np.argsort(labels.astype(np.int16), kind="stable"), edges  # numpy sorts 16 bits in linear time


@task
def _scored(sums: Any, partition: tuple[Deferred[AnyVectors], Array], team: Team) -> Array:
    return cosines_to_centroids(as_sparse(partition[0].get(team)), partition[1], sums)


@kernel
def _cosines(matrix: Matrix, order: Array, edges: Array, sums: Matrix, spread: Array, cosines: Array) -> None:
    for cluster in range(len(edges) - 1):
        if edges[cluster] == edges[cluster + 1]:
            continue
        sum_terms, sum_weights = row_of(sums, cluster)
        square = 0.0
        for entry in range(len(sum_terms)):
            spread[np.uint32(sum_terms[entry])] = sum_weights[entry]
            square += sum_weights[entry] ** 2
        for row in order[edges[cluster] : edges[cluster + 1]]:
            terms, weights = row_of(matrix, row)
            product = 0.0
            for entry in range(len(terms)):
                product += weights[entry] * spread[np.uint32(terms[entry])]
            cosines[row] = product / math.sqrt(square) if square else 0.0
        for term in sum_terms:
            spread[np.uint32(term)] = 0.0
