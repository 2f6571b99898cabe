"""Routes for a collection's documents."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import msgspec
import pyarrow as pa
from flask import Response

from nearkin.api.responses import download, json_response, no_content, page_response, require_whole
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.uploads import read_sent
from nearkin.documents.attachment import document_rows
from nearkin.documents.intake import take_in
from nearkin.documents.table import SCHEMA, Documents
from nearkin.formats.writing import write_table
from nearkin.schema.collections import Collection, WriteOptions, Written, check_name
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.jobs import Page, TableQuery
from nearkin.store.blobs import new_id
from nearkin.store.collections import no_document


@route(
    "POST",
    "/v1/collections/<name>/documents",
    body=list[str | dict[str, Any] | None],
    file_options=[WriteOptions],
    headers=["Idempotency-Key"],
    answers={200: Written},
)
def write_documents(name: str) -> Response:
    """Add documents, or replace those with the same id: all or none. This creates the collection."""
    current, sent = service(), read_sent()
    options, idempotency = WriteOptions.parse(sent.options, typed=False), sent.idempotency()
    choice = _field_choice(current.collections.find(check_name(name)), options)
    # A repeated request must name the same generated ids.
    prefix = current.store.first_answer(idempotency).get("id_prefix") or new_id()[:16]
    intake = take_in(sent.records(options, choice.field_names()), choice, lambda position: f"{prefix}-{position}")
    if options.replace_all and not intake.ids and sent.upload.content.strip() != b"[]":
        raise Problem(Code.INVALID_FILE, "The file has no documents. To empty the collection, send [].")

    answer = current.collections.write(
        name,
        intake,
        choice.id_field,
        replace_all=options.replace_all,
        id_prefix=prefix,
        idempotency=idempotency,
    )
    written = {field: answer[field] for field in ("added", "replaced", "documents")}
    if intake.has_generated_ids:  # by another prefix only if a twin of this request got there first
        written["ids"] = [id.replace(prefix, answer["id_prefix"]) if isinstance(id, str) else id for id in intake.ids]
    return json_response(written)


@route("GET", "/v1/collections/<name>/documents", query=TableQuery, answers={200: Page})
def list_documents(name: str, query: TableQuery) -> Response:
    """Page through the documents, or export them, in the order in which they were last written."""
    collections = service().collections
    collection = collections.get(name)
    if query.format == "json":
        found = collections.page(name, int(query.cursor or 0), query.limit + 1)
        last = int(found.sequences()[query.limit - 1]) if len(found) > query.limit else None
        return page_response(
            [document_rows(Documents(found.table[: query.limit]), query.fields)], collection.documents, last
        )

    require_whole(query)
    with ExitStack() as held:
        snapshot = held.enter_context(collections.pinned(name))

        def pages() -> Iterator[pa.RecordBatch]:
            yield document_rows(Documents(SCHEMA.empty_table()), query.fields)
            yield from (document_rows(Documents(piece), query.fields) for piece in snapshot.pieces())

        response = download(write_table(query.format, pages), name, query.format)
        response.call_on_close(held.pop_all().close)
    return response


@route("GET", "/v1/collections/<name>/documents/<text:id>", answers={200: None})
def get_document(name: str, id: str) -> Response:
    """Read one document, as it was sent."""
    return json_response(msgspec.Raw(service().collections.document(name, id).table["document"][0].as_py()))


@route("DELETE", "/v1/collections/<name>/documents/<text:id>", answers={204: None})
def delete_document(name: str, id: str) -> Response:
    """Remove one document."""
    if not service().collections.remove(name, [id])["deleted"]:
        raise no_document(name, id)
    return no_content()


def _field_choice(collection: Collection | None, options: WriteOptions) -> FieldChoice:
    """All of a collection's documents are read by the same fields."""
    choice = {}
    for name in FieldChoice.model_fields:
        given, stored = getattr(options, name), getattr(collection, name, None)
        if given and stored and given != stored and not options.replace_all:
            detail = f"`{name}`: The collection's is {shown(stored)}. Leave it out, or change that with a PUT."
            raise Problem(Code.CONFLICT, detail)
        choice[name] = given or stored
    return FieldChoice(**choice)
