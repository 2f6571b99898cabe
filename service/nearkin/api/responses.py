"""Builds answers: JSON, pages of a table, and downloads."""

from collections.abc import Callable, Iterable, Iterator
from wsgiref.types import WSGIEnvironment

import msgspec
import pyarrow as pa
from flask import Response
from pydantic import BaseModel
from werkzeug.datastructures import Headers

from nearkin.api.service import service
from nearkin.formats.json_text import joined
from nearkin.formats.overlap import in_order
from nearkin.formats.writing import OUTPUT_MEDIA_TYPES, json_rows
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import TableQuery


class _Finished(Response):
    """Has its length already, and at most a plain `Location`, so Werkzeug need not copy and mend its headers."""

    def get_wsgi_headers(self, environ: WSGIEnvironment) -> Headers:
        return self.headers


def json_response(content: object, status: int = 200) -> Response:
    body = content.model_dump_json().encode() if isinstance(content, BaseModel) else msgspec.json.encode(content)
    return _Finished(body + b"\n", status, content_type="application/json")


def no_content() -> Response:
    return Response(status=204)


def json_array(batches: Iterable[pa.RecordBatch]) -> msgspec.Raw:
    return msgspec.Raw(
        b"[" + b",".join(in_order(lambda batch: joined(json_rows(batch), ","), filter(len, batches))) + b"]"
    )


def page_response(batches: Iterable[pa.RecordBatch], total: int, next_cursor: int | None) -> Response:
    cursor = None if next_cursor is None else str(next_cursor)
    return json_response({"rows": json_array(batches), "total": total, "next_cursor": cursor})


def require_whole(query: TableQuery) -> None:
    if query.model_fields_set & {"limit", "cursor"}:
        raise Problem(
            Code.INVALID_PARAMETER,
            f"`format={query.format}` gives the whole table. Leave `limit` and `cursor` out.",
        )


def download(write: Callable[[], Iterable[bytes]], name: str, format: str) -> Response:
    """Makes each piece in a turn of its own, and the first one now, while a failure can still be answered as one."""
    turns = service().turns
    with turns.turn():
        rest = iter(write())
        first = next(rest, b"")

    def pieces(piece: bytes | None) -> Iterator[bytes]:
        while piece is not None:
            yield piece
            with turns.turn():
                piece = next(rest, None)

    response = Response(pieces(first), content_type=OUTPUT_MEDIA_TYPES[format])
    response.headers.set(
        "Content-Disposition", "attachment", filename=f"{name}.{format}".encode("ascii", "ignore").decode()
    )
    return response
