"""scikit-learn's metrics, without its checks on the input, which take longer than a trial does."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array

LOWER_IS_BETTER = frozenset({"mae", "mse"})


class ClassScores(NamedTuple):
    size: Array
    precision: Array  # NaN for a class that was never predicted
    recall: Array  # NaN for one that never occurred
    f1: Array  # NaN for one that did neither


def class_scores(actual: Array, predicted: Array, classes: int) -> ClassScores:
    size, claimed, right = (
        np.bincount(labels, minlength=classes) for labels in (actual, predicted, actual[actual == predicted])
    )
    with np.errstate(invalid="ignore"):
        return ClassScores(size, right / claimed, right / size, 2 * right / (size + claimed))


def measure(actual: Array, predicted: Array, classes: int) -> dict[str, float | None]:
    """With no classes, of a regression. A metric that is undefined is None."""
    if classes:
        f1 = class_scores(actual, predicted, classes).f1
        return {"accuracy": float((actual == predicted).mean()), "macro_f1": float(np.nanmean(f1))}
    errors = predicted - actual
    mse, variance = float(np.square(errors).mean()), float(actual.var()) if np.ptp(actual) else 0.0
    return {"mae": float(np.abs(errors).mean()), "mse": mse, "r2": 1 - mse / variance if variance else None}
