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
from nearkin.api.uploads import read_json, read_sent
from nearkin.documents.attachment import document_rows
from nearkin.documents.intake import take_in
from nearkin.documents.patching import patched
from nearkin.documents.table import SCHEMA, Documents
from nearkin.formats.reading import decode_json
from nearkin.formats.writing import write_table
from nearkin.schema.collections import Removal, Removed, WriteOptions, Written, check_name, with_stored_fields
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import Page, TableQuery
from nearkin.store.blobs import new_id
from nearkin.store.collections import no_document
from nearkin.store.writes import Writer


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
    choice = with_stored_fields(options, current.collections.find(check_name(name)), may_differ=options.replace_all)
    # A repeated request must name the same generated ids.
    prefix = current.store.first_answer(idempotency).get("note") or new_id()[:16]
    intake = take_in(
        sent.records(options, choice.field_names()),
        choice,
        new_id=lambda position: f"{prefix}-{position}",
        is_stored_choice=not options.text_fields,
    )
    if options.replace_all and not intake.ids and sent.upload.content.strip() != b"[]":
        raise Problem(Code.INVALID_FILE, "The file has no documents. To empty the collection, send [].")

    writer = Writer(current.store, name, idempotency)
    answer = writer.write(intake, choice.id_field, replace_all=options.replace_all, note=prefix)
    written = {field: answer[field] for field in ("added", "replaced", "documents")}
    if intake.unnamed:  # by another prefix only if a twin of this request got there first
        written["ids"] = [id.replace(prefix, answer["note"]) if isinstance(id, str) else id for id in intake.ids]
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
        snapshot = held.enter_context(collections.pinned(name)).snapshot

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
    if not Writer(service().store, name).remove([id])["deleted"]:
        raise no_document(name, id)
    return no_content()


@route("PATCH", "/v1/collections/<name>/documents/<text:id>", body=dict[str, Any], answers={200: None})
def patch_document(name: str, id: str) -> Response:
    """Change some of a document's fields, as a JSON merge patch: null removes one. Answers with the document."""
    current, changes = service(), read_json(dict[str, msgspec.Raw])

    def patch(writer: Writer) -> bytes:
        state = current.collections.state(name, after=None)
        intake = patched(current.collections.document(name, id), changes, state.collection)
        writer.write(intake, state.collection.id_field, expected=state.sequence)
        return bytes(intake.rows[0].as_py())

    return json_response(msgspec.Raw(Writer(current.store, name).undisturbed(patch)))


@route(
    "POST", "/v1/collections/<name>/documents/delete", body=Removal, headers=["Idempotency-Key"], answers={200: Removed}
)
def delete_documents(name: str) -> Response:
    """Remove the documents that have these ids, or that pass a filter."""
    current, sent = service(), read_sent()
    removal = Removal.parse(decode_json(sent.upload.content, dict[str, Any]))

    def remove_passing(writer: Writer) -> dict[str, Any]:
        with current.collections.pinned(name) as state:
            ids = [Documents(piece).where(removal.filter or {}).id_keys() for piece in state.snapshot.pieces()]
        return writer.remove([id for piece in ids for id in piece], expected=state.sequence)

    writer = Writer(current.store, name, sent.idempotency())
    answer = writer.undisturbed(remove_passing) if removal.ids is None else writer.remove(list(map(str, removal.ids)))
    return json_response(Removed(deleted=answer["deleted"], documents=answer["documents"]))
