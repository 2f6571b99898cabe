"""The route that shows a job's results as a page."""

from flask import Response
from pydantic import Field

from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.reports.render import render_report
from nearkin.schema.base import FieldName, Parameters


class ReportQuery(Parameters):
    breakdown: FieldName | None = Field(None, description="A field to break a clustering down by.")


@route("GET", "/v1/jobs/<id>/report", query=ReportQuery, answers={200: "text/html"})
def get_report(id: str, query: ReportQuery) -> Response:
    """Read a job's report: one HTML page that needs nothing else."""
    results = service().jobs.results(id)
    with service().turns.turn():
        page = render_report(results, query.breakdown)
    return Response(page, content_type="text/html; charset=utf-8")
