"""Writes to a collection's documents. Collections exist only in a service's store."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.documents.fields import key_for
from nearkin.documents.intake import Intake, take_in_pieces
from nearkin.documents.named_fields import require_named
from nearkin.documents.patching import patched
from nearkin.documents.preparation import FIRST_DOCUMENTS, chunks_of, known_fields
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.formats.columns import without_categories
from nearkin.formats.json_text import TEXT, joined, whole
from nearkin.formats.overlap import in_order
from nearkin.schema.collections import Removal, Removed, WriteOptions, check_name, with_stored_fields
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import fields_of, parse_filter
from nearkin.store.batches import draft_piece
from nearkin.store.blobs import drafting
from nearkin.store.collections import Collections
from nearkin.store.connection import Idempotency
from nearkin.store.records import new_id
from nearkin.store.writes import Writer


def add_documents(
    writer: Writer,
    options: WriteOptions,
    read: Callable[[FieldChoice], Survey],
    idempotency: Callable[[], Idempotency | None],
) -> dict[str, Any]:
    """Adds or replaces by id, all or none. Gives the counts, and the ids if it made any.

    `idempotency` is asked for last, since it depends on all of the request.
    """
    collections = Collections(writer.store)
    stored = collections.find(check_name(writer.name))
    # What `*` stands for is known only from the documents, and is compared with the stored fields after those are read.
    all_text = options.text_fields if ALL_TEXT in (options.text_fields or []) else None
    named = options.model_copy(update={"text_fields": None}) if all_text else options
    choice, prefix = with_stored_fields(named, stored, may_differ=options.replace_all), new_id()[:16]
    with drafting(writer.store, is_new_work=True) as draft:
        intake = take_in_pieces(
            read(choice),
            lambda documents: draft_piece(draft, _without_categories(documents)),
            choice.model_copy(update={"text_fields": all_text}) if all_text else choice,
            id_prefix=prefix,
            is_stored_choice=not options.text_fields,
            known=stored_field_names(collections, writer.name),
        )
        if all_text and choice.text_fields and not options.replace_all:
            intake = replace(intake, text_fields=_under_stored_fields(intake.text_fields, choice.text_fields))
        if isinstance(intake, Intake):
            intake = for_keeping(intake)
        writer = replace(writer, idempotency=idempotency())
        answer = writer.write(intake, choice.id_field, replace_all=options.replace_all, note=prefix)
    if intake.unnamed.any() and "ids" not in answer:
        ids = intake.documents.table["id"] if isinstance(intake, Intake) else intake.ids
        # A repeated request must name the ids that its first run made.
        parts = (joined(some, ",").replace(prefix.encode(), answer["note"].encode()) for some in ids.chunks)
        answer["ids"] = b"".join([b"[", b",".join(filter(None, parts)), b"]"])
    return written(answer)


def written(answer: dict[str, Any]) -> dict[str, Any]:
    """Gives what a user sees of the store's answer. That has `ids`, as JSON text, if it was made for a group."""
    counts = {field: answer[field] for field in ("added", "replaced", "documents")}
    return counts | {"ids": msgspec.Raw(answer["ids"])} if "ids" in answer else counts


def for_keeping(intake: Intake) -> Intake:
    return replace(intake, documents=_without_categories(intake.documents))


def _without_categories(documents: Documents) -> Documents:
    """Takes the rows' categories out of the metadata, where they would outlive a deleted row."""
    return documents.with_rows(without_categories(documents.table["document"]))


def _under_stored_fields(found: list[str] | None, stored: list[str]) -> list[str] | None:
    """A later upload with `*` may lack some of the collection's text fields, but may not bring others."""
    if ALL_TEXT in stored or not found:
        return found
    names = [field.name for field in TextField.parse_all(stored)]
    if new := [field.name for field in TextField.parse_all(found) if not key_for(field.name, names)]:
        detail = f"The collection's is {shown(stored)}, and {shown(ALL_TEXT)} would add {listed(new)}."
        raise Problem(Code.CONFLICT, f"`text_fields`: {detail} Leave it out, or change that with a PUT.")
    return stored


def change_document(writer: Writer, id: str, changes: dict[str, msgspec.Raw]) -> bytes:
    """Applies a JSON merge patch, and gives the document's new JSON."""
    collections = Collections(writer.store)

    def patch(writer: Writer) -> bytes:
        state = collections.state(writer.name, after=None)
        intake = patched(collections.document(writer.name, id), changes, state.collection)
        writer.write(intake, state.collection.id_field, expected=state.sequence)
        return str(intake.documents.json()[0].as_py()).encode()

    return writer.undisturbed(patch)


def remove_documents(writer: Writer, removal: Removal) -> Removed:
    def passing(piece: pa.Table) -> pa.Array:
        return Documents(piece).id_keys().filter(Documents(piece).passing(removal.filter or {}))

    def remove_passing(writer: Writer) -> dict[str, Any]:
        with Collections(writer.store).pinned(writer.name) as state:
            require_named(fields_of(parse_filter(removal.filter)), chunks_of(state.snapshot.pieces))
            ids = list(in_order(passing, state.snapshot.pieces()))
        return writer.remove(whole(pa.chunked_array(ids, TEXT)), expected=state.sequence)

    if removal.ids is None:
        # The first run of a repeated request may have removed the last documents with a field that it names.
        answer = writer.store.first_answer(writer.idempotency) or writer.undisturbed(remove_passing)
    else:
        answer = writer.remove(pa.array(map(str, removal.ids), TEXT))
    return Removed(deleted=answer["deleted"], documents=answer["documents"])


def stored_field_names(collections: Collections, name: str) -> Callable[[], list[str]]:
    """For `take_in`: the fields of a collection's first documents, which are read only if they are asked for."""
    return known_fields(lambda: [collections.page(name, 0, FIRST_DOCUMENTS).table])
