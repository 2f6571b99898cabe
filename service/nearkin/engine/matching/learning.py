"""Learns from a job's own pairs, with no labels, by expectation maximisation. Answers correct the result.

Each round takes the pairs' probabilities, and estimates from them each field's weights, how many records have a match,
and how many have several. Those give new probabilities.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.comparison import LEVELS
from nearkin.engine.matching.competition import compete
from nearkin.engine.matching.scoring import Parameters, Scorer
from nearkin.engine.team import Team

ROUNDS = 6
CERTAIN = 40.0
"""The log-odds of an answer."""
# Every count of levels starts from these, from EQUAL to DIFFERENT, so that a short list gets sensible weights.
_USUAL_IN_MATCHES, _USUAL_IN_OTHERS = np.array([4, 1, 1, 0.5, 0.5, 0.5]), np.array([1, 0.5, 0.5, 1, 2, 4])
_LOWEST_PRIOR, _HIGHEST_PRIOR = 0.003, 10.0
_FIRST_PRIOR = -3.0
"""The first round doubts, since a list of look-alikes could otherwise talk itself into matches."""
_STEPS = np.arange(-60, 61) / 4
_LIKELY_SHIFT = 2.0
"""By how many log-odds the shipped coefficients are usually off."""
_LEVEL_SHAPES = np.array([[0, 1, 0.6, 0.3, -0.2, -0.6, -1], [0, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1]])
"""The ways in which answers may change a field's weights, by level."""
_CHANGE_OF_COEFFICIENT, _CHANGE_OF_FIELD, _CHANGE_OF_PRIOR = 0.4, 0.5, 1.0
"""Standard deviations, before any answer."""


class Known(NamedTuple):
    places: Array  # of the pairs that have an answer
    is_match: Array


class Learnt(NamedTuple):
    parameters: Parameters
    log_odds: Array  # of each pair, in view of its rivals
    offsets: Array  # the part of those that the prior and the rivals gave


def learn(
    scorer: Scorer, sides: list[slice], known: Known, repeats: tuple[float, float], coefficients: Array, team: Team
) -> Learnt:
    """`sides` has the rows of `a` and of `b`, and `repeats` the lowest and the highest value for that parameter."""
    of_features, closeness = scorer.of_features(coefficients), np.minimum(2 * scorer.cosines, 1) ** 2
    usual = _field_weights(scorer, 0 * closeness, 0 * closeness)
    first_guess = Parameters(coefficients, usual, 0 * usual, _FIRST_PRIOR, np.ones(2))
    probability, factors = sigmoid(scorer.log_odds(first_guess, of_features)), np.ones((len(closeness), 2))
    for _ in team.tracked(range(ROUNDS)):
        probability[known.places] = known.is_match
        field_weights = _field_weights(scorer, probability, (1 - probability) * closeness)
        prior, likely_repeats = _match_counts(scorer, sides, probability)
        parameters = Parameters(coefficients, field_weights, 0 * field_weights, prior, likely_repeats.clip(*repeats))
        log_odds = scorer.log_odds(parameters, of_features)
        rivals = np.log(factors[known.places]).sum(axis=1)
        shift = _gap_near_cut(log_odds + np.log(factors[:, 0] * factors[:, 1]))
        parameters = parameters._replace(prior=prior - shift)
        if len(known.places):
            parameters = _corrected(scorer, parameters, known, log_odds[known.places] - shift + rivals)
        log_odds = scorer.log_odds(parameters, None if len(known.places) else of_features)
        odds = obey_and_compete(scorer, log_odds, parameters.repeats, known, factors)
        probability = odds / (1 + odds)
    return Learnt(parameters, np.log(odds), prior + np.log(factors[:, 0] * factors[:, 1]))


def obey_and_compete(scorer: Scorer, log_odds: Array, repeats: Array, known: Known, factors: Array) -> Array:
    """Gives the odds."""
    answered = np.where(known.is_match, CERTAIN, -CERTAIN)
    log_odds[known.places] = answered
    odds = compete(scorer.pairs, log_odds, repeats, scorer.rows, factors)
    odds[known.places] = np.exp(answered)
    return odds


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-log_odds.astype(np.float64).clip(-CERTAIN, CERTAIN))))


def fit_logistic(design: Array, labels: Array, weights: Array, offsets: Array, precisions: Array) -> Array:
    """Finds the likeliest coefficients under a normal prior around 0, by Newton's method.

    scikit-learn's takes no offsets.
    """

    def loss(coefficients: Array) -> float:
        log_odds = design @ coefficients + offsets
        return float(weights @ (np.logaddexp(0, log_odds) - labels * log_odds) + precisions @ coefficients**2 / 2)

    coefficients = np.zeros(design.shape[1])
    for _ in range(30):
        chances, before = sigmoid(design @ coefficients + offsets), loss(coefficients)
        curvature = (design.T * (weights * chances * (1 - chances))) @ design + np.diag(precisions)
        step = np.linalg.solve(curvature, design.T @ (weights * (chances - labels)) + precisions * coefficients)
        while loss(coefficients - step) > before and abs(step).max() > 1e-6:
            step /= 2
        coefficients -= step
        if abs(step).max() < 1e-4:
            break
    return coefficients


def _field_weights(scorer: Scorer, as_match: Array, as_other: Array) -> Array:
    """Gives log(m / u) for each field and level. u is among the close candidates, which are the ones to tell apart."""
    fields, shares = scorer.patterns.shape[1], []
    cells = (scorer.patterns + LEVELS * np.arange(fields)).ravel()
    for weights, usual in ((as_match, _USUAL_IN_MATCHES), (as_other, _USUAL_IN_OTHERS)):
        of_patterns = np.bincount(scorer.pattern_of, weights, len(scorer.patterns))
        counts = np.bincount(cells, of_patterns.repeat(fields), fields * LEVELS).reshape(fields, LEVELS)[:, 1:] + usual
        shares.append(counts / counts.sum(axis=1, keepdims=True))
    return np.pad(np.log(shares[0] / shares[1]), ((0, 0), (1, 0)))


def _match_counts(scorer: Scorer, sides: list[slice], probability: Array) -> tuple[float, Array]:
    """Gives the prior log-odds that a record has a match, and each side's `repeats`.

    Those are 1 if a record's matches are as many as chance would give, and near 0 if it seldom has two.
    """
    against = np.log1p(-probability.clip(max=1 - 1e-9))
    unmatched = np.exp(sum(np.bincount(ends, against, scorer.rows) for ends in scorer.pairs))
    matches, firsts, seconds = probability.sum() * (2 if sides[0] == sides[1] else 1), [], []
    for side in sides:
        without = float(unmatched[side].sum())
        matched = side.stop - side.start - without
        firsts.append(min((matched + 1) / (without + 3), _HIGHEST_PRIOR))
        seconds.append((matches - matched + 0.3) / (matched + 3))
    return float(np.log(max(*firsts, _LOWEST_PRIOR))), 2 * np.array(seconds) / firsts


def _gap_near_cut(log_odds: Array) -> float:
    """Finds a valley between two heaps of log-odds, if a deep one lies near 0. The cut belongs there."""
    bins = (np.rint(4 * log_odds).clip(-61, 61) + 61).astype(np.intp)
    bell = np.exp(-(_STEPS[44:-44] ** 2) / 2)
    density = np.log(np.convolve(4.0 * np.bincount(bins, minlength=123)[1:-1], bell / bell.sum(), "same") + 3)
    lower_heap = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    cost = density - lower_heap + _STEPS**2 / (2 * _LIKELY_SHIFT**2)
    return float(np.average(_STEPS, weights=np.exp(-8 * (cost - cost.min()))))


def _corrected(scorer: Scorer, parameters: Parameters, known: Known, log_odds: Array) -> Parameters:
    """Moves the parameters as little as the answers allow. `log_odds` are the answered pairs', before that."""
    features = scorer.design(known.places, parameters.field_weights)
    shapes = _LEVEL_SHAPES.T[scorer.found.levels[known.places]].reshape(len(features), -1)
    design = np.hstack([features, shapes])
    centre, sizes = design.mean(axis=0), [features.shape[1], shapes.shape[1], 1]
    spreads = np.repeat([_CHANGE_OF_COEFFICIENT, _CHANGE_OF_FIELD, _CHANGE_OF_PRIOR], sizes)
    centred = np.column_stack([design - centre, np.ones(len(design))])
    changes = fit_logistic(centred, known.is_match, np.ones(len(design)), log_odds.clip(-6, 6), spreads**-2)
    of_features, of_fields, (of_prior,) = np.split(changes, np.cumsum(sizes[:2]))
    return parameters._replace(
        coefficients=parameters.coefficients + of_features,
        answer_weights=of_fields.reshape(-1, len(_LEVEL_SHAPES)) @ _LEVEL_SHAPES,
        prior=parameters.prior + of_prior - centre @ changes[:-1],
    )
