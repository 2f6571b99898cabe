import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from nearkin.documents.rows import SLICE_BYTES, batches_of, slices_to_store
from nearkin.engine.arrays import Matrix, as_matrix, stack
from nearkin.engine.dense import DenseVectors
from nearkin.engine.encoder import Encoder
from nearkin.engine.join import Join
from nearkin.engine.neighbors import blocks, heavy_first, search
from nearkin.engine.neighbors.approximate import _first_passing, prepare_search
from nearkin.engine.neighbors.budgeted import Budget
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.search import best_scores, nearest_neighbors
from nearkin.engine.score import unit_vectors
from nearkin.engine.stages import Stages
from nearkin.engine.team import ALONE, Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import Vectorizer
from tests.local_jobs import analysed, neighbor_pairs, run
from tests.oracle import SKLEARN, assert_neighbors, cosines, without_self, zipf_texts
from tests.stages import among_workers, partitions_of

few_words = st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "ee", "ff"]), max_size=5).map(" ".join)
corpora = st.lists(few_words | st.integers(10, 99).map("aa u{}".format), max_size=80).map(lambda texts: ["aa", *texts])


@settings(max_examples=200)
@given(corpora, st.integers(1, 12), st.sampled_from([0, 0.3, 0.5, 1]))
def test_equals_brute_force_where_nearly_everything_ties(texts, k, min_score):
    rows = run("neighbors", texts, k=k, min_score=min_score, vectorizer=SKLEARN).rows
    assert_neighbors(rows, without_self(cosines(texts)), k, min_score)


@pytest.mark.parametrize(("count", "words", "k"), [(3000, 12, 10), (1500, 150, 3), (300, 8, 1000)])
def test_equals_brute_force_across_blocks_on_any_number_of_threads(count, words, k, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 700)
    texts = zipf_texts(count, words)
    rows = run("neighbors", texts, k=k, vectorizer=SKLEARN).rows
    assert_neighbors(rows, without_self(cosines(texts)), k)
    assert rows == run("neighbors", texts, threads=1, k=k, vectorizer=SKLEARN).rows
    assert rows == run("neighbors", texts, threads=5, k=k, vectorizer=SKLEARN).rows


def joined(partitions):
    return stack(*(partition.get() for partition in partitions))


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("corpus", "limits", "stage"),
    [
        (None, {}, "_compared"),
        (90, {}, "_in_small_corpus"),
        (250, {"SMALL_CORPUS": 0}, "_for_few_queries"),
        (250, {"SMALL_CORPUS": 0, "_MOST_MERGED": 150}, "_for_few_queries"),
        (150, {"SMALL_CORPUS": 0, "FEW_QUERIES": 0, "PARTITION_PAIRS": 1, "BLOCK": 40}, "_searched"),
    ],
)
def test_each_way_to_share_a_search_equals_brute_force(corpus, limits, stage, seed, is_dense, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(search, name, value)
    monkeypatch.setattr(blocks, "BLOCK", 16)
    monkeypatch.setattr(blocks, "STRIP", 1)
    random, (k, min_score) = np.random.default_rng(seed), [(1, 0), (5, 0.6), (70, 0)][seed]
    values = random.integers(1, 3, (300, 14)) * (random.random((300, 14)) < 1 / np.arange(2, 16)).astype(float)
    groups = random.integers(seed + 1, size=300)
    vectors = DenseVectors.of(values.copy(), ALONE) if is_dense else unit_vectors(as_matrix(values), 14, ALONE)
    join, stages = Join.of(vectors, corpus, partition_rows=70).within(groups, Stages()), among_workers(seed=seed)
    scores = without_self(cosine_similarity(values) * (groups[:, None] == groups))[corpus or 0 :, :corpus].round(12)

    found = joined(nearest_neighbors(join, k, min_score, stages, stripe_rows=12))
    lines = (zip(*found.row(row)[1:], strict=True) for row in range(found.rows))
    rows = [{"neighbors": [{"id": other, "score": score} for other, score in line]} for line in lines]
    assert_neighbors(rows, scores, k, min_score)
    assert stage in dict(stages.scheduler.names)
    assert all(map(np.array_equal, found, joined(nearest_neighbors(join, k, min_score, Stages(Team(9)), 40))))
    assert best_scores(join, np.arange(0, len(scores), 3), stages) == pytest.approx(scores[::3].max(axis=1), abs=2e-12)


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
    found = neighbors_in(analysed("neighbors", [f"ticket {number}" for number in range(60_000)], k=3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [found.row(row).terms.tolist() for row in (1, 59_999)] == [[0, 2, 3], [0, 1, 2]]
    assert peak < 200e6


def neighbors_in(result):
    """Reads a large result without turning it into JSON."""
    lists = pa.concat_arrays([batch["neighbors"] for batch in batches_of(result.tables["rows"])])
    ids, scores = lists.flatten().flatten()
    return Matrix(lists.offsets.to_numpy(), ids.storage.cast(pa.int64()).to_numpy(), scores.to_numpy())


def test_recall_reaches_what_was_asked_says_what_it_reached_and_keeps_scores_exact(monkeypatch):
    texts = zipf_texts(40_000, 30, vocabulary=50_000)
    results = [analysed("neighbors", texts, k=5, recall=recall) for recall in (1, 0.7)]
    (exact, quick), reached = map(neighbors_in, results), results[1].summary["recall"]
    lowest = np.repeat(exact.values[exact.offsets[1:] - 1], np.diff(quick.offsets))
    true, found = (
        np.repeat(np.arange(len(texts)), np.diff(each.offsets)) * len(texts) + each.terms for each in (exact, quick)
    )
    better = found[quick.values > lowest]
    assert np.array_equal(true[np.isin(true, better)], better)
    assert np.array_equal(exact.values[np.isin(true, better)], quick.values[quick.values > lowest])
    recall = (quick.values >= lowest).sum() / len(exact.values)
    assert 0.7 <= recall < 1
    assert reached == pytest.approx(recall, abs=0.02)

    monkeypatch.setattr(heavy_first, "PARTITION_POSTINGS", 200_000)
    with partitions_of(1 << 20):
        shared = analysed("neighbors", texts, stages=among_workers(), k=5, recall=0.7)
    assert shared.summary == results[1].summary
    assert all(map(np.array_equal, neighbors_in(shared), quick))


def test_recall_does_not_leave_out_long_texts_that_share_only_common_words():
    texts = zipf_texts(60_000, 8, vocabulary=50_000) + zipf_texts(400, 600, vocabulary=50_000)
    results = [analysed("neighbors", texts, k=3, recall=recall, vectorizer=SKLEARN) for recall in (1, 0.6)]
    assert results[1].summary["recall"] < 1
    exact, quick = ([found.row(row).terms for row in range(60_000, 60_400)] for found in map(neighbors_in, results))
    assert sum(len({*true} & {*found}) for true, found in zip(exact, quick, strict=True)) > 0.8 * 3 * 400
    assert all(len({*found}) == len(found) for found in quick)


@given(st.integers(0, 14), st.integers(0, 14))
def test_calibration_finds_the_smallest_budget_that_passes_and_tries_none_much_larger(count, smallest):
    tried = []

    def passes(budget):
        tried.append(budget)
        return budget >= smallest

    assert _first_passing(range(count), passes) == min(smallest, count)
    assert max(tried, default=0) < smallest + 4


def test_a_large_budget_finds_the_exact_neighbours_among_other_documents():
    texts = zipf_texts(900, 40, vocabulary=20_000)
    corpus, queries = (
        [count_partition(Vectorizer(), Corpus(Strings.of(part)), ALONE)] for part in (texts[:600], texts[600:])
    )
    join, budget = Encoder.fit(corpus, Vectorizer(), Stages(), queries).join, Budget(10**6, 600)
    found = prepare_search(join, Wanted(3, 0.1), budget, Stages()).get()(budget, np.arange(600, 900), ALONE)
    assert found.as_matrix().values.tolist() == joined(nearest_neighbors(join, 3, 0.1, Stages())).values.tolist()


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
