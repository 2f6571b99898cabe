"""`nearkin.Vectorizer`, the scikit-learn transformer."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from nearkin import NearkinError, Vectorizer
from tests.local_jobs import run
from tests.oracle import zipf_texts

TEXTS = [*zipf_texts(300, 12), "Zebra éclair 北京 international internationally internationale", "", "a_b ÿÿ 😀😀 𝐀𝐁"]
NEW = ["w1 w2 w2 unseen", "", "éclair zebra", "nothing known"]


def assert_same(ours, theirs):
    assert (ours.format, ours.shape, ours.dtype) == ("csr", theirs.shape, theirs.dtype)
    assert abs(ours - theirs).max() < 1e-12


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 2), "min_df": np.int64(2), "sublinear_tf": True},
        {"analyzer": "char_wb", "ngram_range": (2, 3), "norm": "l1"},
        {"stop_words": ["w1", "zebra"], "max_df": 0.2, "norm": None, "lowercase": False},
    ],
    ids=str,
)
def test_the_numbers_and_the_columns_are_those_of_scikit_learn(options):
    ours, theirs = Vectorizer(preset="sklearn", **options), TfidfVectorizer(**options)
    assert_same(ours.fit_transform(TEXTS), theirs.fit_transform(TEXTS))
    assert_same(ours.transform(NEW), theirs.transform(NEW))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert ours.idf_ == pytest.approx(theirs.idf_)


@pytest.mark.parametrize("options", [{}, {"tf": "bm25", "stem": True, "min_df": 2}, {"lsa": 5}], ids=str)
def test_it_gives_what_a_vectorize_job_gives(options):
    vectorizer, rows = Vectorizer(**options), run("vectorize", TEXTS, vectorizer=options).rows
    matrix, names = vectorizer.fit_transform(TEXTS), vectorizer.get_feature_names_out()
    if "lsa" in options:
        assert matrix.toarray() == pytest.approx(np.array([row["vector"] for row in rows]), abs=1e-9)
        assert names.tolist() == ["lsa0", "lsa1", "lsa2", "lsa3", "lsa4"]
    else:
        assert [dict(zip(names[row.indices], row.data, strict=True)) for row in matrix] == [
            row["terms"] for row in rows
        ]
    assert_same(vectorizer.transform(TEXTS), matrix)


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        lambda texts: [np.nan if text is None else text for text in texts],
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts]),
        pd.Series,
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.Series(texts, dtype="string").tolist(),
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
        lambda texts: pa.array(["cut off", *texts], pa.large_string())[1:],
        lambda texts: pa.array(texts).dictionary_encode(),
    ],
)
def test_any_column_of_texts_will_do_and_a_missing_text_is_empty(column):
    assert_same(
        Vectorizer().fit_transform(column(["red fox", None, "red\0hen"])),
        Vectorizer().fit_transform(["red fox", "", "red hen"]),
    )


def test_copies_give_the_same_matrix(tmp_path):
    fitted = Vectorizer(ngram_range=(1, 2), stop_words={"w3"}).fit(TEXTS)
    size, expected = len(pickle.dumps(fitted)), fitted.transform(NEW)
    joblib.dump(fitted, tmp_path / "saved")
    for copy in pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "saved", "r"), clone(fitted).fit(TEXTS):
        assert_same(copy.transform(NEW), expected)
    assert len(pickle.dumps(fitted)) == size
    assert fitted.transform([]).shape == (0, expected.shape[1])
    with pytest.raises(NotFittedError):
        clone(fitted).transform(NEW)


def test_it_is_tuned_inside_a_column_transformer():
    frame = pd.DataFrame({"text": ["dog bites man", "man bites dog"] * 6, "size": 1})
    pipeline = make_pipeline(ColumnTransformer([("words", Vectorizer(idf="none"), "text")]), MultinomialNB())
    grid = {"columntransformer__words__ngram_range": [(1, 1), (1, 2)]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(frame, [0, 1] * 6)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    assert "words__dog bites" in search.best_estimator_[0].get_feature_names_out()
    assert "Vectorizer(idf='none', ngram_range=(1, 2))" in repr(search.best_estimator_[0].transformers[0][1])
    assert "ngram_range" in search.best_estimator_._repr_html_()


@pytest.mark.parametrize(
    ("options", "texts", "named"),
    [
        ({"use_idf": False}, NEW, "use_idf"),
        ({"min_df": 0}, NEW, "min_df"),
        ({"analyzer": str.split}, NEW, "`analyzer`"),
        ({"min_df": 9}, NEW, "`min_df: 9`"),
        ({}, [], "no texts"),
        ({}, [None, "?"], "blank"),
        ({}, "one text", "not one str"),
        ({}, pd.DataFrame({"text": NEW}), "ColumnTransformer"),
        ({}, ["fox", 7], "Text 1 .* int"),
        ({}, ["fox", b"hen"], "Text 1 .* bytes"),
        ({}, ["fox", "\ud83d"], "Text 1 .* surrogate"),
    ],
)
def test_mistakes_are_value_errors_that_name_the_cause(options, texts, named):
    with pytest.raises(ValueError, match=named) as raised:
        Vectorizer(**options).fit(texts)
    assert isinstance(raised.value, NearkinError)
