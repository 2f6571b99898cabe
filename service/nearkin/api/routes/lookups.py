"""Routes that answer at once, from a collection as it is now."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from flask import Response
from pydantic import create_model

from nearkin.api.catalog import StoreCatalog
from nearkin.api.guards import bearer_key, check_access, has_site_key
from nearkin.api.public_view import PublicView
from nearkin.api.responses import json_response
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.api.site_limits import check_site_limits, read_site_json
from nearkin.api.uploads import DOCUMENTS, read_json, receiving
from nearkin.live import lookups
from nearkin.live.collection import LiveCollection
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.lookups import (
    MOST_HITS,
    MOST_QUERIES,
    Checked,
    CheckOptions,
    Hits,
    Lookup,
    SearchQuery,
    SimilarQuery,
)
from nearkin.store.writes import Writer
from nearkin.usecases import checks

Asked = TypeVar("Asked", bound=Lookup)
_QUERIES = dict[str, Any] | list[dict[str, Any]]


@route(
    "POST",
    "/v1/collections/<name>/similar",
    Access.SITE,
    body=SimilarQuery | list[SimilarQuery],
    answers={200: Hits | list[Hits]},
)
def find_similar(name: str) -> Response:
    """Find the documents most like one of them, a text, or some examples. An array of queries gets an array.

    A site key of the collection may call this, and sees the ids and the `public_fields` alone.
    """
    return _answer(name, SimilarQuery, lookups.similar)


@route(
    "POST",
    "/v1/collections/<name>/search",
    Access.SITE,
    body=SearchQuery | list[SearchQuery],
    answers={200: Hits | list[Hits]},
)
def search(name: str) -> Response:
    """Search by keywords, ranked by BM25. An array of queries gets an array.

    A site key of the collection may call this, and sees the ids and the `public_fields` alone.
    """
    return _answer(name, SearchQuery, lookups.search)


@route(
    "POST",
    "/v1/collections/<name>/check",
    Access.READ,
    body=create_model("CheckRequest", __base__=CheckOptions, documents=DOCUMENTS),
    file_options=[CheckOptions, FileOptions],
    headers=["Idempotency-Key"],
    answers={200: Checked},
)
def check_documents(name: str) -> Response:
    """Say which documents the collection has already. With `add`, store the others.

    With `matcher`, the documents are records, and a matcher that a match job saved decides.
    """
    current = service()
    with receiving() as sent:
        options, read_records = sent.parameters_and_documents(CheckOptions.parse)
        if options.add:
            check_access(Access.WRITE, current.settings)
        if read_records is None:
            raise Problem(Code.INVALID_PARAMETER, "`documents`: It is missing. Send the documents to check.")
        writer = Writer(current.store, name, sent.idempotency(), answers_late=True)
        rows = checks.check_documents(writer, current.indexes, StoreCatalog(current), options, read_records)
    if options.add:
        current.indexes.absorb(name, checks.MOST_CHECKED)
    return json_response({"rows": msgspec.Raw(rows)})


def _answer(name: str, kind: type[Asked], look_up: Callable[[LiveCollection, Asked], Any]) -> Response:
    if has_site_key(service().settings):
        return _answer_site(name, kind, look_up)
    body = read_json(_QUERIES)
    if isinstance(body, dict):
        asked = kind.parse(body)
        return json_response({"results": look_up(service().indexes.current(name), asked)})
    queries = _parse_each(kind, body)
    live = service().indexes.current(name)
    return json_response([{"results": look_up(live, asked)} for asked in queries])


def _answer_site(name: str, kind: type[Asked], look_up: Callable[[LiveCollection, Asked], Any]) -> Response:
    current, body = service(), read_site_json(_QUERIES)
    is_single = isinstance(body, dict)
    rate = current.settings.max_site_queries_per_second
    current.rate_limit.admit_site_queries(bearer_key(), 1 if is_single else len(body), rate)
    queries = [kind.parse(body)] if is_single else _parse_each(kind, body)
    check_site_limits(queries, current.settings)
    # An index keeps the settings that it was loaded with, and so would miss a change of `public_fields`.
    view = PublicView(current.collections.settings(name))
    restricted = [view.restrict(asked) for asked in queries]
    live = current.indexes.current(name)
    answers = [
        {"results": view.results(look_up, live, allowed, asked.fields)}
        for asked, allowed in zip(queries, restricted, strict=True)
    ]
    return json_response(answers[0] if is_single else answers)


def _parse_each(kind: type[Asked], body: list[dict[str, Any]]) -> list[Asked]:
    if len(body) > MOST_QUERIES:
        raise Problem(
            Code.TOO_LARGE, f"A request takes {MOST_QUERIES:,} queries. Send several, or run a neighbors job."
        )
    queries = []
    for place, each in enumerate(body):
        try:
            queries.append(kind.parse(each))
        except Problem as problem:
            raise Problem(problem.code, f"Query [{place}]: {problem.detail}") from None
    if sum(asked.k for asked in queries) > MOST_HITS:
        raise Problem(Code.RESULT_TOO_LARGE, f"`k`: Together, the queries may ask for {MOST_HITS:,} results.")
    return queries
