import pytest

from tests.local_jobs import run
from tests.oracle import zipf_texts

TOPICS = ["late parcel courier", "invoice card refund", "password login locked"]


@pytest.mark.parametrize("seed", range(10))
def test_three_topics_with_a_noise_word_in_each_row(seed):
    result = run("cluster", [f"{TOPICS[row % 3]} noise{row}" for row in range(90)], k=3, seed=seed)
    assert [row["cluster"] for row in result.rows] == [0, 1, 2] * 30
    assert [set(cluster["terms"][:3]) for cluster in result.clusters] == [set(topic.split()) for topic in TOPICS]


def test_fewer_distinct_documents_give_fewer_clusters_and_a_warning():
    result = run("cluster", ["yes", "no"] * 3, k=3)
    assert [row["cluster"] for row in result.rows] == [0, 1] * 3
    assert "distinct" in result.warnings[0]


def test_documents_that_share_no_word_still_get_clusters_and_empty_ones_do_not():
    rows = run("cluster", ["red fox", None, "blue hen"], k=2).rows
    assert [(row["cluster"], row["score"]) for row in rows] == [(0, 1), (None, None), (1, 1)]


def test_the_same_request_gives_the_same_rows_on_any_number_of_threads():
    texts = zipf_texts(3000, 30)
    result = run("cluster", texts, k=40)
    assert result.rows == run("cluster", texts, threads=1, k=40).rows
    sizes = [cluster["size"] for cluster in result.clusters]
    assert (len(sizes), sum(sizes), sizes) == (40, 3000, sorted(sizes, reverse=True))
    assert len({(text, row["cluster"]) for text, row in zip(texts, result.rows, strict=True)}) == len(set(texts))


def test_auto_adds_no_clusters_beyond_the_real_topics():
    topics = ["parcel late", "invoice wrong", "password reset"]
    result = run("cluster", [f"{topic} w{place}x{row}" for place, topic in enumerate(topics) for row in range(30)])
    assert [cluster["size"] for cluster in result.clusters] == [30, 30, 30]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("topics", [("parcel", "invoice", "password"), ("good great", "bad awful")])
def test_a_code_that_recurs_in_every_topic_does_not_outweigh_them(topics, seed):
    rows = run(
        "cluster", [f"{topic} order {1000 + n}" for n in range(30) for topic in topics], k=len(topics), seed=seed
    ).rows
    assert [row["cluster"] for row in rows] == list(range(len(topics))) * 30
