"""Routes for load balancers and supervisors. They need no key."""

from flask import Response

from nearkin.api.responses import json_response
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.schema.errors import Code, Problem
from nearkin.store.upkeep import has_worker


@route("GET", "/healthz", Access.PUBLIC, answers={200: None})
def health() -> Response:
    """Check that the process is up."""
    return json_response({"status": "ok"})


@route("GET", "/readyz", Access.PUBLIC, answers={200: None})
def readiness() -> Response:
    """Check that Redis answers, and that this process and a worker can work without compiling first."""
    service().store.storage.check()
    if not has_worker(service().store):
        raise Problem(Code.UNAVAILABLE, "No worker is ready. Start `nearkin worker`, or wait while it compiles.")
    if not service().is_warm.is_set():
        raise Problem(Code.UNAVAILABLE, "The API is still compiling its kernels. Try again shortly.")
    return json_response({"status": "ready"})
