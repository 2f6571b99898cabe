"""Routes that read a job's results."""

from flask import Response

from nearkin.api.responses import download, page_response, require_whole
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.schema.jobs import MAIN_TABLE, Page, ResultsQuery


@route("GET", "/v1/jobs/<id>/results", query=ResultsQuery, answers={200: Page})
def get_results(id: str, query: ResultsQuery) -> Response:
    """Read a job's rows, one for each document, in input order."""
    return get_table(id, MAIN_TABLE, query)


@route("GET", "/v1/jobs/<id>/results/<table>", query=ResultsQuery, answers={200: Page})
def get_table(id: str, table: str, query: ResultsQuery) -> Response:
    """Read another of a job's tables. The 404 for an unknown name lists them."""
    results = service().jobs.results(id)
    if query.format == "json":
        rows, start = results.rows(table, query.filter), int(query.cursor or 0)
        stop, total = start + query.limit, len(rows)
        return page_response(results.pages_of(rows, query.fields, start, stop), total, stop if stop < total else None)
    require_whole(query)
    name = id if query.format == "npz" else f"{id}-{table}"
    return download(lambda: results.file(table, query.fields, query.format, query.filter), name, query.format)
