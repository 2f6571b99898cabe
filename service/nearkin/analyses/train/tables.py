"""The tables that explain a trained model."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.train.targets import Target
from nearkin.engine.arrays import Array
from nearkin.engine.learning.metrics import class_scores
from nearkin.engine.learning.training import Trained
from nearkin.formats.json_text import json_column

TERMS_EACH_WAY, TERMS_OF_A_CLASS, MISTAKES = 100, 30, 100


def terms_table(trained: Trained, target: Target) -> pa.Table:
    """The terms that speak most for each class or, in a regression, that raise and lower the prediction most."""
    weights = trained.linear.weights
    if target.labels:
        chosen = _heaviest(weights, TERMS_OF_A_CLASS)
    else:
        raising, lowering = _heaviest(np.hstack([weights, -weights]), TERMS_EACH_WAY)
        both = np.concatenate([raising, lowering])
        chosen = [both[np.argsort(-np.abs(weights[both, 0]), kind="stable")]]
    terms, columns = np.concatenate(chosen), np.arange(len(chosen)).repeat([len(own) for own in chosen])
    return pa.table(
        {
            "term": trained.vectorizer.terms.take(terms),
            "weight": weights[terms, columns].astype(np.float64),
            "class": json_column(target.labels or [None]).take(columns),
        }
    )


def classes_table(trained: Trained, target: Target, test: Array) -> pa.Table:
    values, classes = target.targets
    scores = class_scores(values[test], trained.predictions[test], classes)
    sizes = {"size": np.bincount(values[target.labelled], minlength=classes), "tested": scores.size}
    shares = {name: pa.array(getattr(scores, name), from_pandas=True) for name in ("precision", "recall", "f1")}
    return pa.table({"class": json_column(target.labels), **sizes, **shares})


def worst_mistakes(trained: Trained, target: Target) -> Array:
    """The rows that are furthest off, or whose wrong class won most clearly. Many have a wrong target."""
    errors = np.abs(trained.predictions - target.targets.values) * target.labelled
    wrong = np.flatnonzero(errors)
    gravity = (trained.confidences if target.labels else errors)[wrong]
    return wrong[np.argsort(-gravity, kind="stable")[:MISTAKES]]


def _heaviest(weights: Array, count: int) -> list[Array]:
    """For each column, the rows of its largest positive weights, heaviest first."""
    # A sample's cut is no higher than the whole's, and spares sorting nearly all of a column.
    sample = weights[:: 1 + len(weights) // 20_000]
    floors = np.partition(sample, -count, axis=0)[-count] if len(sample) > count else np.zeros(weights.shape[1])
    rows, columns = np.divmod(np.flatnonzero(weights >= np.maximum(floors, np.finfo(np.float32).tiny)), len(floors))
    order = np.lexsort((-weights[rows, columns], columns))
    return [own[:count] for own in np.split(rows[order], np.bincount(columns, minlength=len(floors)).cumsum()[:-1])]
