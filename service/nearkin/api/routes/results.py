"""Routes that read a job's results."""

from collections.abc import Iterator

import pyarrow as pa
from flask import Response

from nearkin.api.responses import download, page_response, require_whole
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.documents.attachment import attach_documents
from nearkin.formats.matrices import dense_matrix, term_matrix
from nearkin.formats.writing import write_table
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.jobs import MAIN_TABLE, Page, ResultsQuery
from nearkin.store.jobs import Results
from nearkin.store.tables import read_table


@route("GET", "/v1/jobs/<id>/results", query=ResultsQuery, answers={200: Page})
def get_results(id: str, query: ResultsQuery) -> Response:
    """Read a job's rows, one for each document, in input order."""
    return get_table(id, MAIN_TABLE, query)


@route("GET", "/v1/jobs/<id>/results/<table>", query=ResultsQuery, answers={200: Page})
def get_table(id: str, table: str, query: ResultsQuery) -> Response:
    """Read another table: `vocabulary`, `pairs`, `groups`, `kept` or `clusters`."""
    store, results = service().store, service().jobs.results(id)
    if table not in results.tables:
        raise Problem(Code.NOT_FOUND, f"This job has no table {shown(table)}. It has {', '.join(results.tables)}.")

    def pages(start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        for rows in read_table(store, results.tables[table], start, stop):
            yield attach_documents(rows, query.fields, results.parameters, results.fetch)

    if query.format == "json":
        start, total = int(query.cursor or 0), sum(part.rows for part in results.tables[table])
        stop = start + query.limit
        return page_response(pages(start, stop), total, stop if stop < total else None)
    require_whole(query)
    if query.format != "npz":
        return download(write_table(query.format, pages), f"{id}-{table}", query.format)
    if results.parameters.type != "vectorize" or table != MAIN_TABLE or query.fields:
        raise Problem(Code.INVALID_PARAMETER, "`format=npz` is only for a vectorize job's own rows, without `fields`.")
    return download(_matrix(results), id, "npz")


def _matrix(results: Results) -> Iterator[bytes]:
    def column(table: str, name: str) -> pa.ChunkedArray:
        return pa.chunked_array(rows[name] for rows in read_table(service().store, results.tables[table]))

    if results.parameters.vectorizer.lsa:
        return dense_matrix(column(MAIN_TABLE, "vector"))
    return term_matrix(column(MAIN_TABLE, "terms"), column("vocabulary", "term"))
