"""Fits one recipe several times: without each part of the documents, to predict that part, and then on all."""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.learning.counts import Counted
from nearkin.engine.learning.features import Sample
from nearkin.engine.learning.fitting import Targets, fit_alphas
from nearkin.engine.learning.linear import Linear
from nearkin.engine.learning.splits import TEST, UNLABELLED, Split
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team
from nearkin.engine.tfidf import FittedVectorizer
from nearkin.schema.models import Recipe


class FinalFit(NamedTuple):
    """The fit on every document that has a target."""

    vectorizer: FittedVectorizer
    linear: Linear
    empty: int  # how many documents have none of its terms


class Trained(NamedTuple):
    vectorizer: FittedVectorizer
    linear: Linear
    empty: int
    predictions: Array  # (rows), each from a fit that did not see its row
    confidences: Array  # (rows)


def train_recipe(counted: Counted, targets: Targets, split: Split, recipe: Recipe, stages: Stages) -> Trained:
    """Each fit is a partition. The final one takes longest, and so starts first."""
    places = [UNLABELLED, TEST, *range(split.folds)]
    outcomes = stages.map(partial(_fit_without, counted, targets, split, recipe), places)
    predictions, confidences = np.zeros_like(targets.values), np.zeros(len(targets.values))
    for place, (predicted, _) in zip(places, outcomes, strict=True):
        asked = split.rows(place)
        predictions[asked], confidences[asked] = predicted
    final = outcomes[0][1]
    assert final
    return Trained(*final, predictions, confidences)


@task
def _fit_without(
    counted: Counted, targets: Targets, split: Split, recipe: Recipe, place: int, team: Team
) -> tuple[tuple[Array, Array], FinalFit | None]:
    """Gives the predictions and confidences of the rows that it left out."""
    options, training = recipe.vectorizer, split.labelled_rows(without=place)
    sample = Sample(counted, training, split.rows(place), options, team)
    kept = sample.select(options)
    if place == UNLABELLED and not kept.any():  # a fold without terms only falls back on its intercepts
        raise sample.no_terms(options)
    features, others = sample.features(kept, options.norm)
    vectorizer = sample.vectorizer(kept, options) if place == UNLABELLED else None
    del sample

    own_targets, rough = targets._replace(values=targets.values[training]), vectorizer is None
    fit = next(fit_alphas(features, int(kept.sum()), own_targets, recipe, [recipe.alpha], rough, team))
    predicted = fit.predict(others, team.during(1, 1))
    if vectorizer is None:
        return predicted, None
    empty = sum(int((np.diff(matrix.offsets) == 0).sum()) for matrix in (features, others))
    return predicted, FinalFit(vectorizer, fit.linear, empty)
