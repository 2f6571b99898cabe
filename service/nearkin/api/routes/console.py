"""The console's pages. They only read: their script changes things through the /v1 routes, as any client does.

A browser sends no key when it opens a page. It then gets the page that asks for one, whose script fetches the
same address again with the key as a header. So there is no cookie, which a page from elsewhere could make use of.
"""

from base64 import b64encode
from collections.abc import Callable
from functools import cache, wraps
from hashlib import sha256
from importlib.resources import files
from typing import Any

import msgspec
from flask import Response, render_template, send_from_directory

from nearkin.api.guards import bearer_key, check_access
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.api.uploads import query_values, read_sent
from nearkin.documents.fields import Document, as_object, as_text, decode_document, field_values
from nearkin.documents.intake import CHUNK_ROWS, is_too_deep
from nearkin.documents.table import Documents
from nearkin.documents.text_column import choose_text_fields, field_names
from nearkin.formats.records import Records
from nearkin.reports import charts
from nearkin.reports.passages import lines_of
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.jobs import JobListQuery, JobParameters
from nearkin.schema.options import Option, options_of

Page = tuple[str, dict[str, Any]]
"""A template, and its context."""

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 200
_LISTED_DOCUMENTS = 10


def page(rule: str) -> Callable[[Callable[..., Page]], Callable[..., Response]]:
    def register(view: Callable[..., Page]) -> Callable[..., Response]:
        @wraps(view)
        def guarded(**arguments: str) -> Response:
            try:
                service().rate_limit.admit(check_access(Access.READ, service().settings))
                return _html(*view(**arguments))
            except Problem as problem:
                if problem.code is Code.UNAUTHORIZED:
                    return _html("key.html", {"was_refused": bool(bearer_key())})
                return _html("problem.html", {"problem": problem}, problem.code.status)

        return route("GET", rule, Access.PUBLIC)(guarded)

    return register


@page("/")
def start_page() -> Page:
    return "start.html", _job_choices()


@page("/console/jobs")
def jobs_page() -> Page:
    query = JobListQuery.parse({"limit": 50, **query_values()}, typed=False)
    return "jobs.html", {"listing": service().jobs.page(query)}


@page("/console/jobs/<id>")
def job_page(id: str) -> Page:
    job = service().jobs.get(id)
    tables = service().jobs.results(id).tables if job.status == "succeeded" else {}
    sizes = {name: sum(part.rows for part in parts) for name, parts in tables.items()}
    return "job.html", {"job": job, "tables": sizes, "parameters": _indented(job.params)}


@page("/console/collections")
def collections_page() -> Page:
    return "collections.html", {"collections": service().collections.all()}


@page("/console/collections/<name>")
def collection_page(name: str) -> Page:
    collection = service().collections.get(name)
    first = Documents(service().collections.page(name, 0, _LISTED_DOCUMENTS).table)
    ids = [str(msgspec.json.decode(id)) for id in first.table["id"].to_pylist()]
    texts = [charts.shortened(line, 240) for line in lines_of(first, collection.text_fields)]
    context = {"documents": list(zip(ids, texts, strict=True)), "settings": _indented(collection.model_dump())}
    return "collection.html", {"collection": collection, **context, **_job_choices()}


@page("/console/models")
def models_page() -> Page:
    return "models.html", {"models": [record.described() for record in service().models.all()]}


@page("/console/models/<name>")
def model_page(name: str) -> Page:
    model = service().models.get(name).described()
    return "model.html", {"model": model, "settings": _indented(model)}


@route("POST", "/console/columns", Access.READ, file_options=[FileOptions])
def preview_columns() -> Response:
    """A file's first rows, read as a job would read them. Nothing is stored."""
    sent = read_sent()
    try:
        records = sent.records(FileOptions.parse(sent.options, typed=False), ())
        documents = _first_documents(records)
    except Problem as problem:
        return _html("columns.html", {"problem": problem})
    try:
        chosen = choose_text_fields(documents, ["id"], None)
    except Problem:
        chosen = []
    objects = [as_object(document, "text") for document in documents]
    columns = {
        name: [charts.shortened(as_text(value), 160) for value in field_values(objects[:_PREVIEW_ROWS], name)]
        for name in field_names(objects)[:_PREVIEW_COLUMNS]
    }
    # In a wide table, the likely text would be out of sight.
    order = sorted(columns, key=lambda name: (name not in chosen, -"".join(columns[name]).count(" ")))
    columns = {name: columns[name] for name in order}
    return _html("columns.html", {"problem": None, "columns": columns, "chosen": chosen, "total": len(records.rows)})


@route("GET", "/console/sample.ndjson", Access.PUBLIC)
def sample_file() -> Response:
    return send_from_directory(str(files("nearkin") / "local"), "sample_tickets.ndjson")


@route("GET", "/console/assets/<asset>", Access.PUBLIC)
def console_asset(asset: str) -> Response:
    return send_from_directory(str(files("nearkin.api") / "static"), asset)


def _first_documents(records: Records) -> list[Document]:
    """As many as a job chooses the text field by."""
    documents: list[Document] = []
    try:
        documents.extend(map(decode_document, records.rows[:CHUNK_ROWS]))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Problem(Code.INVALID_DOCUMENT, f"{records.place(len(documents))} is no document ({error}).") from None
    if not any(documents):
        raise Problem(Code.INVALID_FILE, "The file has no documents.")
    if is_too_deep(documents, depth=0):
        raise Problem(Code.INVALID_DOCUMENT, "A document is nested too deeply.")
    return documents


def _job_choices() -> dict[str, Any]:
    current = service()
    names = {
        "collections": [collection.name for collection in current.collections.all()],
        "models": [record.name for record in current.models.all()],
    }
    return {"job_types": _job_types(), "names": names}


@cache
def _job_types() -> dict[str, tuple[str, list[Option]]]:
    """The form has its own inputs for the parameters that all types share."""
    return {
        name: (
            (job.__doc__ or "").partition("\n")[0],
            [option for option in options_of(job) if option.name not in JobParameters.model_fields],
        )
        for name, job in JOB_TYPES.items()
    }


def _indented(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()[:20_000]


def _html(template: str, context: dict[str, Any], status: int = 200) -> Response:
    response = Response(render_template(f"console/{template}", **context), status)
    response.headers.update({"Content-Security-Policy": _policy(), "Cache-Control": "no-store"})
    return response


@cache
def _policy() -> str:
    """A report's frame inherits this, so it allows the report's one script and its styles."""
    charts_hash = b64encode(sha256(charts.script().encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'self' 'sha256-{charts_hash}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
