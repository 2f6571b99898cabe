"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.documents.fields import MISSING, Document, as_object, decode_document, field_values, key_for
from nearkin.documents.text_column import choose_text_fields, field_names, listed
from nearkin.formats.json_text import TEXT
from nearkin.formats.records import Records
from nearkin.schema.documents import FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.settings import limits

CHUNK_ROWS = 10_000
LONGEST_ID = 4096

Id = str | int


@dataclass(frozen=True)
class Intake:
    ids: list[Id]
    rows: list[bytes]
    text_fields: list[str] | None  # None if there was neither a choice nor a document
    unnamed: set[int]
    """The places of the documents that came without an id."""

    def only(self, places: list[int]) -> "Intake":
        return Intake([self.ids[at] for at in places], [self.rows[at] for at in places], self.text_fields, set())

    def table(self, start: int, stop: int) -> pa.Table:
        ids = pa.array(map(msgspec.json.encode, self.ids[start:stop]), TEXT)
        return pa.table({"id": ids, "document": pa.array(self.rows[start:stop], pa.large_binary())})


def take_in(
    records: Records,
    choice: FieldChoice,
    new_id: Callable[[int], str] | None = None,
    usual_fields: list[str] | None = None,
    usual_id: str | None = None,
    is_stored_choice: bool = False,
) -> Intake:
    """A document with no id is known by its position, or gets `new_id(position)` written into it.

    If `choice` has no text fields, the `usual_fields` are taken where the documents have them. So is `usual_id`.
    A stored choice has been checked for typing errors, so any one of its text fields will do.
    """
    id_field, text_fields, rows = choice.id_field or usual_id or "id", choice.text_fields, records.rows
    unseen, others = set(choice.field_names()), choice.other_fields()
    ids: list[Id] = []
    names: list[str] = []
    unnamed: set[int] = set()
    for start in range(0, len(rows), CHUNK_ROWS):
        documents = _decode(records, start)
        text_fields = text_fields or choose_text_fields(documents, [id_field, *others.values()], usual_fields)
        text_names = [TextField.parse(spelling).name for spelling in text_fields]
        _check_nesting(records, start, documents)
        for name in text_names:
            texts = field_values(documents, name, is_text=name == text_names[0])
            check_texts(records, start, texts, name)
            unseen -= {name} if texts.count(MISSING) < len(texts) else set()

        own_ids = field_values(documents, id_field)
        unseen -= {name for name in unseen if field_values(documents, name).count(MISSING) < len(documents)}
        for place in _places_without_id(records, start, own_ids, id_field):
            own_ids[place] = new_id(start + place) if new_id else start + place
            unnamed.add(start + place)
            if new_id:
                document = as_object(documents[place], text_names[0])
                document[key_for(id_field, document) or id_field] = own_ids[place]
                rows[start + place] = msgspec.json.encode(document)
        ids += own_ids
        names = names or (field_names(documents) if unseen else [])

    wanted_texts = {field.name for field in TextField.parse_all(text_fields)}
    if is_stored_choice and wanted_texts - unseen:
        unseen -= wanted_texts
    if unseen and rows:
        options = {field: option for option, field in (others | {"id_field": id_field}).items()}
        option = options.get(min(unseen), "text_fields")
        detail = f"`{option}`: No document has {listed(sorted(unseen))}. Their fields are {listed(names)}."
        raise Problem(Code.INVALID_PARAMETER, detail)
    _check_distinct(records, ids)
    return Intake(ids, rows, text_fields, unnamed)


def _refusal(records: Records, row: int, reason: str) -> Problem:
    return Problem(Code.INVALID_DOCUMENT, f"{records.place(row)}: {reason}")


def _decode(records: Records, start: int) -> list[Document]:
    rows, longest = records.rows[start : start + CHUNK_ROWS], limits().max_document_bytes
    if max(map(len, rows)) > longest:
        place = records.place(start + next(place for place, row in enumerate(rows) if len(row) > longest))
        raise Problem(Code.TOO_LARGE, f"{place} passes the limit of {longest:,} bytes (NEARKIN_MAX_DOCUMENT_BYTES).")
    documents: list[Document] = []
    try:
        documents.extend(map(decode_document, rows))
    except msgspec.ValidationError as error:
        reason = f"A document should be a string or an object ({error})."
        raise _refusal(records, start + len(documents), reason) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        detail = f"{records.place(start + len(documents))} is not valid JSON ({error})."
        raise Problem(Code.MALFORMED_BODY, detail) from None
    return documents


def _check_nesting(records: Records, start: int, documents: Sequence[Document]) -> None:
    values = [value for document in documents if type(document) is dict for value in document.values()]
    if is_too_deep(values):
        place = next(place for place, document in enumerate(documents) if is_too_deep([document], depth=0))
        raise _refusal(
            records, start + place, f"It is nested more than {limits().max_nesting} levels deep (NEARKIN_MAX_NESTING)."
        )


def is_too_deep(values: list[Any], depth: int = 1) -> bool:
    while not {list, dict}.isdisjoint(map(type, values)):
        depth += 1
        if depth > limits().max_nesting:
            return True
        containers = (
            value.values() if type(value) is dict else value for value in values if type(value) in (list, dict)
        )
        values = [item for container in containers for item in container]
    return False


def check_texts(records: Records, start: int, texts: list[Any], name: str) -> None:
    """A spreadsheet makes a number of a text such as 42, and a chosen field may be a year or a list of tags."""
    lenient = records.columns is not None or name != "text"
    allowed = {str, type(None), type(MISSING), *([int, float, bool, list] if lenient else [])}
    if not allowed.issuperset(map(type, texts)):
        place = next(place for place, text in enumerate(texts) if type(text) not in allowed)
        raise _refusal(records, start + place, f"`{name}` should be a string or null, not {shown(texts[place])}.")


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
            raise _refusal(records, start + place, reason)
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
