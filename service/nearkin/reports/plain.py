"""The report of a job type that has none of its own: its summary, and its first rows."""

import msgspec

from nearkin.documents.results import Results
from nearkin.formats.writing import json_rows
from nearkin.reports.excerpts import excerpts
from nearkin.reports.page import render_page
from nearkin.schema.jobs import MAIN_TABLE

SHOWN_ROWS = 100


def render(results: Results) -> str:
    first = next(results.rows(MAIN_TABLE).batches(stop=SHOWN_ROWS))
    columns = [name for name in first.schema.names if name not in ("id", "document")]
    rows = map(msgspec.json.decode, json_rows(first).to_pylist())
    return render_page(
        results,
        "plain.html",
        results.job.caption or results.job.type.title(),
        {name.replace("_", " "): value for name, value in results.summary.items() if type(value) in (int, float)},
        columns=columns,
        rows=list(zip(excerpts(results, first["document"]), rows, strict=True)),
    )
