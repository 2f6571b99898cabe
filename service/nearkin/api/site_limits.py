"""Bounds what one request with a site key can cost, since anyone can send it. docs/limits.md lists the bounds."""

from collections.abc import Sequence
from typing import Any

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge

from nearkin.api.uploads import read_json
from nearkin.schema.errors import Code, Problem
from nearkin.schema.filters import Combined, Condition, parse_filter
from nearkin.schema.limits import Limits
from nearkin.schema.lookups import Lookup, SimilarQuery

MOST_BODY_BYTES = 128 << 10
MOST_QUERIES = 50
MOST_K = 100
MOST_HITS = 1000
MOST_EXAMPLES = 200
MOST_CONDITIONS = 50
MOST_FIELDS = 50
MOST_DOTS = 8
LOWEST_COLLAPSE = 0.3
"""A lower one drops nearly every result, and the lookup goes through the whole collection to find others."""


def read_site_json(kind: Any) -> Any:
    request.max_content_length = MOST_BODY_BYTES
    try:
        body = read_json(kind)
    except RequestEntityTooLarge:
        raise Problem(Code.TOO_LARGE, f"With a site key, a body may have {MOST_BODY_BYTES:,} bytes.") from None
    if isinstance(body, list) and len(body) > MOST_QUERIES:
        raise Problem(Code.TOO_LARGE, f"With a site key, a request takes {MOST_QUERIES} queries. Send several.")
    return body


def check_site_limits(queries: Sequence[Lookup], limits: Limits) -> None:
    for asked in queries:
        _require_at_most("k", asked.k, MOST_K, "results")
        limits.check_k(asked.k)
        _require_at_most("fields", len(asked.fields or []), MOST_FIELDS, "fields")
        for name in asked.fields or []:
            _require_at_most("fields", name.count("."), MOST_DOTS, "dots in a name")
        _require_at_most("filter", _conditions(parse_filter(asked.filter or {})), MOST_CONDITIONS, "conditions")
        if isinstance(asked, SimilarQuery):
            _require_at_most("like", len(asked.examples()[0]), MOST_EXAMPLES, "examples, with those of `unlike`")
            if asked.collapse and asked.collapse < LOWEST_COLLAPSE:
                raise Problem(Code.INVALID_PARAMETER, f"`collapse`: With a site key, the lowest is {LOWEST_COLLAPSE}.")
    if sum(asked.k for asked in queries) > MOST_HITS:
        detail = f"`k`: With a site key, the queries together may ask for {MOST_HITS:,} results."
        raise Problem(Code.RESULT_TOO_LARGE, detail)


def _require_at_most(parameter: str, count: int, most: int, things: str) -> None:
    if count > most:
        raise Problem(Code.INVALID_PARAMETER, f"`{parameter}`: With a site key, a query may have {most} {things}.")


def _conditions(condition: Condition) -> int:
    """`not` and `any` count too, since each is a pass over all documents."""
    if not isinstance(condition, Combined):
        return 1
    return (condition.how != "all") + sum(map(_conditions, condition.parts))
