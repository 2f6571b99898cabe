"""Clusters documents by either algorithm: all of them where they are few, and else a sample, which the others join."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, as_scipy, from_scipy
from nearkin.engine.clusters.choosing import LADDER, Candidate, choice_of, weigh_candidates
from nearkin.engine.clusters.distinct import FEWEST_PER_CLUSTER, Distinct, View, unchanged
from nearkin.engine.clusters.features import Features, balanced, commonest_shared, numbering_in
from nearkin.engine.clusters.kmeans import spherical_kmeans
from nearkin.engine.clusters.mixture import Frozen
from nearkin.engine.clusters.profiles import Profiles
from nearkin.engine.clusters.reassigning import Assign, Method, reassign
from nearkin.engine.clusters.topics import CELLS, FEATURE_CELLS, find_topics, left_out_of
from nearkin.engine.join import Frequencies
from nearkin.engine.selection import submatrix
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team

TOPIC_ROUNDS, KMEANS_ROUNDS = 7, 5


class Clustering(NamedTuple):
    labels: Array  # (rows), numbered by falling size; NO_CLUSTER for a row of zeros
    k: int
    weights: Array | None = None  # (features), as the topic mixture learned them


class Pooling(NamedTuple):
    """How the topic mixture sees the vectors."""

    view: View
    frequencies: Array  # (features): at most how many documents have each

    @classmethod
    def of(cls, features: Features, frequencies: Array) -> "Pooling":
        return cls(partial(_pooled, Broadcast.of(features)), np.bincount(features.of_term, frequencies))


def find_clusters(distinct: Distinct, pooling: Pooling, k: int, seed: int, stages: Stages) -> Clustering:
    """Clusters by topic. There are fewer than `k` clusters only if fewer vectors are distinct."""
    k = min(k, len(distinct))
    size = min(distinct.sample_size(k), max(CELLS // k, FEWEST_PER_CLUSTER * k))
    sample = distinct.draw(size, seed, pooling.view, stages.during(0, 0.05))
    fitting, extending = _steps(size / len(distinct), stages)
    labels, weights = find_topics(sample.rows, sample.copies, k, seed, fitting)
    if len(labels) < len(distinct):
        kept = commonest_shared(pooling.frequencies, FEATURE_CELLS // k)

        def likeliest_by(counts: Any) -> Assign:
            mixture = Frozen.of(counts, float(sample.rows.data.mean()))
            weights[kept] = mixture.state.weights[: len(kept)]  # a saved model gets the last round's
            return partial(_likeliest, mixture, int(distinct.copies.sum()))

        method = Method(_with_columns(pooling.view, kept, len(weights)), likeliest_by, TOPIC_ROUNDS)
        labels = reassign(distinct, sample, labels, method, extending)
    return Clustering(distinct.numbered(labels), k, weights)


def find_kmeans_clusters(
    distinct: Distinct, frequencies: Frequencies | None, k: int, seed: int, stages: Stages
) -> Clustering:
    """`frequencies` are those of the terms, or None for dense vectors."""
    k = min(k, len(distinct))
    size = distinct.sample_size(k)
    sample = distinct.draw(size, seed, unchanged, stages.during(0, 0.05))
    fitting, extending = _steps(size / len(distinct), stages)
    labels = spherical_kmeans(sample.rows, sample.copies, k, seed, fitting)
    if len(labels) < len(distinct):
        view: View = unchanged
        if frequencies is not None:
            view = _with_columns(view, np.flatnonzero(frequencies.corpus > 1), distinct.vectors.width)
        method = Method(view, lambda sums: partial(_nearest, Profiles.of_centroids(sums)), KMEANS_ROUNDS)
        labels = reassign(distinct, sample, labels, method, extending)
    return Clustering(distinct.numbered(labels), k)


def choose_k(distinct: Distinct, pooling: Pooling, seed: int, stages: Stages) -> tuple[int, list[Candidate]]:
    size = distinct.sample_size(LADDER[-1] // 4)  # a candidate is judged on fewer rows than a final fit needs
    sample = distinct.draw(size, seed, pooling.view, stages.during(0, 0.05))
    candidates = weigh_candidates(sample.rows, sample.copies, seed, stages.during(0.05, 1))
    return choice_of(candidates), candidates


def _steps(sampled: float, stages: Stages) -> tuple[Stages, Stages]:
    """Divides the progress between fitting so large a share of the rows, and placing the others."""
    fitted_at = min(1, 0.4 + sampled)
    return stages.during(0.05, fitted_at), stages.during(fitted_at, 1)


def _with_columns(view: View, columns: Array, width: int) -> View:
    return partial(_narrowed, view, Broadcast.of(numbering_in(columns, width)), max(1, len(columns)))


@task
def _pooled(features: Deferred[Features], vectors: Any, team: Team) -> Any:
    return balanced(features.get().pool(vectors))


@task
def _narrowed(view: View, numbering: Deferred[Array], width: int, vectors: Any, team: Team) -> Any:
    matrix = from_scipy(view(vectors, team))
    return as_scipy(submatrix(matrix, np.arange(matrix.rows), numbering.get(), team), width)


@task
def _likeliest(mixture: Frozen, documents: int, rows: Any, labels: Array, copies: Array, team: Team) -> Array:
    return mixture.assign(from_scipy(rows), labels, left_out_of(copies, documents, mixture.k), team)


@task
def _nearest(centroids: Profiles, rows: Any, labels: Array, copies: Array, team: Team) -> Array:
    return centroids.place(rows, team)
