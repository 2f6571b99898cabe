"""Gives each request an id, and logs and times it."""

import logging
import random
import re
import time

from flask import Response, g, request

from nearkin import logs
from nearkin.api.service import service

_USABLE_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)
_LOOKUPS = {"find_similar": "similar", "search": "search", "check_documents": "check"}

log = logging.getLogger(__name__)


def start_trace() -> None:
    given = request.environ.get("HTTP_X_REQUEST_ID", "")
    logs.request_id.set(given if _USABLE_ID.fullmatch(given) else random.randbytes(8).hex())
    logs.job_id.set(None)
    g.started = time.perf_counter()


def end_trace(response: Response) -> Response:
    """Reads and lookups come by the thousand, so they are logged only at the level `debug`, or when they fail."""
    seconds, lookup = time.perf_counter() - g.started, _LOOKUPS.get(request.endpoint or "")
    if lookup:
        service().metrics.observe_lookup(lookup, seconds)
    is_routine = (lookup or request.method in ("GET", "OPTIONS")) and (
        response.status_code < 400 or request.path == "/readyz"
    )
    if log.isEnabledFor(level := logging.DEBUG if is_routine else logging.INFO):
        facts = {"method": request.method, "path": request.path, "status": response.status_code}
        log.log(level, "Request", extra=facts | {"milliseconds": round(1000 * seconds, 1)})
    response.headers.add("X-Request-Id", logs.request_id.get())
    response.headers.add("X-Content-Type-Options", "nosniff")
    return response
