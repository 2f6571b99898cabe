"""Fits one recipe several times: without each part of the documents, to predict that part, and then on all."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.learning.crew import one_thread_each
from nearkin.engine.learning.features import Sample
from nearkin.engine.learning.fitting import Targets, fit_alphas
from nearkin.engine.learning.linear import Linear
from nearkin.engine.learning.splits import TEST, UNLABELLED, Split
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Counted
from nearkin.engine.tfidf import FittedVectorizer
from nearkin.schema.models import Recipe


class Trained(NamedTuple):
    vectorizer: FittedVectorizer
    linear: Linear  # fitted on every document that has a target
    predictions: Array  # (rows), each from a fit that did not see its row
    confidences: Array  # (rows)
    empty: int


def train_recipe(counted: Counted, targets: Targets, split: Split, recipe: Recipe, team: Team) -> Trained:
    predictions, confidences = np.zeros_like(targets.values), np.zeros(len(targets.values))
    options, places = recipe.vectorizer, [UNLABELLED, TEST, *range(split.folds)]
    teams = one_thread_each(team, len(places))

    def fit_without(part: int) -> Trained | None:
        place, own_team = places[part], teams[part]
        own_team.report(0)
        training, asked = split.labelled_rows(without=place), split.rows(place)
        sample = Sample(counted, training, asked, options, own_team)
        kept = sample.select(options)
        if place == UNLABELLED and not kept.any():  # a fold without terms only falls back on its intercepts
            raise sample.no_terms(options)
        features, others = sample.features(kept, options.norm)
        vectorizer = sample.vectorizer(kept, options) if place == UNLABELLED else None
        del sample

        own_targets = targets._replace(values=targets.values[training])
        rough = vectorizer is None
        fit = next(fit_alphas(features, int(kept.sum()), own_targets, recipe, [recipe.alpha], rough, own_team))
        predictions[asked], confidences[asked] = fit.predict(others, own_team.during(1, 1))
        if vectorizer is None:
            return None
        empty = sum(int((np.diff(matrix.offsets) == 0).sum()) for matrix in (features, others))
        return Trained(vectorizer, fit.linear, predictions, confidences, empty)

    trained = team.map(fit_without, range(len(places)))[0]
    assert trained
    return trained
