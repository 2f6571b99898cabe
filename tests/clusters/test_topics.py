import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from nearkin.engine.arrays import Matrix
from nearkin.engine.clusters import distinct, language, naming, sums
from nearkin.engine.clusters.merging import groups_after, merge_order
from nearkin.engine.clusters.mixture import SMOOTHING, Frozen, Mixture, Rows
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.score import unit_vectors
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.schema.errors import Problem
from nearkin.schema.job_types import parse_job
from tests.clusters.corpora import COMPLAINT_TEXTS, clusters_in, planted
from tests.local_jobs import analysed, run
from tests.models.samples import result_of
from tests.stages import among_workers, partitions_of


@pytest.mark.parametrize("sizes", [[60] * 2, [40] * 9, [15] * 30, [400, 100, 30, 30]], ids=str)
def test_planted_topics_are_found(sizes):
    texts, truth = planted(sizes)
    assert adjusted_rand_score(truth, clusters_in(run("cluster", texts, k=len(sizes)))) > 0.95


@pytest.mark.parametrize("sizes", [[60] * 2, [30] * 3, [40] * 9, [50] * 13, [400, 100, 50, 50]], ids=str)
def test_auto_finds_their_number_and_shows_why(sizes):
    texts, _ = planted(sizes)
    result = run("cluster", texts)
    assert result.summary["clusters"] == max(result.summary["k_candidates"], key=lambda each: each["merit"])["k"]
    assert result.summary["clusters"] == len(sizes)
    assert result.rows == run("cluster", texts, k=len(sizes)).rows


@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_a_handful_of_sentences(k, seed):
    assert clusters_in(run("cluster", COMPLAINT_TEXTS, k=k, seed=seed)) == [0] * 5 + [1] * 5 + [2] * 5


@pytest.mark.parametrize(("groups", "size"), [(2, 2), (5, 2), (12, 3), (40, 3), (150, 4)])
def test_small_groups_that_share_no_word_are_kept_apart(groups, size):
    texts = [f"a{group} b{group} only{group}x{row}" for group in range(groups) for row in range(size)]
    assert clusters_in(run("cluster", texts, k=groups)) == np.repeat(range(groups), size).tolist()


def test_an_answer_that_many_repeat_is_a_cluster():
    texts = ["price"] * 100 + ["delivery"] * 50 + ["late delivery"] * 30 + ["support"] * 40
    assert clusters_in(run("cluster", texts, k=3)) == [0] * 100 + [1] * 80 + [2] * 40
    result = run("cluster", ["nothing"] * 40 + COMPLAINT_TEXTS, k=4)
    assert clusters_in(result) == [0] * 40 + [1] * 5 + [2] * 5 + [3] * 5


def test_forms_of_a_word_count_as_one_unless_the_user_says_otherwise():
    texts = ["the refund", "the refunds", "the refunded", "the deliver", "the delivered", "the delivering"]
    assert clusters_in(run("cluster", texts, k=2)) == [0, 0, 0, 1, 1, 1]
    for vectorizer, forms, function_words in [
        ({}, "auto", "auto"),
        ({"stem": False}, "none", "auto"),
        ({"stop_words": None}, "auto", "none"),
    ]:
        job = parse_job({"type": "cluster", "vectorizer": vectorizer})
        assert (job.word_forms, job.function_words) == (forms, function_words)


def test_auto_gives_one_cluster_where_there_are_no_groups():
    result = run("cluster", ["red fox", "blue hen", "green jay"])
    assert (clusters_in(result), len(result.warnings)) == ([0, 0, 0], 1)


@settings(max_examples=120)
@given(
    st.lists(st.lists(st.sampled_from(["the", "of", "fox", "hen", "jay", "北京", "👍", "7"]), max_size=4), min_size=1),
    st.integers(1, 8) | st.just("auto"),
    st.sampled_from(["topics", "kmeans"]),
)
def test_any_texts_give_full_clusters_with_distinct_labels(word_lists, k, algorithm):
    texts = ["fox", *map(" ".join, word_lists)]
    k = k if k == "auto" else min(k, len(texts))
    result = run("cluster", texts, k=k, algorithm=algorithm)
    found = clusters_in(result)
    assert [cluster is None for cluster in found] == [not text for text in texts]
    assert len(set(zip(texts, found, strict=True))) == len(set(texts))
    sizes = [cluster["size"] for cluster in result.clusters]
    assert sizes == sorted(sizes, reverse=True) == [found.count(cluster) for cluster in range(len(sizes))]
    assert len({cluster["label"] for cluster in result.clusters}) == len(sizes)
    assert k == "auto" or len(sizes) == k or "distinct" in result.warnings[0]


@pytest.mark.parametrize("algorithm", ["topics", "kmeans"])
def test_a_score_is_the_cosine_with_the_centroid(algorithm):
    texts, _ = planted([30, 20, 10])
    result = run("cluster", texts, k=3, algorithm=algorithm, vectorizer={"preset": "sklearn"})
    vectors, found = TfidfVectorizer().fit_transform(texts).toarray(), np.array(clusters_in(result))
    scores = np.array([row["score"] for row in result.rows])
    for cluster in result.clusters:
        own = found == cluster["cluster"]
        centroid = vectors[own].sum(axis=0)
        assert scores[own] == pytest.approx(vectors[own] @ centroid / np.linalg.norm(centroid))
        assert cluster["cohesion"] == pytest.approx(scores[own].mean(), abs=1e-6)
        assert cluster["examples"][0] == np.argmax(scores * own)


@pytest.fixture
def small_samples(monkeypatch):
    for name, size in {"SAMPLE_ENTRIES": 1, "ROWS_PER_CLUSTER": 60, "FEWEST_PER_CLUSTER": 1}.items():
        monkeypatch.setattr(distinct, name, size)
    monkeypatch.setattr(sums, "ADDED_AT_ONCE", 3)
    monkeypatch.setattr(naming, "CHARACTERS_AT_ONCE", 100)
    monkeypatch.setattr(language, "STEMMED_AT_ONCE", 300)


@pytest.mark.parametrize(
    "parameters",
    [{"k": 4}, {"k": 4, "algorithm": "kmeans"}, {"vectorizer": {"lsa": 5}, "word_forms": "en"}],
    ids=str,
)
def test_rows_beyond_the_sample_join_its_clusters_however_they_are_cut(small_samples, parameters):
    texts, truth = planted([300] * 4, own_words=10, own_share=0.6)
    texts += [*texts[:50], "", "nothing alike", *[texts[0]] * 20]
    alone, stages = analysed("cluster", texts, model="m", **parameters), among_workers()
    with partitions_of(10_000):
        shared = analysed("cluster", texts, stages=stages, model="m", **parameters)
    assert (shared.summary, shared.model.content) == (alone.summary, alone.model.content)
    assert shared.tables == alone.tables
    assert ("_moved", 8) in stages.scheduler.names

    found = alone.tables["rows"]["cluster"].to_pylist()
    assert adjusted_rand_score(truth, found[:1200]) > 0.95
    assert (found[1200:1251], set(found[1252:])) == ([*found[:50], None], {found[0]})
    assert found[1251] is not None or "vectorizer" in parameters  # under `lsa`, its vector is all zeros
    predicted = result_of("predict", texts[:1200], alone.model).tables["rows"]["cluster"].to_numpy()
    assert (predicted == found[:1200]).mean() > 0.99


@pytest.mark.parametrize("algorithm", ["topics", "kmeans"])
@pytest.mark.parametrize(("pattern", "k"), [("only{}", 5), ("the same only{}", 5), ("the same only{}", 1)])
def test_no_cluster_of_a_sample_ends_empty(small_samples, algorithm, pattern, k):
    result = run("cluster", [pattern.format(row) for row in range(500)], k=k, algorithm=algorithm)
    assert set(clusters_in(result)) == set(range(k))


def test_a_sample_has_a_common_text_at_its_share():
    rows = np.concatenate([np.arange(2000), np.zeros(1999, int)])
    vectors = unit_vectors(Matrix(np.arange(len(rows) + 1), rows.astype(np.int32), np.ones(len(rows))), 2000, Team())
    representatives = distinct.Distinct(PartitionedVectors.cut(vectors, [0, 700, 2500, len(rows)]), Stages())
    drawn = representatives.draw(400, 0, distinct.unchanged, Stages())
    assert (len(drawn.places), drawn.rows.indices.tolist()) == (400, drawn.places.tolist())
    assert (drawn.copies[0], set(drawn.copies[1:])) == (pytest.approx(400, rel=0.15), {1})


def test_the_kernels_judge_a_row_as_the_formula_does():
    random, k = np.random.default_rng(0), 11
    dense = (random.random((80, 25)) * (random.random((80, 25)) < 0.3) + np.eye(80, 25)).astype(np.float32)
    sparse, labels, ones = csr_array(dense), np.arange(80) % k, np.ones(80, np.float32)
    rows = Rows(Matrix(sparse.indptr.astype(np.int64), sparse.indices, sparse.data), ones, ones, 25)
    background = dense.sum(axis=0) ** 0.75 / (dense.sum(axis=0) ** 0.75).sum()
    smoothing, bits, best = SMOOTHING * dense.sum() / k, 0, []
    counts = np.array([dense[labels == cluster].sum(axis=0) for cluster in range(k)])
    frozen = Frozen.of(csr_array(counts), 0.5)
    for row, values in enumerate(dense):
        others = np.array([dense[(labels == cluster) & (np.arange(80) != row)].sum(axis=0) for cluster in range(k)])
        chances = (others + smoothing * background) / (others.sum(axis=1, keepdims=True) + smoothing)
        bits += (np.log2(chances / background) @ values).max()
        priors = np.log2(counts.sum(axis=1) + 0.1 * smoothing)
        best.append((np.log2(chances) @ (values * frozen.state.weights) + priors).argmax())
    assert frozen.assign(rows.matrix, labels.astype(np.int32), ones, Team()).tolist() == best
    assert Mixture(rows, k, labels[None]).information() == pytest.approx(bits / dense.sum(), abs=0.01)


def test_merging_agrees_with_scipy():
    counts = np.random.default_rng(0).dirichlet(np.full(40, 0.3), 30)
    merges = merge_order(csr_array(counts), Team())
    tree = linkage(np.sqrt(counts + 0.3 * counts.mean(axis=0)), "ward")
    for k in (2, 7, 20):
        theirs, ours = fcluster(tree, k, "maxclust"), groups_after(merges, k)
        assert np.array_equal(theirs[:, None] == theirs, ours[:, None] == ours)


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"k": 0}, "k"),
        ({"k": True}, "k"),
        ({"k": "many"}, "auto"),
        ({"word_forms": "xx"}, "word_forms"),
        ({"word_forms": "en", "vectorizer": {"analyzer": "char"}}, "word_forms"),
        ({"algorithm": "topics", "vectorizer": {"lsa": 5}}, "lsa"),
        ({"overwrite": True}, "model"),
    ],
)
def test_parameters_that_make_no_sense_are_refused(parameters, named):
    with pytest.raises(Problem, match=named):
        parse_job({"type": "cluster", **parameters})
