"""A trained model's report: how it compares with the baseline, where it errs, and which terms it goes by."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from nearkin.documents.results import Results
from nearkin.reports import charts
from nearkin.reports.excerpts import excerpts, shortened
from nearkin.reports.page import figure, render_page
from nearkin.schema.jobs import TextJob
from nearkin.schema.models import TrainJob

METRICS = {"mae": "mean absolute error", "mse": "mean squared error", "r2": "R²", "accuracy": "accuracy"}
METRICS |= {"macro_f1": "macro F1"}
POINTS, MATRIX_CLASSES, LISTED_CLASSES, TERMS, CLASS_TERMS, MISTAKES, TRIALS = 1500, 20, 200, 15, 6, 15, 10


def render(results: Results) -> str:
    job, summary, rows = results.job, results.summary, results.table("rows")
    assert isinstance(job, TrainJob)
    test = rows.filter(pc.equal(rows["split"], "test"))
    mistakes, trials = results.table("mistakes").slice(0, MISTAKES), results.table("trials").to_pylist()
    figures = {METRICS[name]: value for name, value in summary["metrics"].items()}
    figures |= {"documents": summary["documents"], "held out": summary["tested"], "classes": summary["classes"]}
    return render_page(
        results,
        "train.html",
        f"Predicting {shortened(job.target, 60)}",
        figures,
        metric_names=METRICS,
        algorithm=(summary["best_params"] or {}).get("algorithm") or job.algorithm,
        guess=precise(summary["baseline_prediction"])
        if summary["task"] == "regression"
        else summary["baseline_prediction"],
        mistakes=zip(
            excerpts(results, mistakes["document"]),
            spelled(mistakes["actual"]),
            spelled(mistakes["prediction"]),
            strict=True,
        ),
        has_mistakes=bool(len(mistakes)),
        trials=[trial | {"params": msgspec.json.decode(trial["params"])} for trial in trials[:TRIALS]],
        errors=Counter(trial["error"] for trial in trials if trial["error"]).most_common(3),
        precise=precise,
        has_pieces=_has_pieces(results),
        **(_regression if summary["task"] == "regression" else _classification)(results, test),
    )


def precise(number: float | None) -> str:
    """Predictions and rival scores differ in a digit more than `figure` shows."""
    return f"{number:.4g}" if number is not None and abs(number) < 1000 else figure(number)


def spelled(column: pa.ChunkedArray) -> list[str]:
    """Predictions or targets, as a page shows them: numbers, or labels in JSON."""
    if pa.types.is_floating(column.type):
        return list(map(precise, column.to_pylist()))
    return [label_text(value) for value in column.to_pylist()]


def label_text(json: str) -> str:
    return shortened(msgspec.json.decode(json) if json.startswith('"') else json, 60)


def _has_pieces(results: Results) -> bool:
    assert isinstance(results.job, TextJob)
    analyzer: str = (results.summary["best_params"] or {}).get("analyzer", results.job.vectorizer.analyzer)
    return analyzer != "word"


def _terms(results: Results) -> pa.Table:
    """In a run of characters, a space at either end would not show."""
    terms = results.table("terms")
    return terms.set_column(0, "term", pc.replace_substring(terms["term"], " ", "·")) if _has_pieces(results) else terms


def _regression(results: Results, test: pa.Table) -> dict[str, Any]:
    sample, terms = test.take(np.arange(0, len(test), -(-len(test) // POINTS))), _terms(results)
    hover = {"text": [excerpt.text for excerpt in excerpts(results, sample["document"], 140)]}
    hover |= {"actual": spelled(sample["actual"]), "predicted": spelled(sample["prediction"])}

    def term_chart(sign: int) -> Markup | None:
        own = terms.filter(sign * terms["weight"].to_numpy() > 0).slice(0, TERMS)
        return charts.bars(own["term"].to_pylist(), own["weight"], "weight") if len(own) else None

    return {
        "scatter": charts.scatter(
            sample["actual"], sample["prediction"], hover, ("actual", "predicted"), diagonal=True
        ),
        "points": len(sample),
        "residuals": charts.histogram(pc.subtract(test["prediction"], test["actual"]), "predicted minus actual"),
        "term_charts": {"Terms that raise it": term_chart(1), "Terms that lower it": term_chart(-1)},
    }


def _classification(results: Results, test: pa.Table) -> dict[str, Any]:
    classes = results.table("classes").to_pylist()
    terms: dict[str, list[str]] = {each["class"]: [] for each in classes}
    for row in _terms(results).to_pylist():
        terms[row["class"]].append(row["term"])
    pairs = Counter(zip(test["actual"].to_pylist(), test["prediction"].to_pylist(), strict=True))

    # Of many classes, the matrix has those that are most often taken for each other.
    confused = [label for pair, _ in pairs.most_common() if pair[0] != pair[1] for label in pair]
    shown = list(dict.fromkeys([*confused, *terms] if len(terms) > MATRIX_CLASSES else terms))[:MATRIX_CLASSES]
    names, counts = list(map(label_text, shown)), [[pairs[actual, guess] for guess in shown] for actual in shown]
    return {
        "matrix": charts.heat_map(names, names, counts, "actual", "predicted"),
        "matrix_classes": len(shown),
        "classes": [
            each | {"name": label_text(each["class"]), "terms": terms[each["class"]][:CLASS_TERMS]}
            for each in classes[:LISTED_CLASSES]
        ],
    }
