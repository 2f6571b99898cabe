import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.documents.rows import SLICE_BYTES, batches_of, slices_to_store
from nearkin.engine.encoder import Encoder
from nearkin.engine.neighbors.approximate import Search
from nearkin.engine.neighbors.budgeted import Budget
from nearkin.engine.neighbors.search import as_matrix, nearest_neighbors
from nearkin.engine.stages import Stages
from nearkin.engine.team import ALONE
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import Vectorizer
from tests.local_jobs import analysed, neighbor_pairs, run
from tests.oracle import SKLEARN, assert_neighbors, cosines, without_self, zipf_texts

few_words = st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "ee", "ff"]), max_size=5).map(" ".join)
corpora = st.lists(few_words | st.integers(10, 99).map("aa u{}".format), max_size=80).map(lambda texts: ["aa", *texts])


@settings(max_examples=200)
@given(corpora, st.integers(1, 12), st.sampled_from([0, 0.3, 0.5, 1]))
def test_equals_brute_force_where_nearly_everything_ties(texts, k, min_score):
    rows = run("neighbors", texts, k=k, min_score=min_score, vectorizer=SKLEARN).rows
    assert_neighbors(rows, without_self(cosines(texts)), k, min_score)


@pytest.mark.parametrize(("count", "words", "k"), [(4500, 12, 10), (2100, 150, 3), (300, 8, 1000)])
def test_equals_brute_force_across_blocks_on_any_number_of_threads(count, words, k):
    texts = zipf_texts(count, words)
    rows = run("neighbors", texts, k=k, vectorizer=SKLEARN).rows
    assert_neighbors(rows, without_self(cosines(texts)), k)
    assert rows == run("neighbors", texts, threads=1, k=k, vectorizer=SKLEARN).rows
    assert rows == run("neighbors", texts, threads=5, k=k, vectorizer=SKLEARN).rows


def test_scores_closer_than_float32_can_tell_are_still_in_order():
    texts = ["aa " * 3000 + "bb " * (3000 + extra) for extra in (0, 3, 1, 2)]
    assert [other for other, _ in neighbor_pairs(run("neighbors", texts, k=2, vectorizer=SKLEARN).rows)[0]] == [2, 3]


def test_a_true_score_at_the_minimum_is_kept():
    left, right = " ".join("abcdefghij"), " ".join("abcdefghik")
    assert neighbor_pairs(run("neighbors", [left, right], min_score=0.9, vectorizer={"idf": "none"}).rows)[0] == [
        (1, 0.9)
    ]


def test_one_document_works_and_empty_ones_keep_their_rows():
    assert run("neighbors", ["alone"]).rows == [{"id": 0, "neighbors": []}]
    result = run("neighbors", ["late parcel", None, "", "?!"])
    assert neighbor_pairs(result.rows) == [[], [], [], []]
    assert result.summary["empty"] == 3


def test_60000_templated_rows_end_in_bounded_memory():
    tracemalloc.start()
    rows = run("neighbors", [f"ticket {number}" for number in range(60_000)], k=3).rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [[each["id"] for each in rows[row]["neighbors"]] for row in (1, -1)] == [[0, 2, 3], [0, 1, 2]]
    assert peak < 200e6


def test_recall_reaches_what_was_asked_says_what_it_reached_and_keeps_scores_exact():
    texts = zipf_texts(40_000, 30, vocabulary=50_000)
    exact, quick = (run("neighbors", texts, k=5, recall=recall) for recall in (1, 0.7))
    hits = total = 0
    for true, found in zip(neighbor_pairs(exact.rows), neighbor_pairs(quick.rows), strict=True):
        better = [pair for pair in found if pair[1] > true[-1][1]]
        assert better == [pair for pair in true if pair in better]
        hits, total = hits + sum(score >= true[-1][1] for _, score in found), total + len(true)
    assert 0.7 <= hits / total < 1
    assert quick.summary["recall"] == pytest.approx(hits / total, abs=0.02)
    assert quick.rows == run("neighbors", texts, threads=1, k=5, recall=0.7).rows


def test_recall_does_not_leave_out_long_texts_that_share_only_common_words():
    texts = zipf_texts(60_000, 8, vocabulary=50_000) + zipf_texts(400, 600, vocabulary=50_000)
    exact, quick = (run("neighbors", texts, k=3, recall=recall, vectorizer=SKLEARN) for recall in (1, 0.6))
    assert quick.summary["recall"] < 1
    pairs = list(zip(neighbor_pairs(exact.rows[-400:]), neighbor_pairs(quick.rows[-400:]), strict=True))
    assert sum(len({*true} & {*found}) for true, found in pairs) > 0.8 * 3 * 400
    assert all(len({other for other, _ in found}) == len(found) for _, found in pairs)


def test_a_large_budget_finds_the_exact_neighbours_among_other_documents():
    texts = zipf_texts(900, 40, vocabulary=20_000)
    corpus, queries = (
        [count_partition(Vectorizer(), Corpus(Strings.of(part)), ALONE)] for part in (texts[:600], texts[600:])
    )
    _, join, vectors, frequencies, _ = Encoder.fit(corpus, Vectorizer(), Stages(), queries)
    found = Search(vectors.whole.get(), frequencies, 600, 3, 0.1, ALONE)(Budget(10**6, 600), np.arange(600, 900), ALONE)
    exact = nearest_neighbors(join, 3, 0.1, ALONE)
    assert as_matrix(found, slice(None)).values.tolist() == exact.values.tolist()


def test_recall_on_few_documents_is_exact():
    texts = zipf_texts(200)
    result = run("neighbors", texts, recall=0.5)
    assert (result.rows, result.summary["recall"]) == (run("neighbors", texts).rows, 1)


def test_a_result_holds_a_long_id_once():
    documents = [{"id": f"{number:02000}", "text": f"red fox {number}"} for number in range(200)]
    table = analysed("neighbors", documents, k=100).tables["rows"]
    stored = slices_to_store(table)
    assert table.get_total_buffer_size() < 1e6
    assert sum(some.nbytes for some in stored) < 2e6
    batches = [batch for some in stored for batch in batches_of(some)]
    assert max(batch.nbytes for batch in batches) < 1.1 * SLICE_BYTES
    last = batches[-1]["neighbors"][-1].as_py()
    assert [each["id"] for each in last] == [f'"{number:02000}"' for number in range(100)]
