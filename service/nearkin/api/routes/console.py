"""The console's pages. They only read: their script changes things through the /v1 routes, as any client does.

A browser sends no key when it opens a page. It then gets the page that asks for one, whose script fetches the
same address again with the key as a header. So there is no cookie, which a page from elsewhere could make use of.
"""

from collections.abc import Callable
from functools import cache, wraps
from importlib.resources import files
from typing import Any

import msgspec
from flask import Response, render_template, send_from_directory

from nearkin.api.file_preview import preview_of
from nearkin.api.guards import bearer_key, check_access, has_site_key
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.api.uploads import query_values, receiving
from nearkin.documents.survey import Survey
from nearkin.reports import charts
from nearkin.reports.excerpts import excerpts_of
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.jobs import JobListQuery, TextJob
from nearkin.schema.options import Option, options_of
from nearkin.schema.similarity import DuplicatesJob

Page = tuple[str, dict[str, Any]]
"""A template, and its context."""

_LISTED_DOCUMENTS = 10


def page(rule: str) -> Callable[[Callable[..., Page]], Callable[..., Response]]:
    def register(view: Callable[..., Page]) -> Callable[..., Response]:
        @wraps(view)
        def guarded(**arguments: str) -> Response:
            try:
                service().rate_limit.admit(check_access(Access.READ, service().settings))
                return _html(*view(**arguments))
            except Problem as problem:
                if problem.code is Code.UNAUTHORIZED or has_site_key(service().settings):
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
    tables = []
    if job.status == "succeeded":
        results = service().jobs.results(id)
        tables = [(results.job.table(name), len(rows)) for name, rows in results.tables.items()]
    return "job.html", {"job": job, "tables": tables, "parameters": _indented(job.params)}


@page("/console/collections")
def collections_page() -> Page:
    return "collections.html", {"collections": service().collections.all()}


@page("/console/collections/<name>")
def collection_page(name: str) -> Page:
    collection = service().collections.get(name)
    first = excerpts_of(service().collections.page(name, 0, _LISTED_DOCUMENTS), collection.text_fields)
    context = {"documents": first, "settings": _indented(collection.model_dump())}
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
    """Nothing is stored."""
    with receiving() as sent:
        sent.wait()
        try:
            preview = preview_of(Survey(sent.records(FileOptions.parse(sent.options, typed=False), ())))
        except Problem as problem:
            return _html("columns.html", {"problem": problem})
    return _html("columns.html", {"problem": None, **preview._asdict()})


@route("GET", "/console/sample.ndjson", Access.PUBLIC)
def sample_file() -> Response:
    return send_from_directory(str(files("nearkin") / "local"), "sample_tickets.ndjson")


@route("GET", "/console/assets/<asset>", Access.PUBLIC)
def console_asset(asset: str) -> Response:
    return send_from_directory(str(files("nearkin.api") / "static"), asset)


def _job_choices() -> dict[str, Any]:
    current = service()
    names = {
        "collections": [collection.name for collection in current.collections.all()],
        "models": [record.name for record in current.models.all()],
    }
    return {"job_types": _job_types(), "first_choice": DuplicatesJob.type_name(), "names": names}


@cache
def _job_types() -> dict[str, tuple[str, str, list[Option], bool]]:
    """The form has its own inputs for the parameters that all types share."""
    return {
        name: (
            job.caption or name.title(),
            (job.__doc__ or "").partition("\n")[0],
            [option for option in options_of(job) if option.name not in TextJob.model_fields],
            job.reads_text,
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
    return (
        f"default-src 'none'; script-src 'self' {charts.script_source()}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
