import numpy as np
import pytest
from sklearn import metrics
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from nearkin.engine.learning.splits import split_rows
from tests.local_jobs import run
from tests.models.samples import column, predicted, result_of, reviews

pytestmark = pytest.mark.usefixtures("kernels")
SKLEARN = {"preset": "sklearn"}
VECTORIZERS = [
    {},
    {"ngram_range": [1, 2], "min_df": 2, "max_df": 0.9, "sublinear_tf": True},
    {"norm": "l1", "stop_words": "english"},
    {"analyzer": "char_wb", "ngram_range": [2, 3]},
]


def fitted(estimator, documents, target, *steps, **options):
    options = {name: tuple(value) if name == "ngram_range" else value for name, value in options.items()}
    pipeline = make_pipeline(TfidfVectorizer(**options), *steps, estimator)
    return pipeline.fit(column(documents, "text"), column(documents, target))


@pytest.mark.parametrize("options", VECTORIZERS)
@pytest.mark.parametrize("alpha", [0.01, 1, 100])
def test_ridge_predicts_as_scikit_learn_does(options, alpha):
    known, new = reviews(200), reviews(50, seed=1)
    trained = result_of("train", known, target="stars", alpha=alpha, vectorizer=SKLEARN | options)
    expected = fitted(Ridge(alpha, tol=1e-12), known, "stars", **options).predict(column(new, "text"))
    assert column(predicted(trained, new), "prediction") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("size", "words"), [(300, 40), (40, 300)])
def test_linear_is_least_squares_and_the_shortest_where_there_are_many(size, words):
    known, new = reviews(size, words=words), reviews(50, seed=1, words=words)
    trained = result_of("train", known, target="stars", algorithm="linear", vectorizer=SKLEARN)
    expected = fitted(LinearRegression(tol=1e-12), known, "stars").predict(column(new, "text"))
    assert column(predicted(trained, new), "prediction") == pytest.approx(expected, abs=1e-2)
    assert trained.job.alpha == 0


@pytest.mark.parametrize("classes", [2, 5, 37])
@pytest.mark.parametrize("alpha", [0.1, 1, 10])
def test_linear_svm_has_the_weights_and_predictions_of_linear_svc(classes, alpha):
    known, new = reviews(400, classes), reviews(100, classes, seed=1)
    trained = result_of("train", known, target="team", alpha=alpha, vectorizer=SKLEARN)
    oracle = fitted(LinearSVC(C=1 / alpha, tol=1e-8), known, "team")
    assert column(predicted(trained, new), "prediction").tolist() == oracle.predict(column(new, "text")).tolist()

    weights = np.vstack([-oracle[1].coef_, oracle[1].coef_]) if classes == 2 else oracle[1].coef_
    for row in run("train", known, target="team", alpha=alpha, vectorizer=SKLEARN).terms:
        expected = weights[oracle.classes_.tolist().index(row["class"]), oracle[0].vocabulary_[row["term"]]]
        assert row["weight"] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("classes", [2, 5, 37])
@pytest.mark.parametrize("alpha", [0.01, 1, 10])
@pytest.mark.parametrize("algorithm", ["logistic", "naive_bayes"])
def test_probabilities_are_scikit_learns(algorithm, alpha, classes):
    known, new = reviews(300, classes), reviews(40, classes, seed=1)
    trained = result_of("train", known, target="team", algorithm=algorithm, alpha=alpha, vectorizer=SKLEARN)
    logistic = LogisticRegression(C=1 / alpha, tol=1e-9, solver="newton-cg")
    oracle = fitted(logistic if algorithm == "logistic" else MultinomialNB(alpha=alpha), known, "team")
    rows = predicted(trained, new)
    found = [[row["probabilities"][label] for label in oracle.classes_] for row in rows]
    assert np.array(found) == pytest.approx(oracle.predict_proba(column(new, "text")), abs=1e-3)
    assert all(row["probability"] == row["probabilities"][row["prediction"]] for row in rows)
    assert all(row["probability"] == max(row["probabilities"].values()) for row in rows)
    assert not [warning for warning in trained.warnings if "settled" in warning]


@pytest.mark.parametrize(
    ("algorithm", "estimator"),
    [("linear_svm", LinearSVC()), ("logistic", LogisticRegression(tol=1e-9)), ("naive_bayes", MultinomialNB())],
)
def test_balanced_classes_are_scikit_learns_balanced_sample_weights(algorithm, estimator):
    known = [each for row, each in enumerate(reviews(600)) if each["team"] == "t0" or row % 8 == 0]
    new, labels, vectorizer = reviews(100, seed=1), column(known, "team"), TfidfVectorizer()
    features = vectorizer.fit_transform(column(known, "text"))
    estimator.fit(features, labels, sample_weight=compute_sample_weight("balanced", labels))
    settings = {"algorithm": algorithm, "scoring": "macro_f1", "tune": {"class_weight": [None, "balanced"]}}
    trained = result_of("train", known, target="team", vectorizer=SKLEARN, **settings)
    assert trained.summary["best_params"] == {"class_weight": "balanced"}
    expected = estimator.predict(vectorizer.transform(column(new, "text")))
    assert column(predicted(trained, new), "prediction").tolist() == expected.tolist()


def test_lsa_is_fitted_on_the_training_rows_and_folded_into_the_weights():
    known, new = reviews(200, words=15), reviews(30, seed=1, words=15)
    trained = result_of("train", known, target="stars", vectorizer=SKLEARN | {"lsa": 8})
    expected = fitted(Ridge(), known, "stars", TruncatedSVD(8, algorithm="arpack")).predict(column(new, "text"))
    assert column(predicted(trained, new), "prediction") == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize(
    ("target", "estimator", "name", "scoring", "tolerance"),
    [
        ("stars", Ridge(tol=1e-10), "ridge__alpha", "neg_mean_absolute_error", 1e-3),
        ("stars", Ridge(tol=1e-10), "ridge__alpha", "r2", 1e-3),
        ("team", MultinomialNB(), "multinomialnb__alpha", "f1_macro", 1e-9),
    ],
)
def test_each_trial_scores_as_in_a_grid_search_over_the_same_folds(target, estimator, name, scoring, tolerance):
    documents = reviews(150)
    grid = {"min_df": [1, 3], "max_df": [0.5, 1.0], "sublinear_tf": [False, True], "alpha": [3, 0.1]}
    algorithm = "ridge" if target == "stars" else "naive_bayes"
    settings = {"algorithm": algorithm, "scoring": scoring, "cv": 2, "vectorizer": SKLEARN}
    result = run("train", documents, target=target, tune=grid, **settings)

    values = column(documents, target)
    by_size = sorted(dict.fromkeys(values), key=lambda label: -(values == label).sum())
    strata = np.array([by_size.index(label) if target == "team" else 0 for label in values])
    places = split_rows(np.arange(150), strata, np.ones(150, bool), 0.2, 2, 0).places
    assert ((places < 0) == (column(result.rows, "split") == "test")).all()
    names = {option: name if option == "alpha" else f"tfidfvectorizer__{option}" for option in grid}
    search = GridSearchCV(
        make_pipeline(TfidfVectorizer(), estimator),
        {names[option]: tried for option, tried in grid.items()},
        scoring=scoring,
        cv=PredefinedSplit(places[places >= 0]),
    ).fit(column(documents, "text")[places >= 0], values[places >= 0])

    assert len(result.trials) == 16
    for trial in result.trials:
        at = search.cv_results_["params"].index({names[option]: value for option, value in trial["params"].items()})
        assert trial["score"] == pytest.approx(abs(search.cv_results_["mean_test_score"][at]), abs=tolerance)
    assert result.summary["best_score"] == pytest.approx(abs(search.best_score_), abs=tolerance)
    assert result.summary["best_params"] == result.trials[0]["params"]


def test_metrics_are_those_of_a_pipeline_that_never_saw_the_test_rows():
    documents = reviews(200)
    result = run("train", documents, target="stars", vectorizer=SKLEARN | {"min_df": 2})
    known, test = (
        [d for d, row in zip(documents, result.rows, strict=True) if row["split"] == side] for side in ("train", "test")
    )
    actual = column(test, "stars")
    guesses = fitted(Ridge(tol=1e-10), known, "stars", min_df=2).predict(column(test, "text"))
    scorers = {"mae": metrics.mean_absolute_error, "mse": metrics.mean_squared_error, "r2": metrics.r2_score}
    mean = np.full(40, column(known, "stars").mean())
    assert result.summary["metrics"] == pytest.approx({k: f(actual, guesses) for k, f in scorers.items()}, rel=1e-3)
    assert result.summary["baseline"] == pytest.approx({k: f(actual, mean) for k, f in scorers.items()})


def test_a_classifiers_metrics_follow_from_its_test_rows():
    result = run("train", reviews(300, 12), target="team")
    test = [row for row in result.rows if row["split"] == "test"]
    pair = column(test, "actual"), column(test, "prediction")
    expected = {"accuracy": metrics.accuracy_score(*pair), "macro_f1": metrics.f1_score(*pair, average="macro")}
    assert result.summary["metrics"] == pytest.approx(expected)
    report = metrics.classification_report(*pair, output_dict=True, zero_division=0)
    for row in result.classes:
        own = report[row["class"]]
        assert [row["precision"] or 0, row["recall"], row["f1"], row["tested"]] == pytest.approx(list(own.values()))
