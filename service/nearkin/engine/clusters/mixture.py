"""A mixture of word distributions, fitted by deterministic annealing.

Each document is shared among the clusters by how many bits each would save in coding its words. Three things set
this apart from EM for naive Bayes:

- A document is judged by the other documents' counts, so that its own rare words cannot hold it in place.
- The temperature is whatever makes the documents as sure of their cluster as the schedule asks, so that one
  schedule suits titles and articles.
- A feature's weight follows how much it says about the clusters found so far.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.lanes import (
    OCTET,
    aligned_zeros,
    exp2,
    larger,
    largest,
    load_octet,
    log2,
    same_octet,
    store,
    summed,
)
from nearkin.engine.machine import prefetch
from nearkin.engine.score import row_of
from nearkin.engine.selection import document_frequencies, term_totals
from nearkin.engine.team import ALONE, Team, row_ranges

SMOOTHING = 0.25
"""Each cluster is mixed with the whole corpus, by this share of a mean cluster's mass."""
PROBES = 384
"""How many rows the temperature is set by."""
WORK_BETWEEN_REPORTS = 1 << 27


class Rows(NamedTuple):
    """Distinct documents in random order. None is without features."""

    matrix: Matrix  # float32
    copies: Array  # float32 (rows)
    left_out: Array  # float32 (rows): how many of its copies are ignored when a row is judged
    width: int

    def head(self, rows: int) -> "Rows":
        return Rows(self.matrix.head(rows), self.copies[:rows], self.left_out[:rows], self.width)

    def feature_masses(self) -> Array:
        masses = self.matrix.values * np.repeat(self.copies, np.diff(self.matrix.offsets))
        return term_totals(self.matrix._replace(values=masses), self.width)


def rarities(masses: Array) -> Array:
    """One over each feature's share of the smoothing, which is a little flatter than the corpus."""
    flattened = (masses + 1e-6) ** 0.75
    inverse: Array = flattened.sum() / flattened
    return inverse


class _State(NamedTuple):
    """All float32. Clusters lie side by side, padded to whole octets."""

    counts: Array  # (features, clusters), flat
    totals: Array  # (clusters)
    shares: Array  # (rows, clusters), flat
    biases: Array  # (clusters): added to every score; hugely negative where there is no cluster
    weights: Array  # (features)
    rarities: Array  # (features)
    smoothing: float

    @classmethod
    def empty(cls, masses: Array, k: int, rows: int) -> "_State":
        stride = -(-k // OCTET) * OCTET
        return cls(
            aligned_zeros(len(masses) * stride),
            aligned_zeros(stride),
            aligned_zeros(rows * stride),
            np.where(np.arange(stride) < k, 0, -1e30).astype(np.float32),
            np.ones(len(masses), np.float32),
            rarities(masses).astype(np.float32),
            SMOOTHING * float(masses.sum()) / k,
        )

    def reweigh(self, masses: Array, frequencies: Array) -> None:
        divergences = np.empty(len(masses), np.float32)
        _divergences(self, divergences)
        trust = frequencies / (frequencies + 20)  # a rare feature fits any clustering by chance
        telling = np.maximum(divergences, 0) * trust
        self.weights[:] = np.sqrt(telling / (np.average(telling, weights=masses) + 1e-9) + 0.3)

    def favour_large(self, k: int, sharpness: float) -> None:
        self.biases[:k] = 2 * np.log2(self.totals[:k].clip(0) + 0.1 * self.smoothing) / sharpness


class Mixture:
    def __init__(self, rows: Rows, k: int, votes: Array) -> None:
        """`votes` is (voters, rows): each voter's cluster for the first rows. The others join in the first pass."""
        self._rows, self._k, self._masses = rows, k, rows.feature_masses()
        self._frequencies = document_frequencies(rows.matrix, rows.width, ALONE)
        self._state = _State.empty(self._masses, k, rows.matrix.rows)
        self._stride = len(self._state.totals)
        self._scratch = aligned_zeros(min(PROBES, rows.matrix.rows) * self._stride + self._stride)
        _take_votes(rows, self._state, np.ascontiguousarray(votes, np.int32), self._scratch)

    def anneal(self, sureness: Iterable[float], team: Team) -> None:
        """One pass for each value: how sure documents are of their cluster, from 0 (not at all) to 1."""
        schedule = list(sureness)
        for done, level in enumerate(schedule):
            sharpness = _sharpness(self._rows, self._state, level + (1 - level) / self._k, self._scratch)
            self._pass(sharpness, team.during(done / len(schedule), (done + 1) / len(schedule)))
            if done % 3 == 2:
                self._state.reweigh(self._masses, self._frequencies)

    def freeze(self, passes: int, team: Team) -> None:
        """Cold passes, in which a document that could go either way joins the larger cluster.

        Annealing evens out the sizes, which finds better topics but pads the small ones with strays.
        """
        state, k = self._state, self._k
        sharpness = 1 / float(self._rows.matrix.values.mean())  # a word then counts as one observation
        for done in range(passes):
            state.favour_large(k, sharpness)
            self._pass(sharpness, team.during(done / passes, (done + 1) / passes))
        state.biases[:k] = 0

    def labels(self) -> Array:
        labels: Array = self._state.shares.reshape(-1, self._stride).argmax(axis=1).astype(np.int32)
        return labels

    def weights(self) -> Array:
        return self._state.weights

    def information(self) -> float:
        """Bits for each word, with all features weighing the same, that a document's best cluster saves."""
        plain = self._state._replace(weights=np.ones_like(self._state.weights))
        return _best_scores(self._rows, plain, self._scratch) / float(self._masses.sum())

    def _pass(self, sharpness: float, team: Team) -> None:
        for start, stop in team.tracked(row_ranges(self._rows.matrix.offsets, WORK_BETWEEN_REPORTS // self._stride)):
            _share_out(self._rows, self._state, start, stop, sharpness, self._scratch)


class Frozen(NamedTuple):
    """A mixture whose counts stay as they are, so that workers can judge rows side by side."""

    state: _State
    k: int

    @classmethod
    def of(cls, counts: Any, word_value: float) -> "Frozen":
        """`counts` is sparse (clusters, features), and `word_value` is the mean value of a document's features."""
        k, masses = counts.shape[0], counts.sum(axis=0) + 1e-9
        state = _State.empty(masses, k, 1)
        table = state.counts.reshape(len(masses), -1)
        table[counts.indices, np.arange(k).repeat(np.diff(counts.indptr))] = counts.data
        state.totals[:k] = counts.sum(axis=1)
        state.reweigh(masses, masses / word_value)
        state.favour_large(k, 1 / word_value)
        return cls(state, k)

    def assign(self, matrix: Matrix, labels: Array, left_out: Array, team: Team) -> Array:
        """Gives each row's best cluster. The counts include it under its label, unless that is negative."""
        rows, stride = Rows(matrix, left_out, left_out, len(self.state.weights)), len(self.state.totals)
        state, scores, labels = self.state._replace(shares=aligned_zeros(stride)), aligned_zeros(stride), labels.copy()
        for start, stop in team.tracked(row_ranges(matrix.offsets, WORK_BETWEEN_REPORTS // stride)):
            _assign(rows, state, start, stop, scores, labels)
        return labels


@routine
def _score(rows: Rows, state: _State, row: int, shares_at: int, scores: Array, at: int) -> None:
    """Writes the row's weighted log-likelihood under each cluster, from `at` on."""
    features, values = row_of(rows.matrix, row)
    stride, smoothing = len(state.totals), same_octet(state.smoothing)
    mass = weighted_mass = np.float32(0)
    for entry in range(len(features)):
        mass += values[entry]
        weighted_mass += values[entry] * state.weights[np.uint32(features[entry])]
    for first in range(0, stride, OCTET):
        own = load_octet(state.shares, shares_at + first) * rows.left_out[row]
        total = larger(load_octet(state.totals, first) - own * mass, 0)
        score = load_octet(state.biases, first) - log2(total + smoothing) * weighted_mass
        for entry in range(len(features)):
            feature = np.uint32(features[entry])
            count = load_octet(state.counts, feature * stride + first) - own * values[entry]
            smoothed = larger(count * state.rarities[feature] + smoothing, smoothing)
            score += log2(smoothed) * (values[entry] * state.weights[feature])
        store(scores, at + first, score)


@inlined
def _best(scores: Array, at: int, stride: int) -> float:
    best = load_octet(scores, at)
    for first in range(OCTET, stride, OCTET):
        best = larger(best, load_octet(scores, at + first))
    return float(largest(best))


@inlined
def _soften(scores: Array, at: int, stride: int, sharpness: float, odds: Array) -> float:
    """Writes each cluster's odds against the best one, and gives the best one's share."""
    best, total = _best(scores, at, stride), same_octet(0)
    for first in range(0, stride, OCTET):
        own = exp2((load_octet(scores, at + first) - best) * sharpness)
        store(odds, first, own)
        total += own
    return float(1 / summed(total))


@routine
def _shift(rows: Rows, state: _State, row: int, odds: Array, scale: float) -> None:
    """Gives the row the shares `odds` times `scale`."""
    features, values = row_of(rows.matrix, row)
    stride = len(state.totals)
    for first in range(0, stride, OCTET):
        shares = load_octet(odds, first) * scale
        change = shares - load_octet(state.shares, row * stride + first)
        if summed(change * change) < 1e-6:
            continue
        store(state.shares, row * stride + first, shares)
        change, mass = change * rows.copies[row], np.float32(0)
        for entry in range(len(features)):
            at = np.uint32(features[entry]) * stride + first
            store(state.counts, at, load_octet(state.counts, at) + change * values[entry])
            mass += values[entry]
        store(state.totals, first, load_octet(state.totals, first) + change * mass)


@kernel
def _take_votes(rows: Rows, state: _State, votes: Array, tally: Array) -> None:
    voters, voted = votes.shape
    for row in range(voted):
        for first in range(0, len(state.totals), OCTET):
            store(tally, first, same_octet(0))
        for voter in range(voters):
            tally[votes[voter, row]] += 1
        _shift(rows, state, row, tally, 1 / voters)


@kernel
def _sharpness(rows: Rows, state: _State, wanted: float, scratch: Array) -> float:
    """The inverse temperature at which the first rows give their best cluster the `wanted` share, on average."""
    stride = len(state.totals)
    probes = len(scratch) // stride - 1
    for row in range(probes):
        _score(rows, state, row, row * stride, scratch, (row + 1) * stride)
    low, high = 0.05, 2000.0
    for _ in range(10):
        middle, sureness = np.sqrt(low * high), 0.0
        for row in range(probes):
            sureness += _soften(scratch, (row + 1) * stride, stride, middle, scratch)
        low, high = (middle, high) if sureness < wanted * probes else (low, middle)
    return high


@kernel
def _share_out(rows: Rows, state: _State, start: int, stop: int, sharpness: float, scores: Array) -> None:
    stride = len(state.totals)
    for row in range(start, stop):
        for feature in row_of(rows.matrix, min(row + 1, stop - 1))[0]:
            prefetch(state.counts, feature * stride)
        _score(rows, state, row, row * stride, scores, int(np.intp(0)))
        _shift(rows, state, row, scores, _soften(scores, 0, stride, sharpness, scores))


@kernel
def _assign(rows: Rows, state: _State, start: int, stop: int, scores: Array, labels: Array) -> None:
    """The state has the shares of one row, which are all 0 between rows."""
    stride = len(state.totals)
    for row in range(start, stop):
        for feature in row_of(rows.matrix, min(row + 1, stop - 1))[0]:
            prefetch(state.counts, feature * stride)
        own, best = max(labels[row], 0), 0
        state.shares[own] = labels[row] >= 0
        _score(rows, state, row, int(np.intp(0)), scores, int(np.intp(0)))
        state.shares[own] = 0
        for cluster in range(stride):
            best = cluster if scores[cluster] > scores[best] else best
        labels[row] = best


@kernel
def _best_scores(rows: Rows, state: _State, scores: Array) -> float:
    total = 0.0
    for row in range(len(rows.copies)):
        _score(rows, state, row, row * len(state.totals), scores, int(np.intp(0)))
        total += rows.copies[row] * _best(scores, 0, len(state.totals))
    return total


@kernel
def _divergences(state: _State, divergences: Array) -> None:
    """In bits, of each feature's spread over the clusters from the spread of all features."""
    stride, least, whole = len(state.totals), same_octet(1e-9), np.float32(0)
    for total in state.totals:
        whole += total
    for feature in range(len(divergences)):
        mass, bits = same_octet(0), same_octet(0)
        for first in range(0, stride, OCTET):
            count = larger(load_octet(state.counts, feature * stride + first), least)
            mass += count
            bits += count * (log2(count) - log2(larger(load_octet(state.totals, first), least)))
        divergences[feature] = summed(bits) / summed(mass) + largest(log2(same_octet(whole / summed(mass))))
