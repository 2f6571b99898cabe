"""Routes for a collection's documents."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa
from flask import Response

from nearkin.api.responses import download, json_response, no_content, page_response, require_whole
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.submission import stored_field_names
from nearkin.api.uploads import read_json, read_sent
from nearkin.documents.attachment import document_rows
from nearkin.documents.fields import key_for
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.named_fields import require_named
from nearkin.documents.patching import patched
from nearkin.documents.preparation import chunks_of
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.formats.reading import decode_json
from nearkin.formats.writing import write_table
from nearkin.schema.collections import Removal, Removed, WriteOptions, Written, check_name, with_stored_fields
from nearkin.schema.documents import ALL_TEXT, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import fields_of, parse_filter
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
    stored = current.collections.find(check_name(name))
    # What `*` stands for is known only from the documents, and is compared with the stored fields after those are read.
    all_text = options.text_fields if ALL_TEXT in (options.text_fields or []) else None
    named = options.model_copy(update={"text_fields": None}) if all_text else options
    choice = with_stored_fields(named, stored, may_differ=options.replace_all)
    # A repeated request must name the same generated ids.
    prefix = current.store.first_answer(idempotency).get("note") or new_id()[:16]
    intake = take_in(
        sent.records(options, choice.field_names()),
        choice.model_copy(update={"text_fields": all_text}) if all_text else choice,
        id_prefix=prefix,
        is_stored_choice=not options.text_fields,
        known=stored_field_names(name),
    )
    if all_text and choice.text_fields and not options.replace_all:
        intake = _under_stored_fields(intake, choice.text_fields)
    if options.replace_all and not intake and sent.upload.content.strip() != b"[]":
        raise Problem(Code.INVALID_FILE, "The file has no documents. To empty the collection, send [].")

    writer = Writer(current.store, name, idempotency)
    answer = writer.write(intake, choice.id_field, replace_all=options.replace_all, note=prefix)
    written = {field: answer[field] for field in ("added", "replaced", "documents")}
    if intake.unnamed.any():  # by another prefix only if a twin of this request got there first
        written["ids"] = [id.replace(prefix, answer["note"]) if isinstance(id, str) else id for id in intake.ids()]
    return json_response(written)


def _under_stored_fields(intake: Intake, stored: list[str]) -> Intake:
    """A later upload with `*` may lack some of the collection's text fields, but may not bring others."""
    if ALL_TEXT in stored or not intake.text_fields:
        return intake
    names = [field.name for field in TextField.parse_all(stored)]
    if new := [field.name for field in TextField.parse_all(intake.text_fields) if not key_for(field.name, names)]:
        detail = f"The collection's is {shown(stored)}, and {shown(ALL_TEXT)} would add {listed(new)}."
        raise Problem(Code.CONFLICT, f"`text_fields`: {detail} Leave it out, or change that with a PUT.")
    return replace(intake, text_fields=stored)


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
            yield document_rows(Documents.concat([]), query.fields)
            yield from (document_rows(Documents(piece), query.fields) for piece in snapshot.pieces())

        response = download(write_table(query.format, pages), name, query.format)
        response.call_on_close(held.pop_all().close)
    return response


@route("GET", "/v1/collections/<name>/documents/<text:id>", answers={200: None})
def get_document(name: str, id: str) -> Response:
    """Read one document, as it was sent."""
    return json_response(msgspec.Raw(service().collections.document(name, id).json()[0].as_py()))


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
        return str(intake.documents.json()[0].as_py()).encode()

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
            require_named(fields_of(parse_filter(removal.filter)), chunks_of(state.snapshot.pieces))
            ids = [
                Documents(piece).where(removal.filter or {}).id_keys().to_pylist() for piece in state.snapshot.pieces()
            ]
        return writer.remove([id for piece in ids for id in piece], expected=state.sequence)

    writer = Writer(current.store, name, sent.idempotency())
    if removal.ids is None:
        # The first run of a repeated request may have removed the last documents with a field that it names.
        answer = current.store.first_answer(writer.idempotency) or writer.undisturbed(remove_passing)
    else:
        answer = writer.remove(list(map(str, removal.ids)))
    return json_response(Removed(deleted=answer["deleted"], documents=answer["documents"]))
