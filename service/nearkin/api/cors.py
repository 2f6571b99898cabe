"""Lets pages from NEARKIN_CORS_ORIGINS call the routes that are open to site keys, and no others."""

from functools import cache

from flask import Response, request

from nearkin.api.responses import no_content
from nearkin.api.routing import ROUTES, Access
from nearkin.api.service import service

_FOR_PREFLIGHTS = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-Request-Id",
    "Access-Control-Max-Age": "7200",
}
_FOR_ANSWERS = {"Access-Control-Expose-Headers": "Retry-After, X-Request-Id"}


def preflight(name: str) -> Response:
    """A browser sends no key with this, so the answer is the same whether or not the collection exists."""
    response = no_content()
    response.headers["Allow"] = "OPTIONS, POST"
    return response


def share_with_origin(response: Response) -> Response:
    """Problems are shared too, or a page could not tell a refusal from an outage. Cookies are never allowed."""
    origins = service().settings.cors_origins
    if request.url_rule and request.url_rule.rule in _site_rules():
        response.vary.add("Origin")
        origin = "*" if "*" in origins else request.headers.get("Origin", "")
        if origin in origins:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers.update(_FOR_PREFLIGHTS if request.method == "OPTIONS" else _FOR_ANSWERS)
    return response


@cache
def _site_rules() -> set[str]:
    return {route.rule for route in ROUTES if route.access is Access.SITE}
