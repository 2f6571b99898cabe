"""Clusters documents, and describes the clusters."""

from dataclasses import dataclass

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.clusters.kmeans import spherical_kmeans
from nearkin.engine.compiler import kernel
from nearkin.engine.score import Vectors, row_of
from nearkin.engine.selection import document_frequencies, numbering_of, submatrix
from nearkin.engine.team import Team
from nearkin.engine.twins import first_twins

NO_CLUSTER = -1


@dataclass(frozen=True)
class Clustering:
    labels: Array  # (rows), numbered by falling size; NO_CLUSTER for a row of zeros
    members: list[Array]  # each cluster's rows, in input order


def find_clusters(vectors: Vectors, k: int, seed: int, team: Team) -> Clustering:
    """Equal vectors move as one, so there are fewer than `k` clusters if fewer vectors are distinct."""
    twins = first_twins(vectors, np.ones(vectors.width, np.bool_), team)
    usable = np.flatnonzero(vectors.squares > 0)
    distinct, places, copies = np.unique(twins[usable], return_inverse=True, return_counts=True)
    shared = document_frequencies(vectors.matrix, vectors.width, team) > 1
    rows = submatrix(vectors.matrix, distinct, numbering_of(shared), team)
    k = min(k, len(distinct))
    found = spherical_kmeans(rows, max(1, int(shared.sum())), copies.astype(np.float64), k, seed, team)[places]

    _, firsts, sizes = np.unique(found, return_index=True, return_counts=True)
    by_size = np.lexsort((firsts, -sizes))
    labels = np.full(vectors.matrix.rows, NO_CLUSTER, np.int32)
    labels[usable] = np.argsort(by_size)[found]
    in_order = usable[np.argsort(labels[usable], kind="stable")]
    return Clustering(labels, np.split(in_order, offsets_of(sizes[by_size])[1:-1]))


def mean_row(matrix: Matrix, rows: Array, width: int) -> Array:
    total = np.zeros(width)
    _sum_rows(matrix, rows, total)
    return total / len(rows)


def cosines_to_centroid(vectors: Vectors, rows: Array) -> Array:
    centroid = mean_row(vectors.matrix, rows, vectors.width)
    cosines = np.empty(len(rows))
    _products(vectors.matrix, rows, centroid / (np.linalg.norm(centroid) or 1), cosines)
    return np.minimum(cosines.round(12), 1)


@kernel
def _sum_rows(matrix: Matrix, rows: Array, total: Array) -> None:
    for row in rows:
        terms, weights = row_of(matrix, row)
        for entry in range(len(terms)):
            total[np.uint32(terms[entry])] += weights[entry]


@kernel
def _products(matrix: Matrix, rows: Array, dense: Array, products: Array) -> None:
    for place, row in enumerate(rows):
        terms, weights = row_of(matrix, row)
        product = 0.0
        for entry in range(len(terms)):
            product += weights[entry] * dense[np.uint32(terms[entry])]
        products[place] = product
