"""Routes for load balancers and supervisors. They need no key."""

from flask import Response
from pydantic import ConfigDict, Field

from nearkin.api.responses import json_response
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.schema.base import Parameters
from nearkin.schema.errors import Code, Problem
from nearkin.store.upkeep import has_worker


@route("GET", "/healthz", Access.PUBLIC, answers={200: None})
def health() -> Response:
    """Check that the process is up."""
    return json_response({"status": "ok"})


class ReadinessQuery(Parameters):
    model_config = ConfigDict(extra="ignore")  # load balancers add parameters of their own

    worker: bool = Field(True, description="With false, the API counts as ready though no worker is.")


@route("GET", "/readyz", Access.PUBLIC, answers={200: None}, query=ReadinessQuery)
def readiness(query: ReadinessQuery) -> Response:
    """Check that Redis answers, and that the API and a worker can work without compiling first."""
    service().store.storage.check()
    if query.worker and not has_worker(service().store):
        raise Problem(Code.UNAVAILABLE, "No worker is ready. Start `nearkin worker`, or wait while it compiles.")
    if not service().is_warm.is_set():
        raise Problem(Code.UNAVAILABLE, "The API is still compiling its kernels. Try again shortly.")
    return json_response({"status": "ready"})
