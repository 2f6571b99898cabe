"""Turns whatever went wrong into problem+json."""

import logging

from flask import Response, request
from redis import RedisError
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from nearkin.api.responses import json_response
from nearkin.schema.errors import Code, Problem, shown
from nearkin.store.blobs import BlobGoneError
from nearkin.store.connection import is_out_of_memory, store_full
from nearkin.store.requirements import lasting_fault

log = logging.getLogger(__name__)


def problem_response(error: Exception) -> Response:
    problem = _as_problem(error)
    response = json_response(problem.body(), problem.code.status)
    response.content_type = "application/problem+json"
    if problem.code is Code.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    if problem.code.status in (429, 503):
        response.headers["Retry-After"] = "1"
    if isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or []))
    return response


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, NotFound):
        return Problem(Code.NOT_FOUND, f"There is no route {shown(request.path)}. /docs lists them.")
    if isinstance(error, MethodNotAllowed):
        return Problem(Code.METHOD_NOT_ALLOWED, f"This route takes {', '.join(sorted(error.valid_methods or []))}.")
    if isinstance(error, HTTPException) and (error.code or 500) < 500:
        return Problem(Code.MALFORMED_BODY, str(error.description))
    if isinstance(error, BlobGoneError):
        return Problem(Code.NOT_FOUND, "It was deleted, or expired, while it was being read.")
    if isinstance(error, RedisError):
        if is_out_of_memory(error):
            return store_full()
        log.warning("Redis failed", extra={"reason": str(error)})
        passing = "Redis does not answer. Try again; an `Idempotency-Key` makes that safe."
        return Problem(Code.UNAVAILABLE, lasting_fault(error) or passing)
    log.error("The request failed", exc_info=error)
    return Problem(Code.INTERNAL, "This is a fault in Nearkin. The API's log has the details.")
