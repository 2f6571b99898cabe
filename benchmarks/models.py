"""python -m benchmarks.models tune|classify|shuffled|predict CORPUS...

tune: a grid of 576 trials on a corpus with `target`. classify: defaults on a corpus with `label` and `split`.
shuffled: metrics beside the baseline, once `target` or `label` is shuffled. predict: 100,000 texts, or all there are.
"""

import argparse
import json
import random
import time
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import jobs
from benchmarks.harness import CORES, Corpus, Timing, best_of, in_fresh_process
from benchmarks.jobs import documents_of, warm

GRID = {
    "max_features": [1000, 3000, 5000],
    "min_df": [1, 2],
    "max_df": [0.8, 0.9, 1.0],
    "ngram_range": [[1, 1], [1, 2]],
    "stop_words": [None, "english"],
    "sublinear_tf": [False, True],
    "alpha": [0.1, 1, 10, 100],
}
TRIALS = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
TUNING = {"target": "target", "algorithm": "ridge", "cv": 2, "tune": GRID, "vectorizer": {"preset": "sklearn"}}
PREDICTED, LEARNT, COMMON_LABELS = 100_000, 20_000, 20


def run(type: str, documents, saved=None, **parameters):
    return jobs.run(type, documents, saved, model="m", **parameters)


def rows_of(corpus: Corpus) -> list[dict]:
    return [{name: value for name, value in json.loads(line).items() if name != "id"} for line in corpus.lines()]


def predictions(result) -> list:
    column = result.tables["rows"]["prediction"].to_pylist()
    return [json.loads(value) if isinstance(value, str) else value for value in column]


def pipeline(estimator, **options):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import Pipeline

    return Pipeline([("tfidf", TfidfVectorizer(**options)), ("model", estimator)])


def sklearn_names(trial: dict) -> dict:
    return {
        f"{'model' if name == 'alpha' else 'tfidf'}__{name}": tuple(value) if isinstance(value, list) else value
        for name, value in trial.items()
    }


def tune_nearkin(corpus: Corpus) -> Timing:
    warm()
    documents = documents_of(rows_of(corpus))

    def note(results: list) -> str:
        tested = [side == "test" for side in results[0].tables["rows"]["split"].to_pylist()]
        return json.dumps(results[0].summary | {"tested": tested})

    return best_of(lambda: run("train", documents, **TUNING), note)


def tune_sklearn(corpus: Corpus, tested: list[bool], sample: int) -> Timing:
    """Times a random sample of the grid on the same training rows, with its processes started, and scales that up."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV

    texts, targets = (np.array(corpus.column(name), object)[~np.array(tested)] for name in ("text", "target"))

    def seconds(trials: list[dict]) -> float:
        grid = [{name: [value] for name, value in sklearn_names(trial).items()} for trial in trials]
        search = GridSearchCV(
            pipeline(Ridge()), grid, cv=2, scoring="neg_mean_absolute_error", n_jobs=CORES, refit=False
        )
        started = time.perf_counter()
        search.fit(texts.tolist(), targets.astype(float))
        return time.perf_counter() - started

    seconds(TRIALS[:CORES])
    return Timing(seconds(random.Random(0).sample(TRIALS, sample)) * len(TRIALS) / sample, 0)


def sklearn_winner(corpus: Corpus, tested: list[bool]) -> tuple[dict, float]:
    """What `GridSearchCV` would choose, and its MAE on the test rows. Each text is split into terms only once."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold
    from sklearn.utils.parallel import Parallel, delayed

    texts, targets, test = np.array(corpus.column("text"), object), np.array(corpus.column("target")), np.array(tested)

    def errors(options: dict, fit: np.ndarray, check: np.ndarray) -> dict[str, float]:
        analyze = TfidfVectorizer(ngram_range=tuple(options["ngram_range"]), stop_words=options["stop_words"])
        terms, found = list(map(analyze.build_analyzer(), texts)), {}
        for values in product(GRID["max_features"], GRID["min_df"], GRID["max_df"], GRID["sublinear_tf"]):
            own = dict(zip(["max_features", "min_df", "max_df", "sublinear_tf"], values, strict=True))
            vectorizer = TfidfVectorizer(analyzer=list, **own)
            fitted = vectorizer.fit_transform([terms[row] for row in fit])
            checked = vectorizer.transform([terms[row] for row in check])
            for alpha in GRID["alpha"]:
                guesses = Ridge(alpha).fit(fitted, targets[fit]).predict(checked)
                found[json.dumps(options | own | {"alpha": alpha})] = np.abs(guesses - targets[check]).mean()
        return found

    training = np.flatnonzero(~test)
    totals: dict[str, float] = {}
    for found in Parallel(CORES)(
        delayed(errors)({"ngram_range": grams, "stop_words": stops}, training[fit], training[check])
        for grams, stops in product(GRID["ngram_range"], GRID["stop_words"])
        for fit, check in KFold(2).split(training)
    ):
        totals |= {trial: totals.get(trial, 0) + error for trial, error in found.items()}
    best = json.loads(min(totals, key=totals.get))
    winner = pipeline(Ridge()).set_params(**sklearn_names(best)).fit(texts[~test], targets[~test])
    return best, float(np.abs(winner.predict(texts[test]) - targets[test]).mean())


def official_split(corpus: Corpus) -> tuple[list[dict], list[dict]]:
    rows = rows_of(corpus)
    return [row for row in rows if row["split"] == "train"], [row for row in rows if row["split"] == "test"]


def accuracy(guesses: list, rows: list[dict]) -> str:
    return f"accuracy {fmean(guess == row['label'] for guess, row in zip(guesses, rows, strict=True)):.4f}"


def classify_nearkin(corpus: Corpus) -> Timing:
    """The time has the held-out fit, three folds, the final fit, and the predictions."""
    warm()
    training, test = official_split(corpus)
    known, unknown = documents_of(training), documents_of([{"text": row["text"]} for row in test])
    return best_of(
        lambda: run("predict", unknown, run("train", known, target="label").model),
        lambda results: accuracy(predictions(results[0]), test),
    )


def classify_sklearn(corpus: Corpus) -> Timing:
    """The time has one fit, and the predictions."""
    from sklearn.svm import LinearSVC

    training, test = official_split(corpus)
    texts, labels, asked = (
        [row[name] for row in rows] for rows, name in [(training, "text"), (training, "label"), (test, "text")]
    )
    return best_of(
        lambda: pipeline(LinearSVC(), ngram_range=(1, 2), sublinear_tf=True).fit(texts, labels).predict(asked),
        lambda results: accuracy(list(results[0]), test),
    )


def prediction_task(corpus: Corpus) -> tuple[list[str], list[str], list[str]]:
    """Texts with the commonest labels to learn from, and the texts to predict."""
    texts, labels = corpus.column("text"), np.array(corpus.column("label"), str)
    names, sizes = np.unique(labels, return_counts=True)
    known = np.flatnonzero(np.isin(labels, names[np.argsort(-sizes)[:COMMON_LABELS]]))[:LEARNT]
    return [texts[row] for row in known], labels[known].tolist(), texts[:PREDICTED]


def predict_nearkin(corpus: Corpus, longest: int) -> Timing:
    warm()
    texts, labels, asked = prediction_task(corpus)
    known = documents_of([{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)])
    model = run("train", known, target="label", vectorizer={"preset": "sklearn", "ngram_range": [1, longest]}).model
    unknown = documents_of([{"text": text} for text in asked])
    return best_of(lambda: run("predict", unknown, model), lambda results: json.dumps(predictions(results[0])))


def predict_sklearn(corpus: Corpus, longest: int) -> Timing:
    from sklearn.svm import LinearSVC

    texts, labels, asked = prediction_task(corpus)
    fitted = pipeline(LinearSVC(random_state=0), ngram_range=(1, longest)).fit(texts, labels)
    return best_of(lambda: fitted.predict(asked), lambda results: json.dumps(results[0].tolist()))


def compare(what: str, theirs: Timing, ours: Timing, remark: str) -> None:
    times = f"scikit-learn {theirs.seconds:.2f} s, Nearkin {ours.seconds:.2f} s"
    print(f"{what}: {times}, {theirs.seconds / ours.seconds:.1f}x; {remark}", flush=True)


def tune(corpus: Corpus, arguments: argparse.Namespace) -> None:
    ours = in_fresh_process("models.tune_nearkin", corpus)
    found = json.loads(ours.note)
    theirs = tune_sklearn(corpus, found["tested"], arguments.sample)
    compare(corpus.name, theirs, ours, f"its time is scaled up from {arguments.sample} of {len(TRIALS)} trials")
    print(f"Nearkin's winner: MAE {found['metrics']['mae']:.4f}, {found['best_params']}", flush=True)
    best, error = sklearn_winner(corpus, found["tested"])
    print(f"scikit-learn's winner: MAE {error:.4f}, {best}")


def classify(corpus: Corpus, arguments: argparse.Namespace) -> None:
    theirs, ours = (in_fresh_process(f"models.classify_{side}", corpus) for side in ("sklearn", "nearkin"))
    compare(corpus.name, theirs, ours, f"{theirs.note} and {ours.note}")


def shuffled(corpus: Corpus, arguments: argparse.Namespace) -> None:
    rows = rows_of(corpus)
    field = "target" if "target" in rows[0] else "label"
    values = random.Random(0).sample([row[field] for row in rows], len(rows))
    documents = documents_of([{"text": row["text"], field: value} for row, value in zip(rows, values, strict=True)])
    for tuned in (False, True):
        summary = run("train", documents, target=field, tune=tuned).summary
        print(f"{corpus.name}, tune {tuned}: metrics {summary['metrics']}, baseline {summary['baseline']}", flush=True)


def predict(corpus: Corpus, arguments: argparse.Namespace) -> None:
    for longest in (1, 2):
        theirs, ours = (
            in_fresh_process(f"models.predict_{side}", corpus, longest=longest) for side in ("sklearn", "nearkin")
        )
        same = np.equal(json.loads(theirs.note), json.loads(ours.note))
        compare(f"{corpus.name}, 1-{longest}-grams", theirs, ours, f"{same.sum():,} of {len(same):,} predictions agree")


def main() -> None:
    steps = {step.__name__: step for step in (tune, classify, shuffled, predict)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=48, help="How many of GridSearchCV's trials to time.")
    arguments = parser.parse_args()
    for path in arguments.corpora:
        steps[arguments.step](Corpus((path,)), arguments)


if __name__ == "__main__":
    main()
