"""Builds the Flask app from the routes."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from flask import Flask, Request, request
from werkzeug.routing import BaseConverter, MapAdapter

from nearkin.api import cors, routes
from nearkin.api.guards import check_access
from nearkin.api.problems import problem_response
from nearkin.api.routing import ROUTES, Access, Route
from nearkin.api.service import Service
from nearkin.api.tracing import end_trace, start_trace
from nearkin.api.uploads import close_workspace, query_values
from nearkin.schema.base import Parameters


class TextConverter(BaseConverter):
    """The rest of the path, whatever it holds: a document's id may be a URL."""

    regex = r"[\s\S]+"
    part_isolating = False
    weight = 200


class App(Flask):
    """Leaves out Flask's work for what Nearkin does not use, which would take a tenth of a lookup's time."""

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """No view is a coroutine."""
        return func

    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        """No route depends on the host, and no answer holds an absolute URL."""
        if request is None:
            return None
        return MapAdapter(self.url_map, "localhost", request.root_path, "", "http", request.path, request.method)


def create_app(service: Service) -> Flask:
    app = App(__name__)
    app.extensions["nearkin"] = service
    app.url_map.merge_slashes = False
    app.url_map.converters["text"] = TextConverter
    for module in iter_modules(routes.__path__):
        import_module(f"{routes.__name__}.{module.name}")
    for route in ROUTES:
        if route.access is Access.SITE:  # it comes first, so that it and not Flask answers OPTIONS
            app.add_url_rule(route.rule, view_func=cors.preflight, methods=["OPTIONS"])
        app.add_url_rule(route.rule, route.view.__name__, _guarded(route, service), methods=[route.method])
    app.register_error_handler(Exception, problem_response)
    app.before_request(start_trace)
    app.after_request(end_trace)
    app.teardown_request(close_workspace)
    if service.settings.cors_origins:
        app.after_request(cors.share_with_origin)
    return app


def _guarded(route: Route, service: Service) -> Callable[..., Any]:
    def view(**arguments: Any) -> Any:
        if route.access is not Access.PUBLIC:
            service.rate_limit.admit(check_access(route.access, service.settings))
        if route.query:
            arguments["query"] = route.query.parse(query_values(), typed=False)
        elif request.query_string and not route.file_options and route.access is not Access.PUBLIC:
            Parameters.parse(query_values())  # refuses each by name
        return route.view(**arguments)

    return view
