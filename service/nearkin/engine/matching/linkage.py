"""The steps of matching, in their order. This is the driver's part."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.candidates import find_candidates, words_of
from nearkin.engine.matching.comparison import Comparisons, compare
from nearkin.engine.matching.copies import first_copies
from nearkin.engine.matching.decisions import Matches, cut_of, decide
from nearkin.engine.matching.learning import AnsweredPairs, CandidateSet, adapted, learn, score, sigmoid
from nearkin.engine.matching.lists import Lists, Rules
from nearkin.engine.matching.matcher import Matcher
from nearkin.engine.matching.pairs import Pairs, is_among, keys_of
from nearkin.engine.matching.records import Records, read_records
from nearkin.engine.matching.scoring import BACKGROUND, SHIPPED, Scorer
from nearkin.engine.matching.triangles import neighbors_of_neighbors
from nearkin.engine.matching.weights import Weights
from nearkin.engine.selection import document_frequencies
from nearkin.engine.stages import Broadcast, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.strings import Strings

_PARTITION_PAIRS = 1 << 14
_MOST_PARTITIONS = 1024
_REPEATS = {True: (1e-9, 1e-9), "auto": (1e-3, 1.0), False: (0.3, 1.0)}
"""The lowest and the highest value of that parameter, by `one_to_one`."""
_REPEATS_IN_ONE_LIST = 0.1, 1.0
"""Three records of one thing are each other's rivals, and must not defeat each other."""


class ComparedLists(NamedTuple):
    """Has a job's candidates, among the records that stand for their copies."""

    candidates: CandidateSet
    copies: Scorer  # each record that has copies in one list, with itself
    firsts: Array  # (rows): the record that stands for it
    terms: Strings
    frequencies: Array


class CheckedPairs(NamedTuple):
    probability: Array
    evidence: Array
    is_accepted: Array


def match_records(
    lists: Lists, rules: Rules, matcher: Matcher | None, stages: Stages, coefficients: Array = SHIPPED
) -> tuple[Matches, Matcher]:
    """Learns a matcher from the lists, unless it is given one."""
    candidates, copies, firsts, terms, frequencies = compare_lists(lists, rules, matcher, stages.during(0, 0.85))
    if matcher:
        learnt = adapted(candidates, matcher.learnt)
    else:
        learnt = learn(candidates, coefficients, stages.team.during(0.85, 0.9))
        matcher = Matcher.of(terms, frequencies, candidates.records, learnt)
    return decide(candidates, copies, firsts, rules, learnt, stages.team), matcher


def match_candidates(
    lists: Lists, pairs: Pairs, rules: Rules, matcher: Matcher, odds: float, team: Team
) -> CheckedPairs:
    """Decides on pairs that were found elsewhere: each new record with its nearest ones in the reference.

    The lists need only hold those records, since the matcher knows how common each word is. New records do not compete
    with each other, and say nothing of how many have a match: the `odds` of that are the most that is assumed.
    """
    records, terms = read_records(lists, team)
    found = Comparisons.joined(_compare_all(Broadcast.of((records, matcher.weights(terms))), pairs, Stages(team)))
    scorer, saved = Scorer.of(found, records, asking_side=0), matcher.learnt
    learnt = saved._replace(prior=min(saved.prior, math.log(odds)), repeats=np.array([saved.repeats[0], 1.0]))
    log_odds = score(scorer, learnt, AnsweredPairs())
    evidence = scorer.evidence(np.arange(len(log_odds)), learnt, team)
    return CheckedPairs(sigmoid(log_odds), evidence, log_odds >= cut_of(rules.min_probability))


def compare_lists(lists: Lists, rules: Rules, matcher: Matcher | None, stages: Stages) -> ComparedLists:
    records, terms = read_records(lists, stages.team.during(0, 0.2))
    firsts, answers, first = first_copies(records, lists, rules.answers), rules.answers, lists.reference_rows
    rows = np.flatnonzero((firsts == np.arange(lists.rows)) & (np.diff(records.row_starts) > 0))
    words = words_of(records, rows, terms.size)
    frequencies = document_frequencies(words, terms.size, stages.team)
    weighed = Broadcast.of((records, matcher.weights(terms) if matcher else Weights.of(terms, frequencies, len(rows))))

    pairs = find_candidates(records, words, terms.size, lists, rows, stages.during(0.2, 0.5))
    decided = keys_of(answers.a, answers.b, are_two_lists=bool(first))
    pairs = pairs.only(~is_among(pairs.keys, np.sort(decided))) if len(decided) else pairs
    parts = _compare_all(weighed, Pairs.of_keys(decided), stages.during(0.5, 0.5))
    parts += _compare_all(weighed, pairs, stages.during(0.5, 0.95), lowest_cosine=BACKGROUND)
    answered = AnsweredPairs(np.argsort(np.argsort(decided)), answers.is_match)
    sides: tuple[Array, ...]
    if first:
        sides, repeats, copied = (rows[rows >= first], rows[rows < first]), _REPEATS[rules.one_to_one], rows[:0]
        asking_side = int(len(sides[1]) < len(sides[0]))  # it is the shorter list whose records look for a match
    else:
        parts += _compare_all(weighed, neighbors_of_neighbors(parts, lists.rows, stages.team), stages.during(0.95, 1))
        sides, repeats, copied, asking_side = (
            (rows,),
            _REPEATS_IN_ONE_LIST,
            np.flatnonzero(np.bincount(firsts) > 1),
            None,
        )
    scorer = Scorer.of(Comparisons.joined(parts), records, asking_side)

    of_copies = _compare_all(weighed, Pairs(copied.astype(np.int32), copied.astype(np.int32)), stages.during(1, 1))
    copies = Scorer.of(Comparisons.joined(of_copies), records, None)
    return ComparedLists(CandidateSet(scorer, sides, answered, repeats), copies, firsts, terms, frequencies)


def _compare_all(
    weighed: Broadcast[tuple[Records, Weights]], pairs: Pairs, stages: Stages, lowest_cosine: float = 0.0
) -> list[Comparisons]:
    count = min(len(pairs.a) // _PARTITION_PAIRS + 1, _MOST_PARTITIONS)
    partitions = list(map(Pairs, np.array_split(pairs.a, count), np.array_split(pairs.b, count)))
    return stages.map(partial(_compared, weighed, lowest_cosine), partitions)


@task
def _compared(
    weighed: Broadcast[tuple[Records, Weights]], lowest_cosine: float, pairs: Pairs, team: Team
) -> Comparisons:
    found = compare(*weighed.get(team), pairs)
    return found.take(np.flatnonzero(found.cosines >= lowest_cosine))
