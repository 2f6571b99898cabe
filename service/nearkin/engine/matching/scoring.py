"""Turns comparisons into log-odds, and says how much each field gave.

The model is logistic. Beside features that name no field, it has the sum of the fields' weights, as in Fellegi and
Sunter (1969): the log of how much more often matches have a field's level of agreement than other candidates do.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.matching.coefficients import COEFFICIENTS
from nearkin.engine.matching.comparison import BLANK, Comparisons, Feature
from nearkin.engine.matching.copies import says_enough
from nearkin.engine.matching.pairs import NONE, Pairs, best_pairs
from nearkin.engine.matching.records import DATE, EMAIL, PERSON, PHONE

SHIPPED = np.array(list(COEFFICIENTS.values()))
IDENTICAL = 5.0
"""The lowest log-odds of identical records. Whatever else is in the list, people expect those to match."""
BACKGROUND = 0.2
"""A cosine that unrelated records often have. A pair with less is no candidate."""
_BACKGROUND_RANK = 5
_OF_ONE_KIND = {
    Feature.SAME_DATE: DATE,
    Feature.OTHER_DATE: DATE,
    Feature.SAME_EMAIL: EMAIL,
    Feature.SAME_PHONE: PHONE,
    Feature.SAME_PERSON: PERSON,
    Feature.OTHER_PERSON: PERSON,
}


class Parameters(NamedTuple):
    """What is learnt from one job's records and answers."""

    coefficients: Array  # in the order of COEFFICIENTS
    field_weights: Array  # (fields + 1, LEVELS): log(m / u)
    answer_weights: Array  # (fields + 1, LEVELS): what the answers add to the log-odds
    shift: float  # what the job's own scores and its answers add to all log-odds
    prior: float  # the log-odds that a record has a match
    repeats: Array  # (2): for `a` and `b`, by what a record's first match multiplies the odds of another


class Scorer:
    """Holds what never changes about some compared pairs, and scores them under any parameters."""

    def __init__(self, found: Comparisons, rows: int, asking_side: int | None) -> None:
        """`asking_side` is 0 if the records of `a` look for a match, 1 if those of `b` do, and None in one list."""
        self.found, self.rows = found, rows
        self.pairs = Pairs(found.a, found.b)
        # Far fewer patterns of levels occur than pairs, so the fields' weights are summed once for each.
        width = found.levels.shape[1]
        coded = pa.FixedSizeBinaryArray.from_buffers(pa.binary(width), len(found.a), [None, pa.py_buffer(found.levels)])
        coded = coded.dictionary_encode()
        self.pattern_of = coded.indices.to_numpy().astype(np.intp)
        self.patterns = np.zeros((len(coded.dictionary), width), np.intp)
        self.patterns[self.pattern_of] = found.levels
        compared = (self.patterns[:, :-1] != BLANK).sum(axis=1)[self.pattern_of]
        self._identical = np.flatnonzero(found.is_identical & says_enough(compared, width - 1))
        self._context = self._context_features(compared, asking_side)

    def log_odds(self, parameters: Parameters, of_features: Array | None = None) -> Array:
        """Scores each pair by itself. `of_features` saves time, if the coefficients are as they were."""
        if of_features is None:
            of_features = self.of_features(parameters.coefficients)
        of_patterns = self._pattern_features(parameters.field_weights) @ parameters.coefficients[-2:]
        of_patterns += self._looked_up(parameters.answer_weights).sum(axis=1) + parameters.shift + parameters.prior
        log_odds: Array = of_features + of_patterns[self.pattern_of]
        log_odds[self._identical] = log_odds[self._identical].clip(min=IDENTICAL)
        return log_odds

    def of_features(self, coefficients: Array) -> Array:
        # BLAS would be quicker, but its digits may depend on the number of threads.
        own, context = np.split(coefficients[:-2].astype(np.float32), [len(Feature)])
        return np.asarray(np.einsum("ij,j", self.found.features, own) + np.einsum("ji,j", self._context, context))

    def design(self, places: Array, field_weights: Array) -> Array:
        """Gives some pairs' features, in the order of COEFFICIENTS."""
        of_patterns = self._pattern_features(field_weights)[self.pattern_of[places]]
        return np.hstack([self.found.features[places], self._context[:, places].T, of_patterns])

    def evidence(self, places: Array, parameters: Parameters, kinds: Array) -> Array:
        """Shares the log-odds out among the fields, in bits. What is left is the prior, and the pair's rivals."""
        weights, (per_weight, per_agreement) = self._looked_up(parameters.field_weights), parameters.coefficients[-2:]
        agreeing = weights.clip(min=0)
        sums = agreeing.sum(axis=1, keepdims=True)
        by_level = per_weight / 4 * weights + per_agreement * agreeing * np.log1p(sums) / sums.clip(min=1e-9)
        by_level = (by_level + self._looked_up(parameters.answer_weights)).astype(np.float32)[self.pattern_of[places]]
        evidence, of_codes = by_level[:, :-1], by_level[:, -1]

        features, coefficients = self.found.features[places], parameters.coefficients[: len(Feature)].astype(np.float32)
        for feature, kind in _OF_ONE_KIND.items():
            if (own := kinds == kind).any():
                is_compared = self.found.levels[places, :-1][:, own] != BLANK
                evidence[:, own] += _shared_out(coefficients[feature] * features[:, feature], is_compared)
            coefficients[feature] = 0
        for side, sign in enumerate((1, -1)):  # what speaks for a pair goes to the words that were found
            total = np.einsum("ij,j", features, (sign * coefficients).clip(min=0)) + (sign * of_codes).clip(min=0)
            evidence += _shared_out(sign * total, self.found.shares[places, side])
        return np.asarray(evidence / np.float32(np.log(2)))

    @cached_property
    def cosines(self) -> Array:
        return np.ascontiguousarray(self.found.features[:, Feature.COSINE])

    def _looked_up(self, table: Array) -> Array:
        return np.asarray(table[np.arange(len(table)), self.patterns])

    def _pattern_features(self, field_weights: Array) -> Array:
        """Fields are seldom independent, so the sum of those that agree counts less and less as it grows."""
        weights = self._looked_up(field_weights)
        return np.column_stack([weights.sum(axis=1) / 4, np.log1p(weights.clip(min=0).sum(axis=1))])

    def _context_features(self, compared: Array, asking_side: int | None) -> Array:
        """A pair is the likelier the further it leads its records' other candidates."""
        best, pairs = best_pairs(self.pairs, self.cosines, self.rows, _BACKGROUND_RANK + 1), len(self.cosines)
        cosines = np.append(self.cosines, np.float32(BACKGROUND))
        assert NONE == -1  # which reads the last of those

        def other(ends: Array, rank: int) -> Array:
            """Gives the cosine of the record's other candidate with this rank, from 1."""
            at_rank, after = cosines[best[:, rank - 1]][ends], cosines[best[:, rank]][ends]
            return np.where(self.cosines >= at_rank, np.minimum(after, self.cosines), at_rank)

        sides = self.pairs if asking_side is None else self.pairs[asking_side : asking_side + 1]
        context = np.zeros((5, pairs), np.float32)
        context[0] = self.found.features[:, Feature.CONTAINMENT] / compared.clip(min=1)
        context[1] = 0 if asking_side is None else 3 * (self.cosines - other(sides[0], 1))
        context[2] = 3 * (self.cosines - sum(other(ends, _BACKGROUND_RANK) for ends in sides) / len(sides))
        context[3], context[4] = asking_side is None, 1
        return context


def _shared_out(totals: Array, shares: Array) -> Array:
    sums = np.einsum("ij->i", shares, dtype=np.float32)
    return np.asarray(shares * (totals / sums.clip(min=1))[:, None])
