"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.documents.fields import MISSING, Document, as_object, decode_verbatim, field_values, key_for
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.parsing import later_sample, parsed_chunks, refusal
from nearkin.documents.text_column import choose_text_fields, with_all_text
from nearkin.documents.usual_fields import UsualFields
from nearkin.formats.json_text import encoded
from nearkin.formats.records import Records, packed
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown

LONGEST_ID = 4096
_NO_CHOICE = FieldChoice()

Id = str | int


@dataclass(frozen=True)
class Intake:
    ids: list[Id]
    rows: pa.ChunkedArray
    text_fields: list[str] | None  # None if there was neither a choice nor a document
    unnamed: set[int]
    """The places of the documents that came without an id."""

    def only(self, places: list[int]) -> "Intake":
        rows = self.rows.take(pa.array(places, pa.int64()))
        return Intake([self.ids[at] for at in places], rows, self.text_fields, set())

    def table(self, start: int, stop: int) -> pa.Table:
        return pa.table({"id": encoded(self.ids[start:stop]), "document": self.rows[start:stop]})


def take_in(
    records: Records,
    choice: FieldChoice,
    usual: FieldChoice = _NO_CHOICE,
    new_id: Callable[[int], str] | None = None,
    is_stored_choice: bool = False,
    known: Callable[[], list[str]] = list,
) -> Intake:
    """A document with no id is known by its position, or gets `new_id(position)` written into it.

    Where `choice` names no fields, the `usual` id field is taken, and the usual text fields if the documents have them.
    A stored choice has been checked for typing errors, so any one of its text fields will do.
    `known` gives the names of the fields in the collection that either comes from.
    """
    id_field, named = choice.id_field or usual.id_field or "id", NamedFields(choice.named_fields())
    not_text = [id_field, *choice.other_fields().values()]
    text_fields = None if ALL_TEXT in (choice.text_fields or []) and not records else choice.text_fields
    chunks, ids, unnamed = records.rows.chunks, list[Id](), set[int]()
    for chunk, (start, documents) in enumerate(parsed_chunks(records)):
        if not chunk:
            sample = documents + later_sample(records)
            text_fields = text_fields or _unnamed_text_fields(sample, not_text, usual.text_fields, known)
            text_fields = with_all_text(text_fields, (each for _, each in parsed_chunks(records)), not_text)
            text_names = [field.name for field in TextField.parse_all(text_fields)]
        named.look_in(documents, text_names[0])
        for name in text_names:
            check_texts(records, start, field_values(documents, name, is_text=name == text_names[0]), name)

        own_ids = field_values(documents, id_field)
        places = _places_without_id(records, start, own_ids, id_field)
        for place in places:
            own_ids[place] = new_id(start + place) if new_id else start + place
        if new_id and places:
            rows = chunks[chunk].to_pylist()
            for place in places:
                rows[place] = _with_id(rows[place], documents[place], id_field, own_ids[place], text_names[0])
            chunks[chunk] = packed(rows)
        ids += own_ids
        unnamed.update(map(start.__add__, places))

    if ids:
        lacking = [each for each in named.unmet if each.option == "text_fields"]
        if is_stored_choice and text_fields and len(lacking) < len(text_names):
            named.unmet = [each for each in named.unmet if each not in lacking]
            _refuse_look_alike(records, sample, UsualFields(text_fields, known), not_text)
        named.require_all()
    _check_distinct(records, ids)
    return Intake(ids, pa.chunked_array(chunks, records.rows.type), text_fields, unnamed)


def _with_id(row: bytes, document: Document, id_field: str, id: Id, text_field: str) -> bytes:
    """The other values keep every byte. Most often the id can go before the closing brace, with no parsing."""
    members = as_object(document, text_field)
    key = key_for(id_field, members)
    if members is document and members and key is None:
        return b"%b,%b" % (row.rstrip()[:-1], msgspec.json.encode({id_field: id})[1:])
    return msgspec.json.encode(as_object(decode_verbatim(row), text_field) | {key or id_field: id})


def _unnamed_text_fields(
    sample: list[Document], not_text: list[str], usual: list[str] | None, known: Callable[[], list[str]]
) -> list[str]:
    if usual and (ALL_TEXT in usual or UsualFields(usual, known).fit(sample, not_text)):
        return usual
    return choose_text_fields(sample, not_text)


def _refuse_look_alike(records: Records, sample: list[Document], stored: UsualFields, not_text: list[str]) -> None:
    """Unlike a table's rows, objects often differ in their fields. There, only a name is a sign."""
    if found := stored.look_alike(sample, not_text, by_name_only=records.columns is None):
        advice = f"Rename it. If it is another field, send {shown(found[0])} too, as null or an empty column."
        raise Problem(Code.AMBIGUOUS_FIELDS, f"{stored.describe(*found)} {advice}")


def check_texts(records: Records, start: int, texts: list[Any], name: str) -> None:
    """A spreadsheet makes a number of a text such as 42, and a chosen field may be a year or a list of tags."""
    lenient = records.columns is not None or name != "text"
    allowed = {str, type(None), type(MISSING), *([int, float, bool, list] if lenient else [])}
    if not allowed.issuperset(map(type, texts)):
        place = next(place for place, text in enumerate(texts) if type(text) not in allowed)
        raise refusal(records, start + place, f"`{name}` should be a string or null, not {shown(texts[place])}.")


def _places_without_id(records: Records, start: int, ids: list[Any], id_field: str) -> list[int]:
    places = []
    for place, value in enumerate(ids):
        if type(value) is int or (type(value) is str and 0 < len(value) <= LONGEST_ID):
            continue
        if value is MISSING or value is None or (value == "" and records.columns is not None):
            places.append(place)
        elif type(value) is float and value.is_integer() and abs(value) < 2**53 and records.columns is not None:
            ids[place] = int(value)  # a data frame stores whole numbers so once one is missing
        else:
            reason = f"`{id_field}` should be an integer or 1 to {LONGEST_ID} characters, not {shown(value)}."
            raise refusal(records, start + place, reason)
    return places


def _check_distinct(records: Records, ids: list[Id]) -> None:
    if len(set(map(str, ids))) == len(ids):
        return
    first_rows: dict[str, int] = {}
    for row, value in enumerate(ids):
        first = first_rows.setdefault(str(value), row)
        if first != row:
            hint = " A document with no id is known by its position." if value == row or ids[first] == first else ""
            detail = f"{records.place(first)} and {records.place(row)} both have the id {shown(value)}.{hint}"
            raise Problem(Code.DUPLICATE_ID, f"{detail} Give each its own, or choose another `id_field`.")
