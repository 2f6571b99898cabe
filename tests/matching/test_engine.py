"""The matching engine: its parts against slow and plain oracles, and the whole on small cases that anyone can judge."""

import random
from itertools import combinations, product
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from nearkin.engine.matching import candidates, learning
from nearkin.engine.matching.comparison import compare
from nearkin.engine.matching.competition import compete
from nearkin.engine.matching.copies import with_copies
from nearkin.engine.matching.entities import group_records
from nearkin.engine.matching.learning import CERTAIN, fit_logistic
from nearkin.engine.matching.linkage import match_records
from nearkin.engine.matching.lists import Answers, Kind, Lists, Rules
from nearkin.engine.matching.pairs import Pairs
from nearkin.engine.matching.records import read_records
from nearkin.engine.matching.string_distance import PLACES, edit_distance
from nearkin.engine.matching.weights import Weights
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from tests.matching.records import firms
from tests.stages import among_workers

pytestmark = pytest.mark.usefixtures("kernels")
PEOPLE = [Kind.PERSON, Kind.NAME, Kind.EMAIL, Kind.PHONE]
FIRM = [Kind.NAME, Kind.NAME, Kind.PHONE]


def lists_of(own, reference=(), kinds=None):
    """Takes records as texts, with a bar between the fields."""
    rows = [[value or None for value in record.split("|")] for record in [*reference, *own]]
    columns = [pa.array(values, pa.large_string()) for values in zip(*rows, strict=True)]
    return Lists(columns, kinds or [Kind.NAME] * len(columns), len(reference))


def matched(lists, stages=None, **rules):
    return match_records(lists, Rules(**rules), None, stages or Stages())[0]


def accepted(found):
    return set(zip(found.a[found.is_accepted].tolist(), found.b[found.is_accepted].tolist(), strict=True))


def pairs_of(edges):
    return Pairs(*np.array(edges, np.int32).reshape(-1, 2).T.copy())


def with_typo(record, chance):
    at = chance.choice([place for place, letter in enumerate(record) if letter.islower()])
    return record[:at] + record[at + 1 :]


def firm_rows(count, seed=0):
    return ["|".join(firm.values()) for firm in firms(count, seed)]


def slow_distance(a, b):
    table = [[i + j if not (i and j) else 0 for j in range(len(b) + 1)] for i in range(len(a) + 1)]
    for i, j in product(range(1, len(a) + 1), range(1, len(b) + 1)):
        table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] != b[j - 1]))
        if i > 1 and j > 1 and a[i - 2 : i] == b[j - 2 : j][::-1]:
            table[i][j] = min(table[i][j], table[i - 2][j - 2] + 1)
    return table[-1][-1]


@given(st.text("abc", min_size=1, max_size=64), st.text("abc", max_size=12))
def test_the_edit_distance_is_that_of_the_whole_table(a, b):
    letters, places = np.array(list(map(ord, a + b)), np.uint16), np.zeros(PLACES, np.uint64)
    with np.errstate(over="ignore"):
        assert edit_distance.py_func(letters, 0, len(a), len(a), len(b), places) == slow_distance(a, b)
    assert not places.any()


@pytest.mark.parametrize(
    ("value", "kind", "words"),
    [
        ("Café O'Neil-Smith, Jr.", Kind.NAME, "cafe oneil smith jr"),
        ("KX-TG9332/S phone 216-223", Kind.NAME, "kxtg9332s phone 216 223"),
        ("C# 1.5, 2.", Kind.NAME, "c sharp 1.5 2"),
        ("Galaxy S8+", Kind.NAME, "galaxy s8 plus"),
        ("ann.lee@mail.example", Kind.EMAIL, "annlee mailexample"),
        ("北京大学 v2", Kind.NAME, "北 京 大 学 v2"),
        (" -- ", Kind.NAME, ""),
    ],
)
def test_a_value_is_cut_into_words(value, kind, words):
    records, terms = read_records(lists_of([value], kinds=[kind]), Team())
    assert [terms.decoded()[term] for term in records.terms] == words.split()
    assert "".join(map(chr, records.letters)) == words.replace(" ", "").replace(".", "")


@given(st.lists(st.floats(-4, 4), min_size=4, max_size=4), st.sampled_from([1e-9, 0.3, 1.0]))
def test_rivals_compete_as_in_a_sum_over_all_outcomes(log_odds, repeats):
    edges, odds = [(3, 0), (3, 1), (4, 1), (4, 2)], np.exp(log_odds)  # a path, on which the method is exact
    outcomes = np.array(list(product([0, 1], repeat=4)))
    extra = [np.bincount(np.ravel(edges), outcome.repeat(2)).clip(min=1).sum() - 5 for outcome in outcomes]
    weights = np.prod(odds**outcomes, axis=1) * repeats ** np.array(extra)
    rivals = compete(pairs_of(edges), odds, np.array([repeats, repeats]), 5, np.ones((4, 2)), sweeps=6)
    assert learning.sigmoid(log_odds + rivals) == pytest.approx(weights @ outcomes / weights.sum(), abs=1e-9)


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(0.01, 1)), min_size=6, max_size=6))
def test_field_weights_are_put_in_order_as_scikit_learn_would(levels):
    weights, masses = np.array(levels).T
    expected = IsotonicRegression(increasing=False).fit_transform(np.arange(6), weights, sample_weight=masses)
    assert learning._falling(weights[None], masses[None])[0] == pytest.approx(expected, abs=1e-6)


def test_the_logistic_fit_is_that_of_scikit_learn():
    chance = np.random.default_rng(0)
    design = chance.normal(size=(200, 3))
    labels = design @ [1, -2, 0] + chance.logistic(size=200) > 0
    expected = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-8).fit(design, labels).coef_[0]
    assert fit_logistic(design, labels, np.ones(200), np.zeros(200), np.full(3, 0.5)) == pytest.approx(
        expected, abs=1e-3
    )


def test_one_link_does_not_chain_two_entities():
    scores = dict.fromkeys(combinations(range(6), 2), -6.0) | {(2, 3): 3.0}
    scores |= dict.fromkeys([*combinations(range(3), 2), *combinations(range(3, 6), 2)], 5.0) | {(0, 2): -1.0}
    assert group_records(pairs_of(list(scores)), np.array(list(scores.values())), 0.0, 7).tolist() == [
        0,
        0,
        0,
        3,
        3,
        3,
        6,
    ]


@given(st.lists(st.integers(0, 2), min_size=7, max_size=7), st.randoms(use_true_random=False))
def test_entities_obey_every_answer(truth, chance):
    edges = list(combinations(range(7), 2))
    answers = {pair: truth[pair[0]] == truth[pair[1]] for pair in chance.sample(edges, 8)}
    scores = [(2 * answers[pair] - 1) * CERTAIN if pair in answers else chance.uniform(-9, 30) for pair in edges]
    entities = group_records(pairs_of(edges), np.array(scores), 0.0, 7)
    assert {(a, b): entities[a] == entities[b] for a, b in answers} == answers


def test_copies_are_listed_with_all_that_their_first_matches():
    pairs, sources = with_copies(pairs_of([(0, 1), (0, 0)]), np.array([0, 1, 0, 1, 4]), are_two_lists=False)
    assert list(zip(*pairs, sources, strict=True)) == [(0, 1, 0), (0, 2, 1), (0, 3, 0), (1, 2, 0), (2, 3, 0)]


def test_many_copies_cost_few_pairs():
    found = matched(lists_of(["Mock Cycles|Leeds"] * 3000 + ["Sample Foods|York"]))
    assert found.entities.tolist() == [0] * 3000 + [3000]
    assert len(found.a) < 3100


@pytest.mark.parametrize(
    ("records", "kinds", "entities"),
    [
        ("Mock Corp;Mock Corporation;Sample Industries;Sample Enterprises;Dummy GmbH;Dummy", None, [0, 0, 2, 3, 4, 4]),
        ("Vandelay Foods;Vandalay Foods;Placeholder Foods;Smith & Sons;Smith and Sons", None, [0, 0, 2, 3, 3]),
        ("Pixel 7 case;Pixel 8 case;WH-1000XM4 headphones;WH1000XM4 Headphones;Desk lamp", None, [0, 1, 2, 2, 4]),
        ("Mock Cycles|61 Windmill Street;61 Windmill St|MOCK CYCLES;Sample Foods|2 High Street", None, [0, 0, 2]),
        ("Mock Server 1.5;Mock Server 5.1;Learning Rust;Learnin Rust", None, [0, 1, 2, 2]),
        ("Mock|Leeds;|Leeds;|Leeds;Sample|Leeds;|;|", None, [0, 1, 2, 3, 4, 5]),
        (
            "John Sample|12 Mill Lane|home@mail.example|1134960101;"
            "Mary Sample|12 Mill Lane|home@mail.example|1134960101;"
            "Jon Sample|12 Mill Ln||1134960101;Ann Mock|3 Castle Hill|ann@mock.example|",
            PEOPLE,
            [0, 1, 0, 3],
        ),
    ],
)
def test_short_lists_come_out_as_a_person_would_judge(records, kinds, entities):
    assert matched(lists_of(records.split(";"), kinds=kinds)).entities.tolist() == entities


@pytest.mark.parametrize("exhaustive_pairs", [candidates.EXHAUSTIVE_PAIRS, 0], ids=["nearest", "blocks"])
@pytest.mark.parametrize("repeated", [0, 3, 400])
def test_matches_are_found_whether_nearly_none_or_all_have_one(repeated, exhaustive_pairs):
    known, chance = firm_rows(400), random.Random(0)
    new = [with_typo(record, chance) for record in known[:repeated]] + firm_rows(400 - repeated, seed=1)
    with patch.object(candidates, "EXHAUSTIVE_PAIRS", exhaustive_pairs):
        two, one = matched(lists_of(new, known, FIRM)), matched(lists_of(known + new, kinds=FIRM))
    assert accepted(two) == {(400 + row, row) for row in range(repeated)}
    assert accepted(one) == {(row, 400 + row) for row in range(repeated)}
    assert (two.probability[two.is_accepted] > 0.9).all()


@pytest.mark.parametrize("exhaustive_pairs", [candidates.EXHAUSTIVE_PAIRS, 0], ids=["nearest", "blocks"])
def test_groups_are_kept_apart_and_workers_agree_with_threads(exhaustive_pairs):
    known, chance = firm_rows(3000), random.Random(0)
    lists = lists_of(known * 2 + [with_typo(record, chance) for record in known * 2], kinds=FIRM)
    lists = lists._replace(groups=np.arange(12000) // 3000 % 2)
    with patch.object(candidates, "EXHAUSTIVE_PAIRS", exhaustive_pairs), patch.object(learning, "_ENOUGH_PAIRS", 1000):
        alone, shared = matched(lists, Stages(Team(2))), matched(lists, among_workers())
    assert alone.entities.tolist() == list(range(6000)) * 2
    assert all(np.array_equal(ours, theirs) for ours, theirs in zip(alone, shared, strict=True))


def test_a_rare_typo_is_found_in_one_long_column():
    names = [firm["name"] for firm in firms(1000)]
    found = matched(lists_of([*names, names[0].replace(names[0][3], "", 1), names[1] + " Ltd"]))
    assert accepted(found) == {(0, 1000), (1, 1001)}


def test_a_given_name_and_a_birthday_identify_nobody_among_a_million():
    lists = lists_of(["Mia|Sample|19800102", "Mia|Mock|19800102"], kinds=[Kind.PERSON, Kind.NAME, Kind.DATE])
    records, terms = read_records(lists, Team())

    def same_date(frequencies, rows):
        return compare(records, Weights.of(terms, np.array(frequencies), rows), pairs_of([(0, 1)])).feature("same_date")

    assert terms.decoded() == ["mia", "sample", "19800102", "mock"]
    assert same_date([4, 2, 2, 2], 1000) == 1
    assert same_date([40000, 500, 40, 500], 1_000_000) == 0


def test_a_few_answers_teach_which_field_decides():
    """Half of the firms have only moved. The others have a new phone, which is here the sign of another firm."""
    known, others = ([record.split("|") for record in firm_rows(100, seed)] for seed in (0, 1))
    changed = [
        (1 if row < 50 else 2, ours, theirs) for row, (ours, theirs) in enumerate(zip(known, others, strict=True))
    ]
    new = ["|".join([*ours[:field], theirs[field], *ours[field + 1 :]]) for field, ours, theirs in changed]
    lists, moved = lists_of(new, list(map("|".join, known)), FIRM), {(100 + row, row) for row in range(50)}
    assert accepted(matched(lists)) != moved

    rows = np.r_[0:10, 50:60].astype(np.int32)
    assert accepted(matched(lists, answers=Answers(100 + rows, rows, rows < 50))) == moved


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "mock", "mocks", "sample 7", "sample 8", "x-1"]), min_size=2, max_size=2),
        min_size=2,
    ),
    st.booleans(),
    st.sampled_from([0.05, 0.5, 0.95]),
)
def test_any_result_is_consistent(rows, are_two, min_probability):
    records, first = list(map("|".join, rows)), len(rows) // 2 * are_two
    rules = {"min_probability": min_probability, "one_to_one": True if are_two else "auto"}
    found = matched(lists_of(records[first:], records[:first]), **rules)
    assert np.array_equal(found.is_accepted, found.probability >= min_probability - 1e-12)
    assert np.isfinite(found.evidence).all()
    if are_two:
        assert np.bincount(np.ravel(list(accepted(found))).astype(int)).max(initial=0) <= 1
    else:
        assert np.array_equal(found.is_accepted, found.entities[found.a] == found.entities[found.b])
        assert np.array_equal(found.entities[found.entities], found.entities)
