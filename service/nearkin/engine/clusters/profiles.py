"""Finished clusters in a sparse form, which places any document with one product."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.clusters.mixture import SMOOTHING, rarities
from nearkin.engine.team import Team

CELLS_AT_ONCE = 1 << 20


class Profiles(NamedTuple):
    """A row's fit with a cluster is `row @ gains + (row @ weights) * baselines`."""

    gains: Any  # sparse (features, clusters)
    weights: Array  # (features)
    baselines: Array  # (clusters): the fit of a feature that the cluster lacks

    @classmethod
    def of(cls, counts: Any, weights: Array) -> "Profiles":
        """`counts` is sparse (clusters, features)."""
        totals, gains = counts.sum(axis=1), counts.T.tocsr()
        smoothing, sizes = SMOOTHING * totals.mean(), np.diff(gains.indptr)
        lifts = gains.data * np.repeat(rarities(gains.sum(axis=1)) / smoothing, sizes)
        gains.data = (np.log2(1 + lifts) * np.repeat(weights, sizes)).astype(np.float32)
        return cls(gains, weights.astype(np.float32), np.log2(smoothing / (totals + smoothing)))

    @classmethod
    def of_centroids(cls, sums: Any) -> "Profiles":
        """Under which the fit is the cosine with a row of the sparse `sums`, as in K-Means."""
        lengths = np.sqrt(sums.power(2).sum(axis=1))
        gains = sums.multiply(1 / np.maximum(lengths, 1e-20)[:, None]).T.tocsr()
        return cls(gains, np.zeros(sums.shape[1], np.float32), np.zeros(len(lengths)))

    def place(self, rows: Any, team: Team) -> Array:
        """The cluster that each sparse row fits best."""
        labels, step = np.empty(rows.shape[0], np.int32), max(1, CELLS_AT_ONCE // len(self.baselines))

        def place_some(first: int) -> None:
            team.report(first / len(labels))
            part = rows[first : first + step]
            fits = (part @ self.gains).toarray() + np.outer(part @ self.weights, self.baselines)
            labels[first : first + step] = fits.argmax(axis=1)

        team.map(place_some, range(0, len(labels), step))
        return labels
