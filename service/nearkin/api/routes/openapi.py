"""The OpenAPI document, built from the routes and their schemas, and the page that shows it."""

import inspect
import re
from functools import cache
from importlib.resources import files
from typing import Any

from flask import Response, render_template, send_from_directory
from pydantic import TypeAdapter

from nearkin import __version__
from nearkin.api.responses import json_response
from nearkin.api.routing import ROUTES, Access, Route, route
from nearkin.formats.reading import MEDIA_TYPES
from nearkin.formats.writing import OUTPUT_MEDIA_TYPES
from nearkin.schema.errors import ProblemBody

Schema = dict[str, Any]
_VARIABLE = re.compile(r"<(?:\w+:)?(\w+)>")
_HEADERS = {
    "Prefer": "`wait=N` holds the answer until the job ends, or for N seconds.",
    "Idempotency-Key": "The same key with the same request gives the first answer again, for 24 hours.",
}
_FILE = {"type": "string", "format": "binary"}
_AGAINST = _FILE | {"description": "A second file, or the name of a collection."}


@route("GET", "/openapi.json", Access.PUBLIC)
def openapi_document() -> Response:
    return json_response(_document())


@route("GET", "/docs", Access.PUBLIC)
def docs_page() -> str:
    return render_template("docs.html")


@route("GET", "/docs/<path:asset>", Access.PUBLIC)
def docs_asset(asset: str) -> Response:
    return send_from_directory(str(files("flask_openapi_swagger") / "templates" / "swagger"), asset)


@cache
def _document() -> Schema:
    components: Schema = {}
    paths: dict[str, Schema] = {}
    for each in ROUTES:
        if each.answers:
            paths.setdefault(_VARIABLE.sub(r"{\1}", each.rule), {})[each.method.lower()] = _operation(each, components)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Nearkin",
            "version": __version__,
            "summary": "Exact document similarity and clustering.",
        },
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(each: Route, components: Schema) -> Schema:
    summary, _, description = inspect.cleandoc(each.view.__doc__ or "").partition("\n\n")
    options = _options([each.query] if each.query else list(each.file_options), components)
    text = {"type": "string"}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": text} for name in _VARIABLE.findall(each.rule)
    ]
    parameters += [
        {"name": name, "in": "header", "description": _HEADERS[name], "schema": text} for name in each.headers
    ]
    parameters += [
        {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
        for name, schema in options.items()
    ]
    problem = {"application/problem+json": {"schema": _schema(ProblemBody, components)}}
    answers = {
        str(status): _answer(status, model, "format" in options, components) for status, model in each.answers.items()
    }
    operation = {
        "operationId": each.view.__name__,
        "tags": [each.view.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": description.replace("\n", " "),
        "parameters": parameters,
        "responses": answers | {"default": {"description": "A problem", "content": problem}},
        "security": [] if each.access is Access.PUBLIC else [{"key": []}],
    }
    if each.body is not None:
        content = {"application/json": {"schema": _schema(each.body, components)}}
        if each.file_options:
            form: Schema = {"type": "object", "required": ["file"], "properties": {"file": _FILE, **options}}
            if "against" in options:  # the other side is a collection's name or a file, and the job's own may be stored
                form = {"type": "object", "properties": form["properties"] | {"against": _AGAINST}}
            content = content | {kind: {"schema": _FILE} for kind in MEDIA_TYPES if kind not in content}
            content["multipart/form-data"] = {"schema": form}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _answer(status: int, model: Any, downloads: bool, components: Schema) -> Schema:
    if status == 204:
        return {"description": "Done"}
    if isinstance(model, str):
        return {"description": "Done", "content": {model: {"schema": {"type": "string"}}}}
    content = {"application/json": {"schema": _schema(model or dict[str, Any], components)}}
    content |= {kind: {"schema": _FILE} for kind in OUTPUT_MEDIA_TYPES.values() if downloads}
    return {"description": {200: "Done", 201: "Created", 202: "Accepted"}[status], "content": content}


def _schema(kind: Any, components: Schema) -> Schema:
    schema = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
    components |= schema.pop("$defs", {})
    return schema


def _options(models: list[Any], components: Schema) -> Schema:
    """As a query string carries them: lists and objects as text, and with no default, which a page would send."""
    options: Schema = {}
    for model in models:
        for name, schema in _schema(model, components)["properties"].items():
            kind = schema.get("anyOf", [schema])[0]
            simple = kind.get("type") in ("integer", "number", "boolean", "string") and "const" not in kind
            kind = {word: value for word, value in kind.items() if word != "default"} if simple else {"type": "string"}
            options.setdefault(name, kind | {"description": schema.get("description", "")})
    return options
