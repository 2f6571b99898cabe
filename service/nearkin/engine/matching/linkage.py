"""The steps of matching, in their order. This is the driver's part."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.candidates import find_candidates, neighbors_of_neighbors, word_frequencies
from nearkin.engine.matching.comparison import Comparisons, Feature, Weights, compare
from nearkin.engine.matching.competition import one_each
from nearkin.engine.matching.copies import first_copies, with_copies
from nearkin.engine.matching.decisions import cut_of, in_view_of_entities, worth_asking
from nearkin.engine.matching.entities import group_records
from nearkin.engine.matching.learning import Known, Situation, adapted, learn, score, sigmoid
from nearkin.engine.matching.lists import Lists, Rules
from nearkin.engine.matching.matcher import Matcher
from nearkin.engine.matching.pairs import Pairs, keys_of
from nearkin.engine.matching.records import Records, read_records
from nearkin.engine.matching.scoring import BACKGROUND, SHIPPED, Parameters, Scorer
from nearkin.engine.stages import Broadcast, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.strings import Strings

_PARTITION_PAIRS = 1 << 14
_MOST_PARTITIONS = 256
_WORTH_A_LOOK = -3.0
"""Log-odds."""
_NO_ANSWERS = Known(np.zeros(0, np.intp), np.zeros(0, np.bool_))
_REPEATS = {True: (1e-9, 1e-9), "auto": (1e-3, 1.0), False: (0.3, 1.0)}
"""The lowest and the highest value of that parameter, by `one_to_one`."""
_REPEATS_IN_ONE_LIST = 0.1, 1.0
"""Three records of one thing are each other's rivals, and must not defeat each other."""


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
    matcher: Matcher


class Compared(NamedTuple):
    """Has a job's candidates, among the records that stand for their copies."""

    situation: Situation
    copies: Scorer  # each record that has copies, with itself
    firsts: Array  # (rows): the record that stands for it
    kinds: Array
    terms: Strings
    frequencies: Array


class Decided(NamedTuple):
    probability: Array
    evidence: Array
    is_accepted: Array


def match_records(lists: Lists, rules: Rules, matcher: Matcher | None, stages: Stages) -> Matches:
    """Learns a matcher from the lists, unless it is given one."""
    compared = compare_lists(lists, rules, matcher, stages.during(0, 0.85))
    if matcher:
        parameters = adapted(compared.situation, matcher.parameters)
    else:
        parameters = learn(compared.situation, SHIPPED, stages.team.during(0.85, 0.95))
    return decide(compared, lists, rules, parameters)


def match_candidates(lists: Lists, pairs: Pairs, rules: Rules, matcher: Matcher, odds: float, team: Team) -> Decided:
    """Decides on pairs that were found elsewhere: each new record with its nearest ones in the reference.

    The lists need only hold those records, since the matcher knows how common each word is. New records do not compete
    with each other, and say nothing of how many have a match: the `odds` of that are the most that is assumed.
    """
    records, terms = read_records(lists, team)
    scorer = Scorer(_compare_all(Broadcast.of((records, matcher.weights(terms))), pairs, Stages(team)), lists.rows, 0)
    saved = matcher.parameters
    parameters = saved._replace(prior=min(saved.prior, math.log(odds)), repeats=np.array([saved.repeats[0], 1.0]))
    log_odds = score(scorer, parameters, _NO_ANSWERS)
    evidence = scorer.evidence(np.arange(len(log_odds)), parameters, records.kinds)
    return Decided(sigmoid(log_odds), evidence, log_odds >= cut_of(rules.min_probability))


def compare_lists(lists: Lists, rules: Rules, matcher: Matcher | None, stages: Stages) -> Compared:
    records, terms = read_records(lists, stages.team.during(0, 0.2))
    frequencies = word_frequencies(records, terms.size, stages.team)
    weighed = Broadcast.of((records, matcher.weights(terms) if matcher else Weights.of(frequencies, lists.rows)))
    firsts, answers, first = first_copies(records, lists, rules.answers), rules.answers, lists.reference_rows
    searched = np.flatnonzero((firsts == np.arange(lists.rows)) & (np.diff(records.row_starts) > 0))
    pairs = find_candidates(records, terms.size, lists, searched, stages.during(0.2, 0.6))
    answered = keys_of(answers.a, answers.b, bool(first))
    pairs = Pairs.of_keys(np.append(pairs.keys, answered)) if len(answered) else pairs
    found = _compare_all(weighed, pairs, stages.during(0.6, 0.9))
    is_kept = found.features[:, Feature.COSINE] >= BACKGROUND
    is_kept[np.searchsorted(pairs.keys, answered)] = True
    found = found.take(np.flatnonzero(is_kept))
    known = Known(np.searchsorted(pairs.keys[is_kept], answered), answers.is_match)
    if not first:
        further = _compare_all(weighed, neighbors_of_neighbors(found, lists.rows), stages.during(0.9, 1))
        found = Comparisons.joined([found, further])

    copied = np.flatnonzero(np.bincount(firsts) > (lists.rows if first else 1)).astype(np.int32)
    copies = Scorer(_compare_all(weighed, Pairs(copied, copied), stages.during(1, 1)), lists.rows, None)
    scorer = Scorer(found, lists.rows, int(2 * first < lists.rows) if first else None)
    own = slice(first, lists.rows)
    repeats = _REPEATS[rules.one_to_one] if first else _REPEATS_IN_ONE_LIST
    situation = Situation(scorer, (own, slice(0, first) if first else own), known, repeats)
    return Compared(situation, copies, firsts, records.kinds, terms, frequencies)


def decide(compared: Compared, lists: Lists, rules: Rules, parameters: Parameters) -> Matches:
    (scorer, _, known, _), copies, firsts = compared.situation, compared.copies, compared.firsts
    log_odds, matcher = (
        score(scorer, parameters, known),
        Matcher.of(compared.terms, compared.frequencies, lists.rows, parameters),
    )
    cut, are_two, entities = cut_of(rules.min_probability), bool(lists.reference_rows), np.arange(lists.rows)
    review = worth_asking(scorer.pairs, log_odds, scorer.pattern_of, cut)
    of_copies = copies.log_odds(parameters).clip(min=cut)
    if not are_two:
        entities = group_records(scorer.pairs, log_odds, cut, lists.rows)
        log_odds, entities = in_view_of_entities(scorer.pairs, log_odds, entities, cut), entities[firsts]

    is_listed = log_odds >= min(cut, _WORTH_A_LOOK)
    is_listed[review] = True
    listed = np.flatnonzero(is_listed)
    parts = (scorer, listed), (copies, np.arange(len(of_copies)))
    evidence = np.vstack([each.evidence(places, parameters, compared.kinds) for each, places in parts])
    standing = Pairs(
        np.append(scorer.pairs.a[listed], copies.pairs.a), np.append(scorer.pairs.b[listed], copies.pairs.b)
    )
    pairs, sources = with_copies(standing, firsts, are_two)
    log_odds = np.append(log_odds[listed], of_copies)[sources]
    is_accepted = log_odds >= cut
    if are_two and rules.one_to_one is True:
        accepted = np.flatnonzero(is_accepted)
        is_accepted[:] = False
        is_accepted[one_each(pairs, accepted[np.argsort(-log_odds[accepted], kind="stable")], lists.rows)] = True
        log_odds = np.where(is_accepted, log_odds, log_odds.clip(max=cut - 0.01))

    order = np.lexsort((-log_odds, pairs.a))
    review = np.argsort(order)[np.searchsorted(pairs.keys, scorer.pairs.keys[review])]
    a, b, is_accepted = pairs.a[order], pairs.b[order], is_accepted[order]
    is_one_to_one = np.bincount(np.append(a[is_accepted], b[is_accepted])).max(initial=0) <= 1
    is_one_to_one = bool(is_one_to_one if rules.one_to_one == "auto" else rules.one_to_one)
    probability = sigmoid(log_odds[order])
    return Matches(a, b, probability, evidence[sources[order]], is_accepted, review, entities, is_one_to_one, matcher)


def _compare_all(weighed: Broadcast[tuple[Records, Weights]], pairs: Pairs, stages: Stages) -> Comparisons:
    count = min(len(pairs.a) // _PARTITION_PAIRS + 1, _MOST_PARTITIONS)
    partitions = list(map(Pairs, np.array_split(pairs.a, count), np.array_split(pairs.b, count)))
    return Comparisons.joined(stages.map(partial(_compared, weighed), partitions))


@task
def _compared(weighed: Broadcast[tuple[Records, Weights]], pairs: Pairs, team: Team) -> Comparisons:
    return compare(*weighed.get(team), pairs.a, pairs.b)
