"""Finds topics: several starts each make too many clusters, which are pooled, merged into k, and refined.

A topic that one start misses or cuts up is whole in the others, so the pool is better than the best start.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, as_scipy, from_scipy
from nearkin.engine.clusters.features import commonest_shared, numbering_in
from nearkin.engine.clusters.merging import groups_after, merge_order
from nearkin.engine.clusters.mixture import Mixture, Rows
from nearkin.engine.clusters.sums import NO_CLUSTER, cluster_sums, loosest
from nearkin.engine.lanes import OCTET
from nearkin.engine.selection import DROPPED, document_frequencies, submatrix
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team

EXPLORING, REFINING = np.linspace(0.35, 0.75, 16), np.linspace(0.65, 0.92, 8)
FREEZING_PASSES = 3
START_ENTRIES = 1_200_000
"""A start sees a sample of at most this size, unless that leaves a cluster very few rows."""
CELLS = 1 << 27
"""Bounds rows times clusters."""
FEATURE_CELLS = 1 << 25


def is_repeated(copies: Array, documents: int, k: int) -> Array:
    """A text that would fill a good part of a cluster with its copies is evidence for that cluster."""
    return (copies > 1) & (copies >= documents / (4 * k))


def left_out_of(copies: Array, documents: int, k: int) -> Array:
    return np.where(is_repeated(copies, documents, k), 1, copies).astype(np.float32)


class Sample:
    """The documents that share a feature with another, in random order, with only those features."""

    def __init__(self, documents: Any, copies: Array, k: int, seed: int, team: Team) -> None:
        matrix, width, total = from_scipy(documents), documents.shape[1], int(copies.sum())
        frequencies = document_frequencies(matrix, width, team)
        frequencies[documents[np.flatnonzero(is_repeated(copies, total, k))].indices] += 1
        self.features = commonest_shared(frequencies, FEATURE_CELLS // k)

        numbering = numbering_in(self.features, width)
        self.places = np.random.default_rng(seed).permutation(np.flatnonzero(documents @ (numbering != DROPPED)))
        matrix = submatrix(matrix, self.places, numbering, team)
        left_out = left_out_of(copies[self.places], total, k)
        self.rows = Rows(matrix, copies[self.places].astype(np.float32), left_out, len(self.features))

    def head(self, rows: int, entries: int, fewest: int) -> Rows:
        fitting = min(rows, int(np.searchsorted(self.rows.matrix.offsets, entries)))
        return self.rows.head(min(max(fitting, fewest), len(self.places)))


def stages_for(rows: Rows, stages: Stages) -> Stages:
    """On few rows, threads would only pass the GIL back and forth."""
    return stages if len(rows.matrix.terms) > 5000 else replace(stages, team=replace(stages.team, threads=1))


def find_topics(documents: Any, copies: Array, k: int, seed: int, stages: Stages) -> tuple[Array, Array]:
    """Gives each sparse row's cluster, and each feature's weight. There are `k` rows or more, and no empty cluster."""
    labels, weights = np.full(len(copies), NO_CLUSTER, np.int32), np.ones(documents.shape[1], np.float32)
    sample = Sample(documents, copies, k, seed, stages.team)
    if len(sample.places) and k > 1:
        votes = _pool_for(sample, k, seed, stages.during(0, 0.7)).votes(k)
        refined = stages.during(0.7, 1).once(partial(_refined, k, votes), sample.rows)
        labels[sample.places], weights[sample.features] = refined
    stages.team.report(1)
    _complete(documents, copies, labels, k)
    stages.team.report(1)
    return labels, weights


class Pool(NamedTuple):
    """The clusters of several starts, and the order in which they merge."""

    labels: Array  # (starts, rows): no two starts have a number in common
    merges: list[tuple[int, int]]

    @classmethod
    def of(cls, rows: Rows, k: int, starts: int, seed: int, stages: Stages) -> "Pool":
        from scipy.sparse import vstack

        found, counts = zip(*stages.during(0, 0.9).map(partial(_start, rows, k, seed), range(starts)), strict=True)
        labels = np.stack(found) + np.cumsum([0] + [own.shape[0] for own in counts[:-1]])[:, None]
        return cls(labels.astype(np.int32), merge_order(vstack(counts), stages.team.during(0.9, 1)))

    def votes(self, k: int) -> Array:
        """Says for (starts, rows) where each start's cluster for a row ends up, of `k`."""
        votes: Array = groups_after(self.merges, k)[self.labels]
        return votes


@task
def _start(rows: Rows, k: int, seed: int, number: int, team: Team) -> tuple[Array, Any]:
    labels = _explore(rows, k, np.random.default_rng([seed, number]), team)
    return labels, cluster_sums(as_scipy(rows.matrix, rows.width), labels, labels.max() + 1, rows.copies)


@task
def _refined(k: int, votes: Array, rows: Rows, team: Team) -> tuple[Array, Array]:
    mixture = Mixture(rows, k, votes)
    mixture.anneal(REFINING, team.during(0, 0.7))
    mixture.freeze(FREEZING_PASSES, team.during(0.7, 1))
    return mixture.labels(), mixture.weights()


def _explore(rows: Rows, k: int, random: np.random.Generator, team: Team) -> Array:
    """One start's labels, from 0 and without gaps."""
    if rows.matrix.rows <= k:
        return np.arange(rows.matrix.rows, dtype=np.int32)
    mixture = Mixture(rows, k, random.permutation(rows.matrix.rows)[None] % k)
    mixture.anneal(EXPLORING, team)
    return np.unique(mixture.labels(), return_inverse=True)[1].astype(np.int32)


def _pool_for(sample: Sample, k: int, seed: int, stages: Stages) -> Pool:
    surplus = k + min(k // 2 + 1, 64)
    rows = sample.head(min(30_000 + 700 * k, CELLS // 4 // surplus), START_ENTRIES, 40 * k)
    work = len(rows.matrix.terms) * max(surplus, OCTET)
    starts = 2 if k > 400 else 8 if 1 << 10 < work < 1 << 20 else 4
    return Pool.of(rows, surplus, starts, seed, stages_for(rows, stages))


def _complete(documents: Any, copies: Array, labels: Array, k: int) -> None:
    """Gives each empty cluster a row that fits its own worst, and the loosest cluster the rows that fit nowhere."""
    sizes = np.bincount(labels[labels >= 0], minlength=k)
    if sizes.all() and labels.min() >= 0:
        return
    sums = cluster_sums(documents, labels, k)
    if not sizes.all():
        lengths = np.sqrt(sums.power(2).sum(axis=1))
        fits = np.full(len(labels), -copies, np.float64)
        for cluster in np.flatnonzero(sizes):
            members = documents[own := np.flatnonzero(labels == cluster)]
            products = members @ sums[[cluster]].toarray()[0]
            fits[own] = products / (lengths[cluster] * np.sqrt(members.power(2).sum(axis=1)))
        empty = np.flatnonzero(sizes == 0).tolist()
        for row in np.argsort(fits, kind="stable"):
            if not empty:
                break
            if labels[row] < 0 or sizes[labels[row]] > 1:
                sizes[labels[row]] -= labels[row] >= 0
                labels[row] = empty.pop()
        # A cluster made of a row that fits nowhere is the place for the other such rows.
        strays = np.flatnonzero(fits < 0)
        if len(strays) and (last := labels[strays[np.argsort(fits[strays], kind="stable")]]).max() >= 0:
            labels[labels < 0] = last[last >= 0][-1]
    labels[labels < 0] = loosest(sums, sizes)
