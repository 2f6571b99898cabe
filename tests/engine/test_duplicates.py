import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.local_jobs import run
from tests.oracle import SKLEARN, cosines, duplicates_of, pairs_of, zipf_texts

few_words = st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "ee", "ff"]), max_size=6).map(" ".join)


def assert_brute_force(texts, threshold, max_pairs=10**6, threads=2):
    result = run("duplicates", texts, threads, threshold=threshold, max_pairs=max_pairs, vectorizer=SKLEARN)
    scores = cosines(texts)
    assert [row["duplicate_of"] for row in result.rows] == duplicates_of(scores, threshold)
    for row in result.rows:
        if (kept := row["duplicate_of"]) is not None:
            assert row["score"] == pytest.approx(scores[row["id"], kept], abs=2e-12)
            assert row["identical"] == (texts[row["id"]] == texts[kept])
    pairs = pairs_of(texts, scores, threshold)
    assert [(pair["a"], pair["b"]) for pair in result.pairs] == pairs[:max_pairs]
    assert result.summary["pairs_truncated"] == (len(pairs) > max_pairs)


@settings(max_examples=200)
@given(st.lists(few_words, max_size=60), st.sampled_from([0.01, 0.5, 0.75, 0.9, 1]), st.sampled_from([0, 3, 10**6]))
def test_equals_brute_force_where_nearly_everything_ties(texts, threshold, max_pairs):
    assert_brute_force(["aa", *texts], threshold, max_pairs)


@pytest.mark.parametrize(
    ("count", "words", "threshold", "max_pairs", "threads"),
    [(4500, 10, 0.9, 10**6, 2), (4500, 10, 0.4, 700, 3), (2500, 10, 0.4, 0, 1), (1000, 200, 0.6, 10**6, 2)],
)
def test_equals_brute_force_on_many_documents(count, words, threshold, max_pairs, threads):
    assert_brute_force(zipf_texts(count, words), threshold, max_pairs, threads)


@pytest.mark.parametrize("options", [{"lsa": 12}, {"analyzer": "char_wb", "ngram_range": [2, 3]}])
def test_pairs_are_the_close_neighbours_with_negative_weights_and_with_long_prefixes(options):
    texts = list(dict.fromkeys(zipf_texts(500, 12)))
    close = run("neighbors", texts, k=500, min_score=0.8, vectorizer=options).rows
    expected = {(row["id"], each["id"]) for row in close for each in row["neighbors"] if row["id"] < each["id"]}
    found = run("duplicates", texts, threshold=0.8, verify=False, vectorizer=options).pairs
    assert expected
    assert {(pair["a"], pair["b"]) for pair in found} == expected


def test_groups_do_not_chain():
    texts = ["red oak desk lamp", "oak desk lamp shade", "desk lamp shade clip", "lamp shade clip set"]
    result = run("duplicates", texts, threshold=0.6)
    assert [row["duplicate_of"] for row in result.rows] == [None, 0, None, 2]
    assert result.groups == [{"kept": 0, "size": 2, "members": [0, 1]}, {"kept": 2, "size": 2, "members": [2, 3]}]
    assert result.kept == [{"id": 0}, {"id": 2}]


def test_copies_score_exactly_1_and_word_order_is_told_apart():
    rows = run("duplicates", ["dog bites man", "man bites dog", "dog bites man"], threshold=1, verify=False).rows
    assert rows == [
        {"id": 0, "duplicate_of": None, "score": None, "identical": None},
        {"id": 1, "duplicate_of": 0, "score": 1, "identical": False},
        {"id": 2, "duplicate_of": 0, "score": 1, "identical": True},
    ]


def test_short_and_empty_texts_are_tied_only_to_their_copies():
    result = run("duplicates", ["ok", "refund", "ok", None, None, ""])
    assert [row["duplicate_of"] for row in result.rows] == [None, None, 0, None, None, None]
    assert result.pairs == [{"a": 0, "b": 2, "score": 1}]
    assert result.summary["empty"] == 3


def test_a_huge_group_gives_a_bounded_list_of_pairs():
    template = " ".join(f"word{number}" for number in range(60))
    texts = [f"{template} n{number}" for number in range(20_000)]
    result = run("duplicates", texts, threshold=0.3, max_pairs=3, verify=False)
    assert [(pair["a"], pair["b"]) for pair in result.pairs] == [(0, 1), (0, 2), (1, 2)]
    assert (result.summary["kept"], result.summary["pairs_truncated"]) == (1, True)
