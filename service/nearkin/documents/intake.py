"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.documents.fields import MISSING, as_object, field_values, key_for
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.parsing import parsed_chunks, refusal
from nearkin.documents.text_column import choose_text_fields
from nearkin.formats.json_text import encoded
from nearkin.formats.records import Records, packed
from nearkin.schema.documents import FieldChoice, TextField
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
) -> Intake:
    """A document with no id is known by its position, or gets `new_id(position)` written into it.

    Where `choice` names no fields, the `usual` id field is taken, and the usual text fields if the documents have them.
    A stored choice has been checked for typing errors, so any one of its text fields will do.
    """
    id_field, text_fields, named = choice.id_field or usual.id_field or "id", choice.text_fields, NamedFields(choice)
    chunks, ids, unnamed = records.rows.chunks, list[Id](), set[int]()
    for chunk, (start, documents) in enumerate(parsed_chunks(records)):
        not_text = [id_field, *choice.other_fields().values()]
        text_fields = text_fields or choose_text_fields(documents, not_text, usual.text_fields)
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
                document = as_object(documents[place], text_names[0])
                rows[place] = msgspec.json.encode(document | {key_for(id_field, document) or id_field: own_ids[place]})
            chunks[chunk] = packed(rows)
        ids += own_ids
        unnamed.update(map(start.__add__, places))

    if ids:
        if is_stored_choice and not named.unseen.issuperset(text_names):
            named.unseen.difference_update(text_names)
        named.require_all()
    _check_distinct(records, ids)
    return Intake(ids, pa.chunked_array(chunks, records.rows.type), text_fields, unnamed)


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
