import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from nearkin.schema.errors import Problem
from tests.local_jobs import run, terms
from tests.oracle import SKLEARN, assert_close, zipf_texts

WORDS = [
    *["the", "of", "Red", "red", "fox", "a", "I", "x1", "_", "snake_case", "3.5", "don't", "Straße", "ΟΔΟΣ", "İş"],
    *[
        "café",
        "cafe\u0301",
        "ﬁn",
        "™",
        "किताब",
        "北京",
        "한국어",
        "😀",
        "internationalisation",
        "internationalisations",
    ],
    *[" ", "  ", "\n", "\t ", "\u00a0", "\u2003 ", "-", "!", "\x1c", "\x00"],
]
texts = st.one_of(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), st.text(max_size=20))
ngram_ranges = st.tuples(st.integers(1, 4), st.integers(0, 2)).map(lambda pair: [pair[0], sum(pair)])
tokenizing = {
    "lowercase": st.booleans(),
    "strip_accents": st.sampled_from([None, "unicode", "ascii"]),
    "analyzer": st.sampled_from(["word", "char", "char_wb"]),
    "ngram_range": ngram_ranges,
    "stop_words": st.sampled_from([None, "english", ["red", "Fox", "don't"]]),
}
weighing = {
    "min_df": st.sampled_from([1, 2, 0.3]),
    "max_df": st.sampled_from([1.0, 0.6, 3]),
    "sublinear_tf": st.booleans(),
    "norm": st.sampled_from(["l2", "l1", None]),
}


def sklearn_fit(documents, options, **more):
    vectorizer = TfidfVectorizer(**options | {"ngram_range": tuple(options.get("ngram_range", (1, 1)))}, **more)
    with warnings.catch_warnings(action="ignore"):
        return vectorizer, vectorizer.fit_transform(documents)


def assert_same(result, vectorizer, matrix):
    names = vectorizer.get_feature_names_out().tolist()
    assert [row["term"] for row in result.vocabulary] == names
    matrix = matrix.tolil()
    for row, columns, weights in zip(result.rows, matrix.rows, matrix.data, strict=True):
        assert len(row["terms"]) == len(columns)
        assert_close([row["terms"][names[column]] for column in columns], weights, 1e-12)
        assert list(row["terms"]) == sorted(row["terms"], key=lambda term: (-row["terms"][term], term))


@settings(max_examples=400)
@given(st.lists(texts, min_size=1, max_size=8), st.fixed_dictionaries({}, optional=tokenizing | weighing))
def test_any_mix_of_options_gives_its_vocabulary_and_weights(documents, options):
    try:
        vectorizer, matrix = sklearn_fit(documents, options)
    except ValueError:
        with pytest.raises(Problem):
            run("vectorize", documents, vectorizer=SKLEARN | options)
        return
    result = run("vectorize", documents, vectorizer=SKLEARN | options)
    assert_same(result, vectorizer, matrix)
    assert [row["idf"] for row in result.vocabulary] == pytest.approx(vectorizer.idf_)


@pytest.mark.parametrize("strip_accents", [None, "unicode", "ascii"])
def test_every_code_point_is_read_as_it_reads_it(strip_accents):
    text = " ".join(f"a{chr(point)}b" for point in [*range(0xD800), *range(0xE000, 0x32000), 0xE0100, 0x10FFFF])
    text = text.replace("Σ", "")  # it would send the whole text past the table
    assert terms(text, **SKLEARN, strip_accents=strip_accents) == TfidfVectorizer(
        strip_accents=strip_accents
    ).build_analyzer()(text)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"idf": "unsmoothed"}, {"smooth_idf": False}),
        ({"idf": "none"}, {"use_idf": False}),
        ({"tf": "binary"}, {"binary": True}),
        ({"ngram_range": [1, 2], "stop_words": ["w0"]}, {"ngram_range": [1, 2], "stop_words": ["w0"]}),
    ],
)
def test_a_corpus_of_many_blocks_and_shards(ours, theirs):
    documents = zipf_texts(700, words=400, vocabulary=20_000)
    assert sum(map(len, documents)) > 2**20
    assert_same(run("vectorize", documents, vectorizer=SKLEARN | ours), *sklearn_fit(documents, theirs))


@pytest.mark.parametrize("most", [1, 7, 150])
def test_max_features_keeps_the_commonest_and_breaks_ties_by_term(most):
    documents = zipf_texts(60)
    counter = CountVectorizer()
    totals = np.asarray(counter.fit_transform(documents).sum(axis=0)).ravel()
    chosen = sorted(counter.get_feature_names_out()[np.argsort(-totals, kind="stable")[:most]])
    result = run("vectorize", documents, vectorizer=SKLEARN | {"max_features": most})
    assert_same(result, *sklearn_fit(documents, {}, vocabulary=chosen))
