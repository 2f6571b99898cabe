"""The route that Prometheus scrapes."""

from contextlib import suppress

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis import RedisError

from nearkin.api.routing import route
from nearkin.api.service import service


@route("GET", "/metrics", answers={200: "text/plain"})
def get_metrics() -> Response:
    """Read the whole service's figures, in Prometheus's format."""
    with suppress(RedisError):  # a full Redis takes no counts, and that is just when the figures matter
        service().metrics.flush()
    return Response(generate_latest(service().metrics), content_type=CONTENT_TYPE_LATEST)
