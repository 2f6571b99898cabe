"""A report on predictions: how they are spread, with examples."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.results import Results
from nearkin.reports import charts
from nearkin.reports.excerpts import Excerpt, excerpts
from nearkin.reports.page import render_page
from nearkin.reports.train import label_text, spelled
from nearkin.schema.models import PredictJob

BARS, EXAMPLES = 40, 8


def render(results: Results) -> str:
    job, summary, rows = results.job, results.summary, results.table("rows")
    assert isinstance(job, PredictJob)
    figures = {"documents": summary["documents"], "without a known term": summary["empty"]}
    column = "label" if summary["kind"] == "clusters" else "prediction"
    rows = rows.filter(rows[column].is_valid())

    def examples(order: np.ndarray) -> list[tuple[Excerpt, str]]:
        chosen = rows.take(order[:EXAMPLES])
        names = chosen[column].to_pylist() if column == "label" else spelled(chosen[column])
        return list(zip(excerpts(results, chosen["document"]), names, strict=True))

    if summary["kind"] == "regression":
        values, left_out = rows[column].to_numpy(), 0
        figures["mean prediction"] = values.mean()
        chart, order = charts.histogram(values, "prediction"), np.argsort(values, kind="stable")
        sections = {"Highest": examples(order[::-1]), "Lowest": examples(order)}
    else:
        counts = pc.value_counts(rows[column].cast(pa.large_string())).to_pylist()
        counts.sort(key=lambda each: -each["counts"])
        names = [each["values"] if column == "label" else label_text(each["values"]) for each in counts[:BARS]]
        chart, left_out = (
            charts.bars(names, [each["counts"] for each in counts[:BARS]], "documents"),
            len(counts[BARS:]),
        )
        figures["different predictions"] = len(counts)
        if sureness := next((name for name in ("probability", "score") if name in rows.column_names), None):
            order = np.argsort(rows[sureness].to_numpy(), kind="stable")
            sections = {"Most certain": examples(order[::-1]), "Least certain": examples(order)}
        else:
            sections = {"The first documents": examples(np.arange(len(rows)))}
    title = f"Predictions of {job.model}"
    return render_page(results, "predict.html", title, figures, chart=chart, left_out=left_out, sections=sections)
