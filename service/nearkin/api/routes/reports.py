"""The route that shows a job's results as a page."""

import pyarrow as pa
from flask import Response
from pydantic import Field

from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.reports.source import ReportSource, render_report
from nearkin.schema.base import FieldName, Parameters
from nearkin.store.tables import read_table


class ReportQuery(Parameters):
    breakdown: FieldName | None = Field(None, description="A field to break a clustering down by.")


@route("GET", "/v1/jobs/<id>/report", query=ReportQuery, answers={200: "text/html"})
def get_report(id: str, query: ReportQuery) -> Response:
    """Read a job's report: one HTML page that needs nothing else."""
    current = service()
    job, results = current.jobs.get(id), current.jobs.results(id)

    def table(name: str) -> pa.Table:
        return pa.Table.from_batches(list(read_table(current.store, results.tables[name])))

    fetchers = results.snapshot.fetch, results.against.fetch
    source = ReportSource(
        results.parameters, job.summary or {}, job.warnings, table, *fetchers, query.breakdown, results.against.pieces
    )
    return Response(render_report(source), content_type="text/html; charset=utf-8")
