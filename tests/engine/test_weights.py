from math import log

import numpy as np
import pyarrow as pa
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from nearkin.documents.rows import batches_of, slices_to_store
from nearkin.schema import vectorizer as schema
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import decode, encode
from tests.local_jobs import analysed, neighbor_pairs, run, similarity, terms, weights
from tests.oracle import SKLEARN, zipf_texts


def test_the_two_sentences_of_the_textbook():
    first, second = weights(["The car is driven on the road", "The truck is driven on the highway"], preset="textbook")
    shared = dict.fromkeys(["driven", "is", "on", "the"], 0)
    assert first == pytest.approx({"car": 0.0990, "road": 0.0990} | shared, abs=5e-5)
    assert second == pytest.approx({"highway": 0.0990, "truck": 0.0990} | shared, abs=5e-5)


def test_the_hundred_documents_of_the_textbook():
    documents = [
        "high " * 15 + "screw " * 4 + "blade " + "other " * 50,
        "high " * 5 + "screw " + "blade " * 5 + "other " * 69,
    ]
    documents += ["other " + "high " * (n < 78) + "screw " * (n < 8) + "blade " * (n < 10) for n in range(98)]
    result = run("vectorize", documents, vectorizer={"preset": "textbook"})
    idf = {row["term"]: row["idf"] for row in result.vocabulary}
    assert idf == pytest.approx({"high": 0.223, "screw": 2.303, "blade": 2.120, "other": 0}, abs=5e-4)
    assert result.rows[0]["terms"] == pytest.approx(
        {"high": 0.0478, "screw": 0.1316, "blade": 0.0303, "other": 0}, abs=5e-5
    )
    assert result.rows[1]["terms"] == pytest.approx(
        {"high": 0.0139, "screw": 0.0288, "blade": 0.1325, "other": 0}, abs=5e-5
    )


@pytest.mark.parametrize(
    ("options", "of_three", "of_one"),
    [
        ({"tf": "count"}, 3, 1),
        ({"tf": "relative"}, 3 / 4, 1 / 4),
        ({"tf": "binary"}, 1, 1),
        ({"tf": "log"}, 1 + log(3), 1),
        ({"tf": "augmented"}, 1, 0.5 + 0.5 / 3),
        ({"tf": "augmented", "augment": 0.4}, 1, 0.4 + 0.6 / 3),
        ({"tf": "bm25"}, 7.5 / (3 + 1.5 * 1.25), 2.5 / (1 + 1.5 * 1.25)),
        ({"tf": "bm25", "k1": 1, "b": 0}, 6 / 4, 1),
        ({"sublinear_tf": False}, 3, 1),
    ],
)
def test_each_tf(options, of_three, of_one):
    assert weights(["a a a b", "c d"], idf="none", norm=None, **options)[0] == pytest.approx(
        {"a": of_three, "b": of_one}
    )


@pytest.mark.parametrize(
    ("idf", "expected"),
    [
        ("smooth", log(6 / 3) + 1),
        ("unsmoothed", log(5 / 2) + 1),
        ("plain", log(5 / 2)),
        ("inverse", 1 / 2),
        ("bm25", log(1 + 3.5 / 2.5)),
        ("none", 1),
    ],
)
def test_each_idf(idf, expected):
    assert weights(["a", "a", "b", "c", ""], idf=idf, norm=None)[0] == pytest.approx({"a": expected})


def test_a_cosine_is_the_same_under_each_norm():
    assert len({similarity("a a b c", "a c d", norm=norm) for norm in ("l2", "l1", None)}) == 1


def test_a_field_weight_counts_words_again_before_tf_applies():
    documents = [{"title": "red fox", "body": "a red tail"}, {"title": "hen", "body": None}]
    weighted = run("vectorize", documents, text_fields=["title^2", "body"]).rows
    assert [row["terms"] for row in weighted] == weights(["red fox red fox a red tail", "hen hen"])


def test_ngrams_do_not_run_from_one_field_into_the_next():
    result = run("vectorize", [{"a": "x y", "b": "z w"}], text_fields="a,b", vectorizer={"ngram_range": [2, 2]})
    assert list(result.rows[0]["terms"]) == ["x y", "z w"]


def test_top_terms_keeps_the_heaviest():
    assert list(run("vectorize", ["b a a c c c", "z"], top_terms=2).rows[0]["terms"]) == ["c", "a"]


def test_a_vector_of_zeros_scores_0_with_a_warning():
    result = run("neighbors", ["red fox", "red fox"], vectorizer={"preset": "textbook"})
    assert neighbor_pairs(result.rows) == [[], []]
    assert "weigh 0" in result.warnings[0]


def test_the_integer_max_df_of_1_gets_a_warning():
    assert "1.0" in run("vectorize", ["a b", "a"], vectorizer={"max_df": 1}).warnings[0]


@pytest.mark.parametrize(
    ("documents", "options", "named"),
    [
        (["to be", "or not"], {"stop_words": "english"}, ["stop_words"]),
        (["red kite", "red fox"], {"min_df": 2, "max_df": 0.8}, ["min_df", "max_df"]),
        (["a", "b"], {"min_df": 2}, ["min_df"]),
        (["a", "a"], {"max_df": 0.5}, ["max_df"]),
        (["a", "b"], {"ngram_range": [2, 2]}, ["ngram_range"]),
        (["a", "b"], SKLEARN, ["sklearn"]),
        (["", None, "?!"], {}, ["blank"]),
    ],
)
def test_no_terms_names_the_setting_that_removed_them(documents, options, named):
    with pytest.raises(Problem) as raised:
        run("neighbors", documents, vectorizer=options)
    assert raised.value.code is Code.NO_TERMS
    assert all(name in raised.value.detail for name in named)


@pytest.mark.parametrize(
    "options",
    [
        {"tf": "count", "sublinear_tf": True},
        {"tf": "log", "sublinear_tf": False},
        {"stem": True, "lemmatize": True},
        {"k1": 2},
        {"tf": "bm25", "augment": 0.3},
        {"analyzer": "char", "stem": True},
        {"analyzer": "char_wb", "stop_words": "english"},
        {"min_df": 5, "max_df": 2},
        {"ngram_range": [2, 1]},
        {"stem": True, "language": "ja"},
        {"stop_words": "klingon"},
        {"min_df": True},
        {"max_df": 1.5},
        {"preset": ["sklearn"]},
    ],
)
def test_contradictions_and_nonsense_are_refused(options):
    with pytest.raises(Problem) as raised:
        schema.Vectorizer.parse(options)
    assert raised.value.code is Code.INVALID_PARAMETER


def test_every_listed_language_is_one_that_its_library_has():
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    assert set(SUPPORTED_LANGUAGES) >= schema.LEMMATIZED_LANGUAGES
    assert all(terms("zzzq", stem=True, language=language) for language in schema.STEMMED_LANGUAGES)
    assert all(terms("zzzq", stop_words=language) == ["zzzq"] for language in schema.STOP_WORD_LANGUAGES)


def test_lsa_scores_are_those_of_an_exact_svd():
    documents = zipf_texts(40, vocabulary=14)
    left, strengths, _ = np.linalg.svd(TfidfVectorizer().fit_transform(documents).toarray(), full_matrices=False)
    reduced = left[:, :5] * strengths[:5]
    unit = reduced / np.linalg.norm(reduced, axis=1, keepdims=True)
    scores = unit @ unit.T - 2 * np.eye(len(unit))
    for row, own in zip(run("neighbors", documents, k=3, vectorizer=SKLEARN | {"lsa": 5}).rows, scores, strict=True):
        assert [each["score"] for each in row["neighbors"]] == pytest.approx(np.sort(own)[::-1][:3], abs=1e-9)
    vectors = [row["vector"] for row in run("vectorize", documents, vectorizer=SKLEARN | {"lsa": 5}).rows]
    assert np.abs(vectors) == pytest.approx(np.abs(reduced), abs=1e-9)


@pytest.mark.parametrize("copies", [0, 30_000])
def test_lsa_keeps_as_much_as_truncated_svd_on_any_number_of_threads(copies):
    documents = zipf_texts(5000, 20) + ["w1 w2 w3"] * copies
    theirs = TruncatedSVD(20, random_state=0).fit_transform(TfidfVectorizer().fit_transform(documents))
    one, three = (
        np.array([row["vector"] for row in run("vectorize", documents, threads, vectorizer=SKLEARN | {"lsa": 20}).rows])
        for threads in (1, 3)
    )
    assert np.array_equal(one, three)
    assert np.square(one[:5000]).sum() > 0.99 * np.square(theirs[:5000]).sum()
    products = one.T @ one
    assert products == pytest.approx(np.diag(np.sort(np.diag(products))[::-1]), abs=1e-6)


def test_lsa_gives_no_more_dimensions_than_the_documents_span():
    result = run("vectorize", ["red fox", "red fox", "blue hen", "blue hen"], vectorizer={"lsa": 3})
    assert {len(row["vector"]) for row in result.rows} == {2}
    assert "at most 2 dimensions" in result.warnings[0]


def test_lsa_links_documents_that_share_no_word_and_leaves_strangers_apart():
    documents = ["car engine", "automobile motor", "car automobile engine motor", "plum jam", "plum jam tart", ""]
    rows = run("neighbors", documents, vectorizer={"lsa": 2}).rows
    assert {each["id"] for each in rows[0]["neighbors"]} == {1, 2}
    assert rows[5]["neighbors"] == []


def test_terms_are_stored_once_in_each_slice_and_read_back_whole():
    table = analysed("vectorize", zipf_texts(12_000, 40)).tables["rows"]
    stored = [decode(encode(some)) for some in slices_to_store(table)]
    assert min(len(stored), table["terms"].num_chunks) > 1
    read = pa.Table.from_batches([batch for some in stored for batch in batches_of(some)])
    assert read.equals(pa.Table.from_batches(batches_of(table)))
    assert read["terms"][-1].as_py() == table["terms"][-1].as_py()
    assert sum(some.nbytes for some in stored) < 0.7 * read.nbytes
