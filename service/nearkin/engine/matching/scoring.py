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
_OWNERS = np.array([_KINDS.get(name.split("_")[-1], -1) for name in FEATURES])
"""For each feature, the kind of field that it comes from, which its name ends with, or -1."""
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
        count, width = found.levels.shape
        levels = pa.Array.from_buffers(pa.binary(width), count, [None, pa.py_buffer(found.levels)]).dictionary_encode()
        patterns = np.frombuffer(levels.dictionary.buffers()[1], np.uint8, len(levels.dictionary) * width)
        patterns, pattern_of = patterns.reshape(-1, width), levels.indices.to_numpy()
        found.is_identical[:] &= says_enough((patterns[:, :-1] != BLANK).sum(axis=1), records.fields)[pattern_of]
        return cls(found, _context(found, records, asking_side), patterns, pattern_of, records.rows, records.kinds)

    @property
    def pairs(self) -> Pairs:
        return self.found.pairs

    def only(self, places: Array) -> "Scorer":
        used, pattern_of = np.unique(self.pattern_of[places], return_inverse=True)
        found, context = self.found.take(places), self.context.take(places, axis=1)
        return replace(self, found=found, context=context, patterns=self.patterns[used], pattern_of=pattern_of)

    def log_odds(self, learnt: Learnt, of_features: Array | None = None) -> Array:
        """Scores each pair by itself. `of_features` saves time, if the coefficients are as they were."""
        if of_features is None:
            of_features = self.of_features(learnt.coefficients)
        of_patterns = _pattern_features(learnt.field_weights, self.patterns) @ learnt.coefficients[-len(_OF_PATTERNS) :]
        of_patterns += _summed(learnt.answer_weights, self.patterns) + learnt.shift + learnt.prior
        log_odds: Array = of_features + of_patterns[self.pattern_of]
        return np.maximum(log_odds, IDENTICAL, out=log_odds, where=self.found.is_identical)

    def of_features(self, coefficients: Array) -> Array:
        # BLAS would be quicker, but its digits may depend on the number of threads.
        own, context = np.split(coefficients[: -len(_OF_PATTERNS)].astype(np.float32), [len(FEATURES)])
        of_own = np.einsum("ij,j", self.found.features, own * np.float32(FEATURE_STEP))
        return np.asarray(of_own + np.einsum("ji,j", self.context, context))

    def design(self, places: Array, field_weights: Array) -> Array:
        """Gives some pairs' features, in the order of NAMES."""
        of_patterns = _pattern_features(field_weights, self.found.levels[places])
        return np.hstack([self.found.features[places] * FEATURE_STEP, self.context[:, places].T, of_patterns])

    def evidence(self, places: Array, learnt: Learnt, team: Team) -> Array:
        """Shares the log-odds out among the fields, in bits. What is left is the prior, and the pair's rivals."""
        shares = np.array_split(places, len(places) // _AT_ONCE + 1)
        return np.vstack(team.map(lambda some: _evidence(self.found.take(some), learnt, self.kinds), shares))


def _summed(table: Array, levels: Array) -> Array:
    """Sums what a table has for each field's level. It goes field by field, to need no array for all of them."""
    return np.asarray(sum(weights[own] for weights, own in zip(table, levels.T, strict=True)))


def _pattern_features(field_weights: Array, levels: Array) -> Array:
    """Fields are seldom independent, so the sum of those that agree counts less and less as it grows."""
    agreeing = np.log1p(_summed(field_weights.clip(min=0), levels))
    return np.column_stack([_summed(field_weights, levels) * _WEIGHT_UNIT, agreeing])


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


def _evidence(found: Comparisons, learnt: Learnt, kinds: Array) -> Array:
    (per_weight, per_agreement), fields = learnt.coefficients[-len(_OF_PATTERNS) :], np.arange(len(kinds) + 1)
    linear = (per_weight * _WEIGHT_UNIT * learnt.field_weights + learnt.answer_weights).astype(np.float32)
    agreeing = learnt.field_weights.clip(min=0).astype(np.float32)[fields, found.levels]
    sums = np.einsum("ij->i", agreeing)[:, None]
    by_level = linear[fields, found.levels] + agreeing * (float(per_agreement) * np.log1p(sums) / sums.clip(min=1e-9))
    evidence, of_codes = by_level[:, :-1], by_level[:, -1]

    features = found.features.astype(np.float32)
    coefficients = (learnt.coefficients[: len(FEATURES)] * FEATURE_STEP).astype(np.float32)
    for kind in np.intersect1d(_OWNERS, kinds):
        total = np.einsum("ij,j", features, coefficients * (kind == _OWNERS))
        evidence[:, kinds == kind] += _shared_out(total, found.levels[:, :-1][:, kinds == kind] != BLANK)
    for side, sign in enumerate((1, -1)):  # what speaks for a pair goes to the words that were found
        total = np.einsum("ij,j", features, (sign * coefficients).clip(min=0) * (_OWNERS < 0))
        evidence += _shared_out(sign * (total + (sign * of_codes).clip(min=0)), found.shares[:, side])
    return np.asarray(evidence / np.float32(np.log(2)))


def _shared_out(totals: Array, shares: Array) -> Array:
    sums = np.einsum("ij->i", shares, dtype=np.float32)
    return np.asarray(shares * (totals / sums.clip(min=1))[:, None])
