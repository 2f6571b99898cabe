"""Multinomial naive Bayes, as scikit-learn's `MultinomialNB`. Every `alpha` smooths the same sums."""

from collections.abc import Iterator

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.learning.linear import Linear
from nearkin.engine.team import Team


def fit_bayes(
    features: Matrix, width: int, labels: Array, emphasis: Array, alphas: list[float], team: Team
) -> Iterator[Linear]:
    sizes, lengths = np.bincount(labels, emphasis), np.diff(features.offsets)
    cells = features.terms * np.int64(len(sizes)) + labels.repeat(lengths)
    sums = np.bincount(cells, features.values * emphasis.repeat(lengths), width * len(sizes)).reshape(width, len(sizes))
    for alpha in team.tracked(alphas):
        weights = np.log(sums + alpha)
        weights -= np.log(sums.sum(axis=0) + alpha * max(width, 1))
        # What a term gives to all classes alike changes no probability. Without it, a weight says what the term means.
        weights -= weights.mean(axis=1, keepdims=True)
        yield Linear.of(weights, np.log(sizes / sizes.sum()))
