"""Learns from a job's own pairs, with no labels, by expectation maximisation. Answers correct the result.

Each round takes the pairs' probabilities, and estimates from them each field's weights, how many records have a match,
and how many have several. Those give new probabilities.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.competition import compete
from nearkin.engine.matching.levels import LEVELS
from nearkin.engine.matching.scoring import Learnt, Scorer
from nearkin.engine.team import Team

ROUNDS, _ROUNDS_WITH_ANSWERS = 6, 4
CERTAIN = 40.0
"""The log-odds of an answer."""
# Every count of levels starts from these, from EQUAL to DIFFERENT, so that a short list gets sensible weights.
_USUAL_IN_MATCHES, _USUAL_IN_OTHERS = np.array([4, 1, 1, 0.5, 0.5, 0.5]), np.array([1, 0.5, 0.5, 1, 2, 4])
_LOWEST_PRIOR, _HIGHEST_PRIOR = 0.01, 10.0
_FIRST_PRIOR = -3.0
"""The first round doubts, since a list of look-alikes could otherwise talk itself into matches."""
_SAME_PRIOR = 0.5
"""A saved prior that is so near the one that a later job finds is kept."""
_ENOUGH_PAIRS = 100_000
_STEP = 0.25
_STEPS = np.arange(-60, 61) * _STEP
_LIKELY_SHIFTS = np.where(_STEPS < 0, 2.0, 0.7)
"""By how many log-odds the cut may be off. A valley above it often lies only between two kinds of true match."""
_LEVEL_SHAPES = np.array([[0, 1, 0.6, 0.3, -0.2, -0.6, -1], [0, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1]])
"""The ways in which answers may change a field's weights, by level."""
_CHANGE_OF_COEFFICIENT, _CHANGE_OF_FIELD, _CHANGE_OF_SHIFT = 0.4, 0.5, 1.0
"""Standard deviations, before any answer."""


class AnsweredPairs(NamedTuple):
    places: Array = np.zeros(0, np.intp)  # of the pairs that have an answer, which are the first pairs
    is_match: Array = np.zeros(0, np.bool_)

    @property
    def log_odds(self) -> Array:
        return np.where(self.is_match, CERTAIN, -CERTAIN)


class CandidateSet(NamedTuple):
    """Has a job's compared pairs, and all else that it learns from."""

    scorer: Scorer
    sides: tuple[Array, ...]  # the rows of one list, or those of `a` and those of `b`
    answered: AnsweredPairs
    repeats: tuple[float, float]  # the lowest and the highest value of that parameter

    @property
    def records(self) -> int:
        return sum(map(len, self.sides))

    def sample(self) -> "CandidateSet":
        """Keeps evenly spread rows of long lists, with all their pairs. Those teach as much as the rest would."""
        if (step := len(self.scorer.pattern_of) // _ENOUGH_PAIRS) < 3:
            return self
        sides, is_chosen = tuple(rows[::step] for rows in self.sides), np.zeros(self.scorer.rows, np.bool_)
        is_chosen[np.concatenate(sides)] = True
        is_kept = is_chosen[self.scorer.pairs.a] | is_chosen[self.scorer.pairs.b]
        is_kept[self.answered.places] = True
        return self._replace(scorer=self.scorer.only(np.flatnonzero(is_kept)), sides=sides)


def learn(candidates: CandidateSet, coefficients: Array, team: Team) -> Learnt:
    scorer, _, answered, _ = candidates = candidates.sample()
    of_features, closeness = scorer.of_features(coefficients), np.minimum(2 * scorer.found.cosines, 1) ** 2
    usual, factors = _field_weights(scorer, 0 * closeness, 0 * closeness), np.ones((len(closeness), 2))
    learnt = Learnt(coefficients, usual, 0 * usual, 0.0, _FIRST_PRIOR, np.ones(2))
    probability, rivals = sigmoid(scorer.log_odds(learnt, of_features)), np.zeros(len(closeness))
    for turn in team.tracked(range(ROUNDS + _ROUNDS_WITH_ANSWERS * bool(len(answered.places)))):
        if turn:
            log_odds = scorer.log_odds(learnt, None if turn > ROUNDS else of_features)
            rivals = _rivals(scorer, log_odds, learnt.repeats, answered, factors)
            probability = sigmoid(log_odds + rivals)
        probability[answered.places] = answered.is_match
        field_weights = _field_weights(scorer, probability, (1 - probability) * closeness)
        prior, repeats = _match_counts(candidates, probability)
        # Answers can raise all log-odds. Second matches would then seem common, and that would breed more of them.
        learnt = Learnt(
            coefficients, field_weights, 0 * usual, 0.0, prior, repeats if turn < ROUNDS else learnt.repeats
        )
        log_odds = scorer.log_odds(learnt, of_features) + rivals
        learnt = learnt._replace(shift=-_gap_near_cut(log_odds))
        if turn >= ROUNDS:
            learnt = _corrected(scorer, learnt, answered, log_odds[answered.places] + learnt.shift)
    return learnt


def adapted(candidates: CandidateSet, saved: Learnt) -> Learnt:
    """Keeps what was learnt from other lists, but for how many records have a match, where that plainly differs."""
    candidates = candidates.sample()
    learnt = saved = saved._replace(repeats=saved.repeats.clip(*candidates.repeats))
    for _ in range(ROUNDS):
        found = _match_counts(candidates, sigmoid(score(candidates.scorer, learnt, candidates.answered)))[0]
        if (prior := min(max(saved.prior, found - _SAME_PRIOR), found + _SAME_PRIOR)) == learnt.prior:
            break
        learnt = saved._replace(prior=prior)
    return learnt


def score(scorer: Scorer, learnt: Learnt, answered: AnsweredPairs) -> Array:
    """Gives each pair's log-odds in view of its rivals, and CERTAIN for or against where it has an answer."""
    log_odds = scorer.log_odds(learnt)
    rivals = _rivals(scorer, log_odds, learnt.repeats, answered, np.ones((len(log_odds), 2)), sweeps=8)
    log_odds = (log_odds + rivals).clip(2 - CERTAIN, CERTAIN - 2)
    log_odds[answered.places] = answered.log_odds
    return np.asarray(log_odds)


def _rivals(
    scorer: Scorer, log_odds: Array, repeats: Array, answered: AnsweredPairs, factors: Array, sweeps: int = 2
) -> Array:
    odds = np.exp(log_odds.clip(-CERTAIN, CERTAIN))
    odds[answered.places] = np.exp(answered.log_odds)
    return compete(scorer.pairs, odds, repeats, scorer.rows, factors, sweeps)


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-log_odds.astype(np.float64).clip(-CERTAIN, CERTAIN))))


def fit_logistic(
    design: Array, labels: Array, weights: Array, offsets: Array, spreads: Array, bounds: Any = None
) -> Array:
    """Finds the likeliest coefficients under a normal prior around 0. scikit-learn's takes no offsets."""
    from scipy.optimize import minimize

    def loss_and_slope(coefficients: Array) -> tuple[float, Array]:
        log_odds, pull = design @ coefficients + offsets, coefficients / spreads**2
        loss = weights @ (np.logaddexp(0, log_odds) - labels * log_odds) + pull @ coefficients / 2
        return loss, (weights * (sigmoid(log_odds) - labels)) @ design + pull

    return np.asarray(minimize(loss_and_slope, np.zeros(len(spreads)), method="L-BFGS-B", jac=True, bounds=bounds).x)


def _field_weights(scorer: Scorer, as_match: Array, as_other: Array) -> Array:
    """Gives log(m / u) for each field and level. u is among the close candidates, which are the ones to tell apart."""
    fields, shares = scorer.patterns.shape[1], []
    cells = (scorer.patterns + LEVELS * np.arange(fields)).ravel()
    for weights, usual in ((as_match, _USUAL_IN_MATCHES), (as_other, _USUAL_IN_OTHERS)):
        of_patterns = np.bincount(scorer.pattern_of, weights, len(scorer.patterns))
        counts = np.bincount(cells, of_patterns.repeat(fields), fields * LEVELS).reshape(fields, LEVELS)[:, 1:] + usual
        shares.append(counts / counts.sum(axis=1, keepdims=True))
    # Where most look-alikes share an address, a move would otherwise speak for a match.
    weights = _falling(np.log(shares[0] / shares[1]), shares[0] + shares[1])
    return np.pad(weights, ((0, 0), (1, 0)))


def _falling(weights: Array, masses: Array) -> Array:
    """Gives the nearest weights that never rise from one level to the next. That is isotonic regression."""
    sums, totals = (np.pad(each.cumsum(axis=1), ((0, 0), (1, 0))) for each in (weights * masses, masses))
    is_span = np.triu(np.ones((weights.shape[1],) * 2, np.bool_))  # from a first level to a last one
    spanned = np.where(is_span, totals[:, None, 1:] - totals[:, :-1, None], 1)
    means = np.where(is_span, (sums[:, None, 1:] - sums[:, :-1, None]) / spanned, -np.inf)
    highest = np.maximum.accumulate(means[:, :, ::-1], axis=2)[:, :, ::-1]
    return np.asarray(np.where(is_span, highest, np.inf).min(axis=1))


def _match_counts(candidates: CandidateSet, probability: Array) -> tuple[float, Array]:
    """Gives the prior log-odds that a record has a match, and each side's `repeats`.

    Those are 1 if a record's matches are as many as chance would give, and near 0 if it seldom has two.
    """
    scorer, sides, _, repeats = candidates
    against = np.log1p(-probability.clip(max=1 - 1e-9))
    none, matches = (
        np.bincount(np.concatenate(scorer.pairs), np.tile(each, 2), scorer.rows) for each in (against, probability)
    )
    firsts, seconds = [], []
    for rows in (sides[0], sides[-1]):
        unmatched = float(np.exp(none[rows]).sum())
        matched = len(rows) - unmatched
        firsts.append(min((matched + 1) / (unmatched + 3), _HIGHEST_PRIOR))
        seconds.append((matches[rows].sum() - matched + 0.3) / (matched + 3))
    return float(np.log(max(*firsts, _LOWEST_PRIOR))), (2 * np.array(seconds) / firsts).clip(*repeats)


def _gap_near_cut(log_odds: Array) -> float:
    """Finds a valley between two heaps of log-odds, if a deep one lies near 0. The cut belongs there."""
    counts = np.histogram(log_odds, len(_STEPS), (_STEPS[0] - _STEP / 2, _STEPS[-1] + _STEP / 2))[0]
    bell = np.exp(-(_STEPS[abs(_STEPS) <= 4] ** 2) / 2)
    density = np.log(np.convolve(counts / _STEP, bell / bell.sum(), "same") + 3)  # so that a few pairs make no heap
    lower_heap = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    cost = density - lower_heap + _STEPS**2 / (2 * _LIKELY_SHIFTS**2)
    # A soft minimum, or the cut would jump when one record is added.
    return float(np.average(_STEPS, weights=np.exp(-8 * (cost - cost.min()))))


def _corrected(scorer: Scorer, learnt: Learnt, answered: AnsweredPairs, log_odds: Array) -> Learnt:
    """Changes what was learnt as little as the answers allow. `log_odds` are the answered pairs', before that."""
    features = scorer.design(answered.places, learnt.field_weights)
    shapes = _LEVEL_SHAPES.T[scorer.found.levels[answered.places]].reshape(len(features), -1)
    design = np.hstack([features, shapes])
    centre, sizes = design.mean(axis=0), [features.shape[1], shapes.shape[1], 1]
    spreads = np.repeat([_CHANGE_OF_COEFFICIENT, _CHANGE_OF_FIELD, _CHANGE_OF_SHIFT], sizes)
    centred = np.column_stack([design - centre, np.ones(len(design))])
    changes = fit_logistic(centred, answered.is_match, np.ones(len(design)), log_odds.clip(-6, 6), spreads)
    of_features, of_fields, (of_shift,) = np.split(changes, np.cumsum(sizes[:2]))
    return learnt._replace(
        coefficients=learnt.coefficients + of_features,
        answer_weights=of_fields.reshape(-1, len(_LEVEL_SHAPES)) @ _LEVEL_SHAPES,
        shift=learnt.shift + of_shift - centre @ changes[:-1],
    )
