"""Finds topics: several starts each make too many clusters, which are pooled, merged into k, and refined.

A topic that one start misses or cuts up is whole in the others, so the pool is better than the best start.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_scipy
from nearkin.engine.clusters.features import cluster_sums
from nearkin.engine.clusters.merging import groups_after, merge_order
from nearkin.engine.clusters.mixture import Mixture, Rows
from nearkin.engine.clusters.profiles import Profiles
from nearkin.engine.lanes import OCTET
from nearkin.engine.selection import DROPPED, document_frequencies, submatrix
from nearkin.engine.team import Piece, Team

EXPLORING, REFINING = np.linspace(0.35, 0.75, 16), np.linspace(0.65, 0.92, 8)
FREEZING_PASSES = 3
START_ENTRIES = 1_200_000
"""A start sees a sample of at most this size, unless that leaves a cluster very few rows."""
CELLS = 1 << 27
"""Bounds rows times clusters. Further rows are placed in the finished clusters."""
FEATURE_CELLS = 1 << 25
SPREAD_WORK = 1 << 26
"""Entries times clusters, from which a start is worth sending to another worker."""


class Sample:
    """The documents that share a feature with another, in random order, with only those features."""

    def __init__(self, documents: Any, copies: Array, k: int, seed: int, team: Team) -> None:
        # A text that would fill a good part of a cluster with its copies is evidence for that cluster.
        repeated = (copies > 1) & (copies >= copies.sum() / (4 * k))
        matrix, width = Matrix(documents.indptr.astype(np.int64), documents.indices, documents.data), documents.shape[1]
        frequencies = document_frequencies(matrix, width, team)
        frequencies[documents[np.flatnonzero(repeated)].indices] += 1
        commonest = np.argsort(-frequencies, kind="stable")[: FEATURE_CELLS // k]
        self.features = commonest[frequencies[commonest] > 1]

        numbering = np.full(width, DROPPED, np.int32)
        numbering[self.features] = np.arange(len(self.features))
        self.places = np.random.default_rng(seed).permutation(np.flatnonzero(documents @ (numbering != DROPPED)))
        matrix = submatrix(matrix, self.places, numbering, team)
        left_out = np.where(repeated, 1, copies)[self.places].astype(np.float32)
        self.rows = Rows(matrix, copies[self.places].astype(np.float32), left_out, len(self.features))

    def head(self, rows: int, entries: int, fewest: int) -> Rows:
        fitting = min(rows, int(np.searchsorted(self.rows.matrix.offsets, entries)))
        return self.rows.head(min(max(fitting, fewest), len(self.places)))


def crew_for(rows: Rows, team: Team) -> Team:
    """On few rows, threads would only pass the GIL back and forth."""
    return team if len(rows.matrix.terms) > 5000 else replace(team, threads=1)


def find_topics(documents: Any, copies: Array, k: int, seed: int, team: Team) -> tuple[Array, Array]:
    """Each sparse row's cluster, and each feature's weight. There are at least `k` rows, and no cluster is empty."""
    labels, weights = np.full(len(copies), -1, np.int32), np.ones(documents.shape[1], np.float32)
    sample = Sample(documents, copies, k, seed, team)
    if len(sample.places) and k > 1:
        votes = _pool_for(sample, k, seed, team.during(0, 0.7)).votes(k)
        rows = sample.rows.head(min(len(sample.places), max(CELLS // k, votes.shape[1])))
        team.report(0.7)
        mixture = Mixture(rows, k, votes)
        mixture.anneal(REFINING, team.during(0.7, 0.87))
        mixture.freeze(FREEZING_PASSES, team.during(0.87, 0.95))
        labels[sample.places[: rows.matrix.rows]], weights[sample.features] = mixture.labels(), mixture.weights()
        if len(rest := sample.places[rows.matrix.rows :]):
            profiles = Profiles.of(cluster_sums(documents, labels, k, copies), weights)
            labels[rest] = profiles.place(documents[rest], team.during(0.95, 1))
    team.report(1)
    _complete(documents, copies, labels, k)
    team.report(1)
    return labels, weights


class Pool:
    """The clusters of several starts, and the order in which they merge."""

    def __init__(self, rows: Rows, k: int, starts: int, seed: int, team: Team, spread: bool = False) -> None:
        from scipy.sparse import vstack

        def start(number: int) -> Piece:
            own = team.during(0.9 * number / starts, 0.9 * (number + 1) / starts)
            return {"labels": _explore(rows, k, np.random.default_rng([seed, number]), own)}

        pieces = team.spread(start, starts) if spread else team.map(start, range(starts))
        found, matrix = [piece["labels"] for piece in pieces], as_scipy(rows.matrix, rows.width)
        counts = team.map(lambda labels: cluster_sums(matrix, labels, labels.max() + 1, rows.copies), found)
        self._labels = np.stack(found) + np.cumsum([0] + [own.shape[0] for own in counts[:-1]])[:, None]
        self._merges = merge_order(vstack(counts), team.during(0.9, 1))

    def votes(self, k: int) -> Array:
        """(starts, rows): where each start's cluster for a row ends up, of `k`."""
        votes: Array = groups_after(self._merges, k)[self._labels]
        return votes


def _explore(rows: Rows, k: int, random: np.random.Generator, team: Team) -> Array:
    """One start's labels, from 0 and without gaps."""
    if rows.matrix.rows <= k:
        return np.arange(rows.matrix.rows, dtype=np.int32)
    mixture = Mixture(rows, k, random.permutation(rows.matrix.rows)[None] % k)
    mixture.anneal(EXPLORING, team)
    return np.unique(mixture.labels(), return_inverse=True)[1].astype(np.int32)


def _pool_for(sample: Sample, k: int, seed: int, team: Team) -> Pool:
    surplus = k + min(k // 2 + 1, 64)
    rows = sample.head(min(30_000 + 700 * k, CELLS // 4 // surplus), START_ENTRIES, 40 * k)
    work = len(rows.matrix.terms) * max(surplus, OCTET)
    starts = 2 if k > 400 else 8 if 1 << 10 < work < 1 << 20 else 4
    return Pool(rows, surplus, starts, seed, crew_for(rows, team), spread=work >= SPREAD_WORK)


def _complete(documents: Any, copies: Array, labels: Array, k: int) -> None:
    """Gives each empty cluster a row that fits its own worst, and the loosest cluster the rows that fit nowhere."""
    sizes = np.bincount(labels[labels >= 0], minlength=k)
    if sizes.all() and labels.min() >= 0:
        return
    sums = cluster_sums(documents, labels, k)
    lengths = np.sqrt(sums.power(2).sum(axis=1))
    if not sizes.all():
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
    labels[labels < 0] = np.argmin(np.where(sizes > 0, lengths / np.maximum(sizes, 1), np.inf))
