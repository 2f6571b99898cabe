"""Writes to a collection's documents. Collections exist only in a service's store."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.documents.fields import key_for
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.named_fields import require_named
from nearkin.documents.patching import patched
from nearkin.documents.preparation import FIRST_DOCUMENTS, chunks_of, known_fields
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.formats.columns import without_categories
from nearkin.formats.json_text import TEXT, joined, whole
from nearkin.formats.records import Records
from nearkin.schema.collections import Removal, Removed, WriteOptions, check_name, with_stored_fields
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import fields_of, parse_filter
from nearkin.store.collections import Collections
from nearkin.store.records import new_id
from nearkin.store.writes import Writer


def add_documents(writer: Writer, options: WriteOptions, read: Callable[[FieldChoice], Records]) -> dict[str, Any]:
    """Adds or replaces by id, all or none. Gives the counts, and the ids if it made any."""
    collections = Collections(writer.store)
    stored = collections.find(check_name(writer.name))
    # What `*` stands for is known only from the documents, and is compared with the stored fields after those are read.
    all_text = options.text_fields if ALL_TEXT in (options.text_fields or []) else None
    named = options.model_copy(update={"text_fields": None}) if all_text else options
    choice = with_stored_fields(named, stored, may_differ=options.replace_all)
    # A repeated request must name the same generated ids.
    prefix = writer.store.first_answer(writer.idempotency).get("note") or new_id()[:16]
    intake = take_in(
        read(choice),
        choice.model_copy(update={"text_fields": all_text}) if all_text else choice,
        id_prefix=prefix,
        is_stored_choice=not options.text_fields,
        known=stored_field_names(collections, writer.name),
    )
    if all_text and choice.text_fields and not options.replace_all:
        intake = _under_stored_fields(intake, choice.text_fields)

    answer = writer.write(for_keeping(intake), choice.id_field, replace_all=options.replace_all, note=prefix)
    if intake.unnamed.any() and "ids" not in answer:
        ids = joined(intake.documents.ids().storage, ",")
        # The prefixes differ only if a twin of this request got there first.
        answer["ids"] = b"[%b]" % ids.replace(prefix.encode(), answer["note"].encode())
    return written(answer)


def written(answer: dict[str, Any]) -> dict[str, Any]:
    """Gives what a user sees of the store's answer. That has `ids`, as JSON text, if it was made for a group."""
    counts = {field: answer[field] for field in ("added", "replaced", "documents")}
    return counts | {"ids": msgspec.Raw(answer["ids"])} if "ids" in answer else counts


def for_keeping(intake: Intake) -> Intake:
    """Takes the rows' categories out of the metadata, where they would outlive a deleted row."""
    documents = intake.documents
    return replace(intake, documents=documents.with_rows(without_categories(documents.table["document"])))


def _under_stored_fields(intake: Intake, stored: list[str]) -> Intake:
    """A later upload with `*` may lack some of the collection's text fields, but may not bring others."""
    if ALL_TEXT in stored or not intake.text_fields:
        return intake
    names = [field.name for field in TextField.parse_all(stored)]
    if new := [field.name for field in TextField.parse_all(intake.text_fields) if not key_for(field.name, names)]:
        detail = f"The collection's is {shown(stored)}, and {shown(ALL_TEXT)} would add {listed(new)}."
        raise Problem(Code.CONFLICT, f"`text_fields`: {detail} Leave it out, or change that with a PUT.")
    return replace(intake, text_fields=stored)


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
    def remove_passing(writer: Writer) -> dict[str, Any]:
        with Collections(writer.store).pinned(writer.name) as state:
            require_named(fields_of(parse_filter(removal.filter)), chunks_of(state.snapshot.pieces))
            ids = [Documents(piece).where(removal.filter or {}).id_keys() for piece in state.snapshot.pieces()]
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
