"""Turns comparisons into log-odds, and says how much each field gave.

The model is logistic. Beside features that name no field, it has the sum of the fields' weights, as in Fellegi and
Sunter (1969): the log of how much more often matches have a field's level of agreement than other candidates do.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.matching.coefficients import COEFFICIENTS
from nearkin.engine.matching.comparison import FEATURE_STEP, Comparisons
from nearkin.engine.matching.copies import says_enough
from nearkin.engine.matching.features import FEATURES
from nearkin.engine.matching.levels import BLANK
from nearkin.engine.matching.lists import CODE, DATE, EMAIL, PERSON, PHONE
from nearkin.engine.matching.pairs import Pairs, best_scores
from nearkin.engine.matching.records import Records
from nearkin.engine.team import Team

_OF_CONTEXT = "lead_over_rival", "lead_over_background", "one_list", "constant"
_OF_PATTERNS = "field_weights", "agreeing_fields"
NAMES = *FEATURES, *_OF_CONTEXT, *_OF_PATTERNS
"""A saved matcher has its coefficients in this order."""
SHIPPED = np.array([COEFFICIENTS[name] for name in NAMES])
IDENTICAL = 5.0
"""The lowest log-odds of identical records. Whatever else is in the list, people expect those to match."""
BACKGROUND = 0.2
"""A cosine that unrelated records often have. A pair with less is no candidate."""
_BACKGROUND_RANK, _HIGHEST_BACKGROUND = 5, 0.55
"""Where a record has many closer candidates than that, they are as likely its own entity as look-alikes."""
_WEIGHT_UNIT = 0.25
"""Brings the sum of the fields' weights to the size of the other features."""
_KINDS = {"person": PERSON, "date": DATE, "identifier": CODE, "email": EMAIL, "phone": PHONE}
"""A feature whose name ends so comes from the fields of this kind."""
_AT_ONCE = 1 << 14


class Learnt(NamedTuple):
    """What is learnt from one job's records and answers."""

    coefficients: Array  # in the order of NAMES
    field_weights: Array  # (fields + 1, LEVELS): log(m / u)
    answer_weights: Array  # (fields + 1, LEVELS): what the answers add to the log-odds
    shift: float  # what the job's own scores and its answers add to all log-odds
    prior: float  # the log-odds that a record has a match
    repeats: Array  # (2): for `a` and `b`, by what a record's first match multiplies the odds of another


@dataclass(frozen=True)
class Scorer:
    """Holds what never changes about some compared pairs, and scores them under whatever is learnt."""

    found: Comparisons
    context: Array  # float32 (_OF_CONTEXT, pairs)
    patterns: Array  # (patterns, fields + 1): the distinct rows of levels, which are far fewer than the pairs
    pattern_of: Array  # (pairs)
    rows: int
    kinds: Array

    @classmethod
    def of(cls, found: Comparisons, records: Records, asking_side: int | None) -> "Scorer":
        """`asking_side` is 0 if the records of `a` look for a match, 1 if those of `b` do, and None in one list."""
        width = found.levels.shape[1]
        levels = pa.FixedSizeBinaryArray.from_buffers(
            pa.binary(width), len(found.a), [None, pa.py_buffer(found.levels)]
        )
        coded = levels.dictionary_encode()
        patterns = np.frombuffer(coded.dictionary.buffers()[1], np.uint8, len(coded.dictionary) * width).reshape(
            -1, width
        )
        pattern_of = coded.indices.to_numpy()
        found.is_identical[:] &= says_enough((patterns[:, :-1] != BLANK).sum(axis=1), records.fields)[pattern_of]
        return cls(found, _context(found, records, asking_side), patterns, pattern_of, records.rows, records.kinds)

    @property
    def pairs(self) -> Pairs:
        return self.found.pairs

    def only(self, places: Array) -> "Scorer":
        context = self.context.take(places, axis=1)
        return replace(self, found=self.found.take(places), context=context, pattern_of=self.pattern_of[places])

    def log_odds(self, learnt: Learnt, of_features: Array | None = None) -> Array:
        """Scores each pair by itself. `of_features` saves time, if the coefficients are as they were."""
        if of_features is None:
            of_features = self.of_features(learnt.coefficients)
        of_patterns = self._pattern_features(learnt.field_weights) @ learnt.coefficients[-len(_OF_PATTERNS) :]
        of_patterns += self._looked_up(learnt.answer_weights).sum(axis=1) + learnt.shift + learnt.prior
        log_odds: Array = of_features + of_patterns[self.pattern_of]
        return np.maximum(log_odds, IDENTICAL, out=log_odds, where=self.found.is_identical)

    def of_features(self, coefficients: Array) -> Array:
        # BLAS would be quicker, but its digits may depend on the number of threads.
        own, context = np.split(coefficients[: -len(_OF_PATTERNS)].astype(np.float32), [len(FEATURES)])
        of_own = np.einsum("ij,j", self.found.features, own * np.float32(FEATURE_STEP))
        return np.asarray(of_own + np.einsum("ji,j", self.context, context))

    def design(self, places: Array, field_weights: Array) -> Array:
        """Gives some pairs' features, in the order of NAMES."""
        of_patterns = self._pattern_features(field_weights)[self.pattern_of[places]]
        return np.hstack([self.found.features[places] * FEATURE_STEP, self.context[:, places].T, of_patterns])

    def evidence(self, places: Array, learnt: Learnt, team: Team) -> Array:
        """Shares the log-odds out among the fields, in bits. What is left is the prior, and the pair's rivals."""
        weights, (per_weight, per_agreement) = (
            self._looked_up(learnt.field_weights),
            learnt.coefficients[-len(_OF_PATTERNS) :],
        )
        agreeing = weights.clip(min=0)
        sums = agreeing.sum(axis=1, keepdims=True)
        by_level = per_weight * _WEIGHT_UNIT * weights + per_agreement * agreeing * np.log1p(sums) / sums.clip(min=1e-9)
        by_level = (by_level + self._looked_up(learnt.answer_weights)).astype(np.float32)
        coefficients = (learnt.coefficients[: len(FEATURES)] * FEATURE_STEP).astype(np.float32)

        def explain(some: Array) -> Array:
            return _evidence(self.found.take(some), by_level[self.pattern_of[some]], coefficients, self.kinds)

        return np.vstack(team.map(explain, np.array_split(places, len(places) // _AT_ONCE + 1)))

    def _looked_up(self, table: Array) -> Array:
        return np.asarray(table[np.arange(len(table)), self.patterns])

    def _pattern_features(self, field_weights: Array) -> Array:
        """Fields are seldom independent, so the sum of those that agree counts less and less as it grows."""
        weights = self._looked_up(field_weights)
        return np.column_stack([weights.sum(axis=1) * _WEIGHT_UNIT, np.log1p(weights.clip(min=0).sum(axis=1))])


def _context(found: Comparisons, records: Records, asking_side: int | None) -> Array:
    """A pair is the likelier the further it leads its records' other candidates."""
    cosines, context = found.cosines, np.zeros((len(_OF_CONTEXT), len(found.a)), np.float32)
    over_rival, over_background, one_list, constant = context

    def lead(among: Array, rank: int, highest: float) -> Array:
        """Gives each pair's lead over the other candidate with this rank, from 1, on average over the sides."""
        best = best_scores(found.pairs, among, records.rows, rank + 1, BACKGROUND)
        at_rank, after = best[:, -2].copy(), best[:, -1].copy()
        others = (np.where(among >= at_rank[ends], after[ends], at_rank[ends]).clip(max=highest) for ends in sides)
        return np.asarray(3 * (cosines - sum(others) / len(sides)))

    sides = found.pairs if asking_side is None else found.pairs[asking_side : asking_side + 1]
    over_rival[:] = 0 if asking_side is None else lead(cosines, 1, 1)
    # Other spellings of the same words are no background, however many there are.
    over_background[:] = lead(
        np.where(found.feature("all_words_found") > 0, np.float32(0), cosines), _BACKGROUND_RANK, _HIGHEST_BACKGROUND
    )
    one_list[:], constant[:] = asking_side is None, 1
    return context


def _evidence(found: Comparisons, by_level: Array, coefficients: Array, kinds: Array) -> Array:
    evidence, of_codes = by_level[:, :-1], by_level[:, -1]
    features, owners = (
        found.features.astype(np.float32),
        np.array([_KINDS.get(name.split("_")[-1], -1) for name in FEATURES]),
    )
    for kind in set(owners.tolist()) & set(kinds.tolist()):
        is_compared = found.levels[:, :-1][:, kinds == kind] != BLANK
        evidence[:, kinds == kind] += _shared_out(
            np.einsum("ij,j", features, coefficients * (owners == kind)), is_compared
        )
    for side, sign in enumerate((1, -1)):  # what speaks for a pair goes to the words that were found
        total = np.einsum("ij,j", features, (sign * coefficients).clip(min=0) * (owners < 0))
        evidence += _shared_out(sign * (total + (sign * of_codes).clip(min=0)), found.shares[:, side])
    return np.asarray(evidence / np.float32(np.log(2)))


def _shared_out(totals: Array, shares: Array) -> Array:
    sums = np.einsum("ij->i", shares, dtype=np.float32)
    return np.asarray(shares * (totals / sums.clip(min=1))[:, None])
