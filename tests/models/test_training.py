from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.documents.intake import take_in
from nearkin.documents.partitions import in_partitions
from nearkin.engine.learning import search
from nearkin.engine.learning.splits import TEST, UNLABELLED, split_rows
from nearkin.engine.team import Team
from nearkin.formats.records import Records
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import parse_job
from tests.local_jobs import run
from tests.models.samples import column, predicted, result_of, reviews
from tests.stages import among_workers, partitions_of

pytestmark = pytest.mark.usefixtures("kernels")
CLASSIFIERS = ["linear_svm", "logistic", "naive_bayes"]


def with_targets(values):
    return [document | {"y": value} for document, value in zip(reviews(len(values)), values, strict=True)]


def failure(documents, **parameters):
    with pytest.raises(Problem) as caught:
        run("train", documents, **{"target": "y"} | parameters)
    assert caught.value.code.status == 422
    return caught.value


def test_five_documents_and_a_grid_with_trials_that_leave_no_term():
    texts = ["Red foxes hunt.", "Blue jays sing.", "Old ships sink.", "Tall trees sway.", "Warm bread smells."]
    documents = [{"text": text, "y": y} for y, text in enumerate(texts)]
    grid = {"min_df": [2, 1], "alpha": [0.1, 1]}
    result = run("train", documents, target="y", algorithm="ridge", test_size=0.2, cv=2, tune=grid)
    assert [trial["params"]["min_df"] for trial in result.trials] == [1, 1, 2, 2]
    assert all(trial["score"] > 0 and trial["error"] is None for trial in result.trials[:2])
    assert all(trial["score"] is None and "`min_df: 2`" in trial["error"] for trial in result.trials[2:])
    assert (result.summary["tested"], result.summary["metrics"]["r2"]) == (1, None)
    assert "Every trial failed" in failure(documents, tune={"min_df": [2]}).detail
    assert failure(documents, vectorizer={"min_df": 2}).code is Code.NO_TERMS


def test_a_trial_whose_options_contradict_each_other_fails_alone():
    grid = {"analyzer": ["word", "char"], "stem": [True], "tf": ["bm25", "log"], "algorithm": CLASSIFIERS}
    trials = run("train", reviews(60), target="team", tune=grid).trials
    assert [trial["params"]["analyzer"] for trial in trials if trial["error"]] == ["char"] * 6
    assert "`stem`" in trials[-1]["error"]


@pytest.mark.parametrize("target", ["stars", "team"])
def test_a_rows_own_target_never_reaches_its_prediction(target):
    """Each text is one word of its own, so only a leak could predict it."""
    documents = [document | {"text": f"word{row}"} for row, document in enumerate(reviews(90))]
    rows = run("train", documents, target=target, alpha=0.001).rows
    assert len({row["prediction"] for row in rows}) <= 4  # the intercept of each of the four fits


def test_the_test_rows_reach_neither_tuning_nor_the_fit_that_is_measured():
    documents = reviews(120)
    before = run("train", documents, target="stars", tune=True)
    tested = column(before.rows, "split") == "test"
    changed = [
        document | {"stars": -1000} if test else document for document, test in zip(documents, tested, strict=True)
    ]
    after = run("train", changed, target="stars", tune=True)
    assert after.trials == before.trials
    assert (column(after.rows, "prediction") == column(before.rows, "prediction"))[tested].all()


@pytest.mark.parametrize(("target", "metric", "sign"), [("stars", "mae", -1), ("team", "accuracy", 1)])
def test_defaults_beat_the_baseline_and_shuffled_targets_with_many_copies_do_not(target, metric, sign):
    documents = reviews(1000)
    real = run("train", documents, target=target).summary
    assert sign * (real["metrics"][metric] - real["baseline"][metric]) > 0.3

    shuffled = np.random.default_rng(1).permutation(column(documents, target)).tolist()
    copies = [
        {"text": spell(document["text"]), target: value}
        for document, value in zip(documents, shuffled, strict=True)
        for spell in (str, str.upper, "{}!".format)
    ]
    result = run("train", copies, target=target, tune={"alpha": [0.01, 1], "ngram_range": [[1, 1], [1, 2]]})
    assert sign * (result.summary["metrics"][metric] - result.summary["baseline"][metric]) < 0.05
    assert all(len(set(sides)) == 1 for sides in column(result.rows, "split").reshape(-1, 3))


@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 4), st.booleans()), max_size=80),
    st.floats(0.01, 0.99),
    st.integers(2, 20),
    st.integers(0, 5),
)
def test_every_split_keeps_copies_together_and_leaves_no_part_empty(rows, test_size, folds, seed):
    groups, strata, labelled = map(np.array, zip(*[(0, 0, True), (1, 0, True), (2, 1, True), *rows], strict=True))
    split = split_rows(groups, strata, labelled, test_size, folds, seed)
    assert set(split.places[labelled]) == {TEST, *range(split.folds)}
    assert 2 <= split.folds <= folds
    assert (split.places[~labelled] == UNLABELLED).all()
    places = defaultdict(set)
    for group, place in zip(groups[labelled], split.places[labelled], strict=True):
        places[group].add(place)
    assert all(len(own) == 1 for own in places.values())


def test_classes_are_spread_evenly_and_one_much_copied_text_is_not_the_test():
    rows = run("train", with_targets(["a"] * 100 + ["b"] * 40 + ["c"] * 10), target="y").rows
    assert Counter(row["actual"] for row in rows if row["split"] == "test") == {"a": 20, "b": 8, "c": 2}
    for seed in range(10):
        groups = np.minimum(np.arange(300), 99)
        tested = split_rows(groups, groups * 0, groups >= 0, 0.2, 3, seed).rows(TEST)
        assert len(set(groups[tested])) == len(tested) == 60


def test_rows_without_a_target_are_counted_and_predicted_by_the_saved_model():
    documents = reviews(80)
    extra = [{"text": "w1 w2", "stars": None}, {"text": "w3", "stars": " "}, {"text": "w4 w5"}, {"text": None}]
    result = run("train", documents + extra, target="stars")
    assert [result.summary[name] for name in ("labelled", "unlabelled", "empty")] == [80, 4, 1]
    expected = predicted(result_of("train", documents, target="stars"), extra)
    assert column(result.rows[80:], "prediction") == pytest.approx(column(expected, "prediction"))
    assert {(row["actual"], row["split"]) for row in result.rows[80:]} == {(None, None)}


@pytest.mark.parametrize(
    ("values", "task", "actual"),
    [
        (["1", " 2.5", 3, "-4e1"], "regression", [1, 2.5, 3, -40]),
        ([1, 2, "4,5", "n/a"], "regression", [1, 2, 4.5, None]),
        ([0, 1, "1", 1.0], "classification", [0, 1, 1, 1]),
        (["0", "1", "N/A", ""], "classification", ["0", "1", None, None]),
        ([True, False, "true"], "classification", [True, False, True]),
        (["007", "012", "7"], "classification", ["007", "012", "7"]),
        (["none", "mild", "mild ", "severe", 3], "classification", ["none", "mild", "mild", "severe", 3]),
        ([2**70, 2**70 + 1, "x", "y", "z"], "classification", [2**70, 2**70 + 1, "x", "y", "z"]),
    ],
)
def test_the_task_is_inferred_and_labels_come_back_as_they_were_sent(values, task, actual):
    result = run("train", with_targets(values * 5), target="y")
    found = [row["actual"] for row in result.rows[: len(values)]]
    assert (result.summary["task"], found) == (task, actual)
    assert task == "regression" or list(map(type, found)) == list(map(type, actual))


@pytest.mark.parametrize(
    ("values", "parameters", "mentions"),
    [
        ([1, 2, 3, "4,5", 5], {}, ["'4,5' (id 'r3')", "decimal"]),
        ([1, 2, "n/a", 4, 5], {}, ["'n/a' (id 'r2')", "missing"]),
        ([1, 2, 3] * 10, {}, ["task: classification"]),
        ([7, 7, 7, 7], {}, ["nothing to learn"]),
        (["Spam", "spam", "ham"] * 5, {}, ["'Spam' and 'spam'"]),
        (["a"] * 195 + ["b"] * 5, {}, ["no better", "class_weight"]),
        ([1, 2, 3, 4], {"tune": {"max_df": [0.9, 1]}}, ["write 1.0"]),
        ([1, 2, 3, 4], {"cv": 10}, ["3 folds"]),
        *[(["a", "b"] * 10 + ["c"], {"algorithm": name}, ["'c' (id 'r20')", "too few"]) for name in CLASSIFIERS],
        *[(["a", "a", "b"], {"algorithm": name, "tune": True}, ["too few"]) for name in CLASSIFIERS],
    ],
)
def test_a_target_whose_meaning_is_clear_gets_a_warning(values, parameters, mentions):
    result = run("train", with_targets(values), target="y", **parameters)
    assert any(all(mention in warning for mention in mentions) for warning in result.warnings), result.warnings
    assert all(row["prediction"] is not None for row in result.rows)


@pytest.mark.parametrize(
    ("values", "parameters", "mentions"),
    [
        ([1, 2, "five", 4], {}, ["'five' (id 'r2')", "task: classification"]),
        ([1, 2, "1,234", 4], {}, ["'1,234' (id 'r2')"]),
        ([1, 2, 1e300, 4], {}, ["(id 'r2')", "limit"]),
        (["a", "b", "c"], {"algorithm": "ridge"}, ["no numbers"]),
        (["a"] * 8, {}, ["only one class", "(id 'r0')", "3 more"]),
        (["a", ["a", "b"], "b"], {}, ["(id 'r1')"]),
        ([None, "", None], {}, ["blank"]),
        ([1.5, None, 2.5, None], {"task": "regression"}, ["3 different texts"]),
        ([1, 2, 3], {"target": "rating"}, ["'rating'", "'stars'"]),
        ([1, 2, 3], {"text_fields": ["text", "y"]}, ["also the text"]),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused_with_its_rows(values, parameters, mentions):
    detail = failure(with_targets(values), **parameters).detail
    assert all(mention in detail for mention in mentions), detail


@pytest.mark.parametrize(
    ("parameters", "mention"),
    [
        ({"task": "regression", "algorithm": "logistic"}, "contradict"),
        ({"scoring": "accuracy", "tune": {"algorithm": ["ridge"]}}, "contradict"),
        ({"algorithm": "linear", "alpha": 1}, "`alpha`"),
        ({"algorithm": "linear", "tune": {"alpha": [1]}}, "`alpha`"),
        ({"algorithm": "ridge", "class_weight": "balanced"}, "contradict"),
        ({"algorithm": "logistic", "alpha": 0}, "`alpha`"),
        ({"algorithm": "naive_bayes", "vectorizer": {"lsa": 5}}, "`lsa`"),
        ({"overwrite": True}, "`model`"),
        ({"tune": {"tfidf__min_df": [1]}}, "cannot be tuned"),
        ({"tune": {"min_df": 2}}, "list"),
        ({"tune": {"min_df": [1, -1]}}, "-1"),
        ({"tune": {"algorithm": [["ridge"]]}}, "`algorithm`"),
        ({"tune": {}}, "grid"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_document_is_read(parameters, mention):
    with pytest.raises(Problem, match=mention):
        parse_job({"type": "train", "target": "y", **parameters})


def test_defaults_yield_to_the_user_even_once_the_parameters_have_been_stored():
    documents = [{"text": f"w{row % 7} n{row}", "y": "ab"[row % 2]} for row in range(5000)]

    def chosen(**parameters):
        stored = parse_job({"type": "train", "target": "y", "model": "m", **parameters}).model_dump()
        del stored["type"]
        return result_of("train", documents, **stored).job

    assert chosen().vectorizer.ngram_range == [1, 2]
    assert chosen(vectorizer={"ngram_range": [1, 1]}).vectorizer.ngram_range == [1, 1]
    assert chosen(algorithm="naive_bayes").alpha == 0.1
    plain = chosen(algorithm="naive_bayes", vectorizer={"preset": "sklearn"})
    assert (plain.vectorizer.ngram_range, plain.alpha) == ([1, 1], 1)
    tried = chosen(tune=True, alpha=7, vectorizer={"min_df": 1, "analyzer": "word"}).tune
    assert tried == [{"ngram_range": [[1, 1], [1, 2]], "alpha": [7]}]


@pytest.mark.parametrize("algorithm", ["ridge", *CLASSIFIERS])
def test_the_result_is_the_same_on_any_number_of_threads_and_from_its_own_params(algorithm):
    documents = [document | {"text": document["text"] * 8} for document in reviews(400)]
    asked = {"target": "stars" if algorithm == "ridge" else "team", "algorithm": algorithm, "tune": True}
    first = result_of("train", documents, team=Team(1), **asked)
    again = result_of("train", documents, team=Team(3), **first.job.model_dump(exclude={"type"}))
    assert (first.tables, first.summary) == (again.tables, again.summary)
    assert first.model.content == again.model.content


def test_a_cancel_reaches_the_fits():
    reports = []

    def report(share):
        reports.append(share)
        if share > 0.3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        result_of("train", reviews(200), team=Team(2, report), target="team", tune=True)
    assert max(reports) < 0.6


def test_terms_and_mistakes_point_at_what_was_planted():
    documents = reviews(300)
    for document in documents[:60]:
        document.update(text=f"{document['text']} superb", stars=document["stars"] + 30)
    documents[200]["stars"] = 500
    result = run("train", documents, target="stars", alpha=10)
    assert (result.terms[0]["term"], result.terms[0]["class"]) == ("superb", None)
    assert min(column(result.terms, "weight")) < 0
    assert result.mistakes[0]["id"] == "r200"


@given(
    st.lists(
        st.lists(st.sampled_from(["the", "red", "fox", "hens", "7", "北京", "!"]), max_size=5), min_size=3, max_size=14
    ),
    st.sampled_from(["ridge", "linear", *CLASSIFIERS]),
    st.sampled_from([None, 1e-10, 1e12]),
    st.fixed_dictionaries(
        {},
        optional={
            "preset": st.sampled_from(["sklearn", "textbook"]),
            "tf": st.sampled_from(["bm25", "augmented", "binary"]),
            "norm": st.sampled_from(["l1", None]),
            "lsa": st.integers(1, 9),
            "min_df": st.integers(1, 3),
            "max_features": st.integers(1, 3),
        },
    ),
    st.booleans(),
)
def test_any_small_job_is_refused_or_gives_finite_numbers(texts, algorithm, alpha, vectorizer, tune):
    documents = [{"text": " ".join(words), "y": row % 3 * 1e20} for row, words in enumerate(texts)]
    parameters = {"algorithm": algorithm, "alpha": alpha, "vectorizer": vectorizer, "tune": tune}
    try:
        trained = result_of("train", documents, target="y", **parameters)
    except Problem:
        reject()
    assert all(np.isfinite(array).all() for array in trained.model.arrays.values())
    assert np.isfinite([value or 0 for value in trained.summary["metrics"].values()]).all()
    for row in predicted(trained, documents):
        assert np.isfinite([row["prediction"], row.get("probability", 0)]).all()


@pytest.mark.parametrize(
    ("type", "parameters"),
    [("train", {"target": "stars"}), ("train", {"target": "team", "algorithm": "logistic"}), ("cluster", {"k": 3})],
)
def test_many_documents_are_predicted_in_partitions_with_the_same_answers(type, parameters):
    model, documents = result_of(type, reviews(90), **parameters).model, [*reviews(40, seed=1), {"text": "unknown"}]
    whole = result_of("predict", documents, model)
    with partitions_of(1000):
        sliced = result_of("predict", documents, model)
    assert sliced.tables["rows"]["prediction"].num_chunks > 3
    assert (sliced.tables, sliced.summary, sliced.warnings) == (whole.tables, whole.summary, whole.warnings)


@pytest.mark.parametrize("target", ["team", "stars"])
def test_workers_that_share_the_trials_agree_with_one_task(monkeypatch, target):
    documents, stages = reviews(120), among_workers()
    grid = {"ngram_range": [[1, 1], [1, 2], [1, 3]], "tf": ["log", "bm25"], "alpha": [0.3, 1]}
    alone = result_of("train", documents, target=target, tune=grid, cv=2)
    monkeypatch.setattr(search, "SHARED_ENTRIES", 0)
    with partitions_of(4000):
        shared = result_of("train", documents, stages=stages, target=target, tune=grid, cv=2)
    assert (shared.tables, shared.summary, shared.model.content) == (alone.tables, alone.summary, alone.model.content)
    started = [stage for stage in stages.scheduler.names if stage[0] != "_on_loaded"]
    assert started == [("_try_family", 8), ("_try_family", 4), ("_fit_without", 4)]


def test_a_target_whose_type_differs_between_partitions_is_one_column():
    def trained(*columns, **parameters):
        job = parse_job({"type": "train", "target": "y", "text_fields": ["text"], **parameters})
        documents, partitions = iter(reviews(sum(map(len, columns)))), []
        for values in columns:
            own = [next(documents) for _ in values]
            table = pa.table({name: [each[name] for each in own] for name in ("id", "text")} | {"y": values})
            partitions += in_partitions(take_in(Records.of_table(table, str), job).documents)
        return analyse(Inputs(partitions), job, among_workers())

    result = trained([1, 2, None, 2], ["2", "1", " "], [1.0, 2.0])
    assert result.tables["rows"]["actual"].combine_chunks().storage.to_pylist() == [*"12", None, *"221", None, *"12"]
    with pytest.raises(Problem, match=r"no numbers: 'many' \(id 'r4'\)"):
        trained([1, 2, 3], ["4", "many"], [5.5], task="regression")
