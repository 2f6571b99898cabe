"""Routes for a collection's documents."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
from flask import Response

from nearkin.api.responses import download, json_response, no_content, page_response, require_whole
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.uploads import read_json, receiving
from nearkin.documents.attachment import document_rows
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.formats.json_fields import array_items
from nearkin.formats.reading import decode_json
from nearkin.formats.writing import write_table
from nearkin.schema.collections import Removal, Removed, WriteOptions, Written
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import Page, TableQuery
from nearkin.store.batches import Snapshot
from nearkin.store.collections import no_document
from nearkin.store.writes import Writer
from nearkin.usecases.documents import add_documents, change_document, remove_documents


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
    current = service()
    with receiving() as sent:
        options, small = WriteOptions.parse(sent.options, typed=False), sent.small_body()
        upload = sent.files["file"].upload
        if small and (answer := current.small_writes.add(name, options, small, upload, sent.idempotency())):
            return json_response(answer)

        def read(choice: FieldChoice) -> Survey:
            records = Survey(sent.records(options, choice.field_names()))
            if options.replace_all and records.is_empty() and not sent.is_empty_array():
                raise Problem(Code.INVALID_FILE, "The file has no documents. To empty the collection, send [].")
            return records

        answer = add_documents(Writer(current.store, name, answers_late=True), options, read, sent.idempotency)
    current.indexes.absorb(name, answer["added"] + answer["replaced"])
    return json_response(answer)


@route("GET", "/v1/collections/<name>/documents", query=TableQuery, answers={200: Page})
def list_documents(name: str, query: TableQuery) -> Response:
    """Page through the documents, or export them, in the order in which they were last written."""
    collections = service().collections
    if query.format == "json":
        collection, found = collections.get(name), collections.page(name, int(query.cursor or 0), query.limit + 1)
        last = int(found.sequences()[query.limit - 1]) if len(found) > query.limit else None
        return page_response(
            [document_rows(Documents(found.table[: query.limit]), query.fields)], collection.documents, last
        )

    require_whole(query)
    format = query.format

    def pages(snapshot: Snapshot) -> Iterator[pa.RecordBatch]:
        yield document_rows(Documents.concat([]), query.fields)
        yield from (document_rows(Documents(piece), query.fields) for piece in snapshot.pieces())

    def write() -> Iterable[bytes]:
        """The pin waits for its turn too, or dozens of new downloads would crowd Redis and the GIL at once."""
        snapshot = held.enter_context(collections.pinned(name)).snapshot
        return write_table(format, partial(pages, snapshot), not snapshot.column_changes())

    with ExitStack() as held:
        response = download(write, name, format)
        response.call_on_close(held.pop_all().close)
    return response


@route("GET", "/v1/collections/<name>/documents/<text:id>", answers={200: None})
def get_document(name: str, id: str) -> Response:
    """Read one document, as it was sent."""
    return json_response(msgspec.Raw(service().collections.document(name, id).json()[0].as_py()))


@route("DELETE", "/v1/collections/<name>/documents/<text:id>", answers={204: None})
def delete_document(name: str, id: str) -> Response:
    """Remove one document."""
    if not Writer(service().store, name).remove(pa.array([id]))["deleted"]:
        raise no_document(name, id)
    return no_content()


@route("PATCH", "/v1/collections/<name>/documents/<text:id>", body=dict[str, Any], answers={200: None})
def patch_document(name: str, id: str) -> Response:
    """Change some of a document's fields, as a JSON merge patch: null removes one. Answers with the document."""
    changes = read_json(dict[str, msgspec.Raw])
    return json_response(msgspec.Raw(change_document(Writer(service().store, name), id, changes)))


@route(
    "POST", "/v1/collections/<name>/documents/delete", body=Removal, headers=["Idempotency-Key"], answers={200: Removed}
)
def delete_documents(name: str) -> Response:
    """Remove the documents that have these ids, or that pass a filter."""
    with receiving() as sent:
        writer = Writer(service().store, name, sent.idempotency())
        body = sent.json(dict[str, msgspec.Raw])
        if bytes((ids := memoryview(body.get("ids", b"")))[:1]) == b"[":  # counted before they become Python objects
            service().settings.check_deleted_ids(len(array_items(ids)))
        removal = Removal.parse({name: decode_json(bytes(value), Any) for name, value in body.items()})
        return json_response(remove_documents(writer, removal))
