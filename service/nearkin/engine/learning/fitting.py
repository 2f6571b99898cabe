"""Fits an algorithm on some rows, and reads predictions off its scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_matrix
from nearkin.engine.learning.bayes import fit_bayes
from nearkin.engine.learning.dual import fit_dual
from nearkin.engine.learning.linear import Linear
from nearkin.engine.learning.ridge import fit_ridge
from nearkin.engine.lsa import fit_components, project
from nearkin.engine.team import Team, row_ranges
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import Recipe

MOST_WEIGHTS = 250_000_000
WITH_PROBABILITIES = frozenset({"logistic", "naive_bayes"})
_SCORES_AT_ONCE = 1 << 21


class Targets(NamedTuple):
    values: Array  # (rows): float64 numbers, or int64 classes
    classes: int  # 0 for a regression

    def baseline(self, rows: Array) -> float | int:
        """The best guess that does not read the text."""
        return int(np.bincount(self.values[rows]).argmax()) if self.classes else float(self.values[rows].mean())


class Fit(NamedTuple):
    linear: Linear
    classes: Array | None  # each column's class: those that the training rows have

    def predict(self, features: Matrix, team: Team) -> tuple[Array, Array]:
        """The predictions and, of a classifier, the softmax of each winner's score."""
        if self.classes is None:
            return self.linear.scores(features, team)[:, 0], np.zeros(features.rows)
        blocks = [
            (scores.argmax(axis=1), softmax(scores).max(axis=1)) for scores in score_blocks(self.linear, features, team)
        ]
        winners, confidences = map(np.concatenate, zip(*blocks, strict=True))
        return self.classes[winners], confidences


def score_blocks(linear: Linear, features: Matrix, team: Team) -> Iterator[Array]:
    """A bounded number of rows at a time, however many classes there are."""
    ranges = row_ranges(np.arange(features.rows + 1), _SCORES_AT_ONCE // len(linear.intercepts))
    for start, stop in team.tracked(ranges):
        yield linear.scores(features.between(start, stop), team)


def softmax(scores: Array) -> Array:
    shares: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def fit_alphas(
    features: Matrix, width: int, targets: Targets, recipe: Recipe, alphas: list[float], rough: bool, team: Team
) -> Iterator[Fit]:
    """One fit for each of the falling `alphas`, good until the next is asked for.

    A `rough` fit stops once more work would hardly change a metric.
    """
    classes, values = None, targets.values
    if targets.classes:
        classes, values = np.unique(values, return_inverse=True)
        _check_size(width, features.rows, len(classes))
    components = None
    if recipe.vectorizer.lsa and width:
        components = fit_components(features, width, recipe.vectorizer.lsa, team.during(0, 0))
        features, width = (
            as_matrix(project(features, components, team.during(0, 0)).astype(np.float32)),
            components.shape[1],
        )

    if classes is None:
        path = fit_ridge(features, width, values, alphas, rough, team)
    elif recipe.algorithm == "naive_bayes":
        path = fit_bayes(features, width, values, _emphasis(values, recipe), alphas, team)
    else:
        logistic = recipe.algorithm == "logistic"
        path = fit_dual(features, width, values, _emphasis(values, recipe), alphas, logistic, rough, team)
    for linear in path:
        if components is not None:  # a projection is linear too, so the weights can go back onto the terms
            linear = Linear.of(components @ linear.weights, linear.intercepts, linear.converged)
        yield Fit(linear, classes)


def _emphasis(labels: Array, recipe: Recipe) -> Array:
    sizes = np.bincount(labels)
    return (sizes.mean() / sizes)[labels] if recipe.class_weight else np.ones(len(labels))


def _check_size(terms: int, rows: int, classes: int) -> None:
    if max(terms, rows) * classes > MOST_WEIGHTS:
        most = f"{MOST_WEIGHTS // classes:,}"
        size, advice = (terms, f"Set `max_features` to {most}") if terms > rows else (rows, f"Train on {most}")
        detail = f"{classes:,} classes times {size:,} {'terms' if terms > rows else 'documents'} pass the limit"
        raise Problem(Code.RESULT_TOO_LARGE, f"{detail} of {MOST_WEIGHTS:,}. {advice} at most.")
