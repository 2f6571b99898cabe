"""Turns log-odds into accepted pairs, entities and questions."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.competition import one_each
from nearkin.engine.matching.copies import with_copies
from nearkin.engine.matching.entities import group_records, in_view_of_entities
from nearkin.engine.matching.learning import CERTAIN, CandidateSet, score, sigmoid
from nearkin.engine.matching.lists import Rules
from nearkin.engine.matching.pairs import Pairs
from nearkin.engine.matching.review import worth_asking
from nearkin.engine.matching.scoring import Learnt, Scorer
from nearkin.engine.team import Team

_WORTH_A_LOOK = -3.0
"""Log-odds."""


class Matches(NamedTuple):
    """Has the pairs that were accepted or are worth a look, by `a` and then by falling probability."""

    a: Array  # int32 (pairs): rows of the lists. The job's own record, or in one list the earlier one.
    b: Array
    probability: Array
    evidence: Array  # (pairs, fields): each field's weight for or against, in bits. A blank weighs 0.
    is_accepted: Array
    review: Array  # the places of the pairs whose answers would teach most, those first
    entities: Array  # (rows): in one list, the first row of each row's entity
    one_to_one: bool


def cut_of(min_probability: float) -> float:
    """Gives the lowest log-odds that are accepted. Answers hold whatever the user's limit is."""
    with np.errstate(divide="ignore"):
        return float(np.clip(np.log(min_probability) - np.log1p(-min_probability), 1 - CERTAIN, CERTAIN - 1))


def decide(
    candidates: CandidateSet, copies: Scorer, firsts: Array, rules: Rules, learnt: Learnt, team: Team
) -> Matches:
    """`firsts` has the record that stands for each row, and `copies` those that stand for several, each with itself."""
    scorer, cut, are_two = candidates.scorer, cut_of(rules.min_probability), len(candidates.sides) == 2
    log_odds, entities = score(scorer, learnt, candidates.answered), np.arange(scorer.rows)
    review = worth_asking(scorer.pairs, log_odds, scorer.pattern_of, cut)
    if not are_two:
        entities = group_records(scorer.pairs, log_odds, cut, scorer.rows)
        log_odds, entities = in_view_of_entities(scorer.pairs, log_odds, entities, cut), entities[firsts]

    is_listed = log_odds >= min(cut, _WORTH_A_LOOK)
    is_listed[review] = True
    listed, of_copies = np.flatnonzero(is_listed), np.full(len(copies.pattern_of), CERTAIN)
    evidence = scorer.evidence(listed, learnt, team), copies.evidence(np.arange(len(of_copies)), learnt, team)
    pairs, sources = with_copies(Pairs(*map(np.append, scorer.pairs.only(listed), copies.pairs)), firsts, are_two)
    log_odds = np.append(log_odds[listed], of_copies)[sources]
    if are_two and rules.one_to_one is True:
        log_odds = _one_to_one(pairs, log_odds, cut, scorer.rows)

    order, places = np.lexsort((-log_odds, pairs.a)), np.empty(len(log_odds), np.intp)
    places[order] = np.arange(len(order))
    review = places[np.searchsorted(pairs.keys, scorer.pairs.only(review).keys)]
    pairs, log_odds, sources = pairs.only(order), log_odds[order], sources[order]
    is_accepted, one_to_one = log_odds >= cut, rules.one_to_one
    if one_to_one == "auto":
        one_to_one = bool(np.bincount(np.concatenate(pairs.only(is_accepted))).max(initial=0) <= 1)
    return Matches(*pairs, sigmoid(log_odds), np.vstack(evidence)[sources], is_accepted, review, entities, one_to_one)


def _one_to_one(pairs: Pairs, log_odds: Array, cut: float, rows: int) -> Array:
    """Competition leaves a record two matches if they are copies, or if the cut is low. This keeps the first best."""
    accepted = np.flatnonzero(log_odds >= cut)
    chosen = one_each(pairs, accepted[np.argsort(-log_odds[accepted], kind="stable")], rows)
    lowered = log_odds.clip(max=cut - 0.01)
    lowered[chosen] = log_odds[chosen]
    return lowered
