"""Spherical K-Means, moving one document at a time (Hartigan), under noise that cools.

It maximises the summed lengths of the clusters' vector sums, which is the summed cosine of each document with
its centroid. Unlike Lloyd's algorithm it takes a document out of its cluster before comparing, so that a
document's own rare words cannot hold it there.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, from_scipy
from nearkin.engine.clusters.features import commonest_shared, numbering_in
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.lanes import (
    LANES,
    aligned_zeros,
    load_lanes,
    same_lanes,
    store,
)
from nearkin.engine.machine import prefetch
from nearkin.engine.score import row_of
from nearkin.engine.selection import document_frequencies, submatrix
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team

NOISE = (*np.linspace(0.25, 0.02, 16), *[0.0] * 30)
"""For each pass, by what share a cluster's gain may be overrated."""
TERM_CELLS = 1 << 27
"""Bounds terms times clusters."""


class Sums(NamedTuple):
    by_term: Array  # float32 (terms, k padded to LANES), flat: a document's products are then vector sums
    squares: Array  # float64 (k): each sum's squared length
    sizes: Array  # int64 (k)


def spherical_kmeans(vectors: Any, copies: Array, k: int, seed: int, stages: Stages) -> Array:
    """Gives each sparse unit vector's cluster, by the best of several starts. No cluster is empty.

    Each vector counts as often as `copies` says. The terms that only one document has count only in its length.
    """
    matrix, width = from_scipy(vectors), vectors.shape[1]
    frequencies = document_frequencies(matrix, width, stages.team)
    frequencies[vectors[np.flatnonzero(copies > 1)].indices] += 1
    shared = commonest_shared(frequencies, TERM_CELLS // k)
    rows = submatrix(matrix, np.arange(matrix.rows), numbering_in(shared, width), stages.team)

    starts = int(np.clip(4e7 // (len(rows.terms) * k + 1), 2, 16))
    outcomes = stages.map(partial(_start, rows, max(1, len(shared)), copies.astype(np.float64), k, seed), range(starts))
    return max(outcomes, key=lambda outcome: outcome[0])[1]


@task
def _start(rows: Matrix, width: int, copies: Array, k: int, seed: int, number: int, team: Team) -> tuple[float, Array]:
    random, stride = np.random.default_rng([seed, number]), -(-k // LANES) * LANES
    labels, products = (random.permutation(rows.rows) % k).astype(np.int32), np.empty(stride, np.float32)
    sums = Sums(aligned_zeros(width * stride), np.zeros(k), np.zeros(k, np.int64))
    _add_rows(rows, copies, labels, stride, sums)
    for noise in team.tracked(NOISE):
        jitter = (1 + noise * random.random(4096 + k)).astype(np.float32)
        moved = _move_rows(rows, copies, random.permutation(rows.rows), jitter, labels, sums, products)
        if not noise and moved <= rows.rows // 1000:
            break
    return float(np.sqrt(sums.squares).sum()), labels


@inlined
def _add_row(terms: Array, weights: Array, times: float, cluster: int, stride: int, sums: Sums) -> None:
    """Adds the row so many times. A negative number takes it away."""
    product = 0.0
    for entry in range(len(terms)):
        at = np.uintp(terms[entry] * stride + cluster)
        # Against the sum without this row, whether it comes or goes.
        product += weights[entry] * (sums.by_term[at] + min(times, 0) * weights[entry])
        sums.by_term[at] += times * weights[entry]
    sums.squares[cluster] = max(0.0, sums.squares[cluster] + times * (2 * product + abs(times)))
    sums.sizes[cluster] += 1 if times > 0 else -1


@kernel
def _add_rows(rows: Matrix, copies: Array, labels: Array, stride: int, sums: Sums) -> None:
    for row in range(len(labels)):
        terms, weights = row_of(rows, row)
        _add_row(terms, weights, copies[row], labels[row], stride, sums)


@kernel
def _move_rows(
    rows: Matrix, copies: Array, order: Array, jitter: Array, labels: Array, sums: Sums, products: Array
) -> int:
    moved, stride, k = 0, len(products), len(sums.sizes)
    for turn, row in enumerate(order):
        upcoming = rows.offsets[order[min(turn + 2, len(order) - 1)]]
        prefetch(rows.terms, upcoming)
        prefetch(rows.values, upcoming)
        own, times = labels[row], copies[row]
        if sums.sizes[own] == 1:
            continue
        terms, weights = row_of(rows, row)
        for lane in range(0, stride, LANES):
            total = same_lanes(0.0)
            for entry in range(len(terms)):
                total += weights[entry] * load_lanes(sums.by_term, terms[entry] * stride + lane)
            store(products, lane, total)

        own_product = np.float64(products[own])
        for weight in weights:
            own_product -= times * weight * weight
        without = max(0.0, sums.squares[own] - times * (2 * own_product + times))
        noise = jitter[turn * 31 % 4096 :]
        for cluster in range(k):
            square = sums.squares[cluster]
            grown = math.sqrt(max(0.0, square + times * (2 * products[cluster] + times)))
            products[cluster] = (grown - math.sqrt(square)) * noise[cluster]
        products[own] = (math.sqrt(sums.squares[own]) - math.sqrt(without)) * noise[own] * (1 + 1e-5)

        best = own
        for cluster in range(k):
            best = cluster if products[cluster] > products[best] else best
        if best != own:
            _add_row(terms, weights, -times, own, stride, sums)
            _add_row(terms, weights, times, best, stride, sums)
            labels[row] = best
            moved += 1
    return moved
