"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for
from nearkin.documents.ids import identified
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.table import Documents
from nearkin.documents.text_column import choose_text_fields, with_all_text
from nearkin.documents.usual_fields import UsualFields
from nearkin.engine.arrays import Array
from nearkin.engine.json.members import NULL, OBJECT
from nearkin.engine.json.quoting import QUOTE
from nearkin.formats.binary_values import first_undecodable
from nearkin.formats.json_text import decoded, json_texts
from nearkin.formats.records import Records
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown

_NO_CHOICE = FieldChoice()


@dataclass(frozen=True)
class Intake:
    documents: Documents
    """Their sequences count from 0."""
    text_fields: list[str] | None  # None if there was neither a choice nor a document
    unnamed: Array
    """For each document, whether it came without an id."""

    def __len__(self) -> int:
        return len(self.documents)

    def ids(self) -> list[str | int]:
        return decoded(self.documents.ids().storage)

    def only(self, places: list[int]) -> "Intake":
        table = self.documents.take(np.array(places, np.int64)).table
        documents = Documents(table.set_column(2, "sequence", [np.arange(len(places))]))
        return Intake(documents, self.text_fields, self.unnamed[places])


def take_in(
    records: Records,
    choice: FieldChoice,
    usual: FieldChoice = _NO_CHOICE,
    id_prefix: str | None = None,
    is_stored_choice: bool = False,
    known: Callable[[], list[str]] = list,
) -> Intake:
    """A document with no id is known by its position or, with an `id_prefix`, gets a new id written into it.

    Where `choice` names no fields, the `usual` id field is taken, and the usual text fields if the documents have them.
    A stored choice has been checked for typing errors, so any one of its text fields will do.
    `known` gives the names of the fields in the collection that either comes from.
    """
    documents = Documents.numbered(records)
    if not records:
        return Intake(
            documents, None if ALL_TEXT in (choice.text_fields or []) else choice.text_fields, np.zeros(0, bool)
        )
    if choice.has_weights() and not is_stored_choice:
        choice = choice.among(documents.names())
    id_field = usual.id_name if choice.id_field is None else choice.id_name
    not_text = [id_field or "id", *choice.other_fields().values()]
    text_fields = choice.text_fields or _unnamed_text_fields(documents, not_text, usual.text_fields, known)
    text_fields = with_all_text(text_fields, map(Documents.sample, [documents]), not_text)
    text_names = [field.name for field in TextField.parse_all(text_fields)]
    has_gaps = False
    for name in text_names:
        has_gaps |= not checked_kinds(records, documents, name, is_text=name == text_names[0]).all()

    named = NamedFields(choice.named_fields())
    named.look_in(documents, text_names[0])
    lacking = [each for each in named.unmet if each.option == "text_fields"]
    if is_stored_choice and has_gaps and len(lacking) < len(text_names):
        named.unmet = [each for each in named.unmet if each not in lacking]
        _refuse_look_alike(records, documents, UsualFields(text_fields, known), not_text)
    named.require_all()
    documents, unnamed = identified(records, documents, id_field, id_prefix, text_names[0])
    return Intake(documents, text_fields, unnamed)


def _unnamed_text_fields(
    documents: Documents, not_text: list[str], usual: list[str] | None, known: Callable[[], list[str]]
) -> list[str]:
    if not usual and (named := key_for("text", documents.names())):
        return [named]
    if usual and all(documents.kinds(name, is_text=name == "text").all() for name, _ in TextField.parse_all(usual)):
        return usual
    sample = documents.sample()
    if usual and (ALL_TEXT in usual or UsualFields(usual, known).fit(sample, not_text)):
        return usual
    return choose_text_fields(sample, not_text)


def _refuse_look_alike(records: Records, documents: Documents, stored: UsualFields, not_text: list[str]) -> None:
    """Unlike a table's rows, objects often differ in their fields. There, only a name is a sign."""
    if found := stored.look_alike(documents.sample(), not_text, by_name_only=records.columns is None):
        advice = f"Rename it. If it is another field, send {shown(found[0])} too, as null or an empty column."
        raise Problem(Code.AMBIGUOUS_FIELDS, f"{stored.describe(*found)} {advice}")


def checked_kinds(records: Records, documents: Documents, name: str, is_text: bool = False) -> Array:
    """Gives the kinds of a text field's values, and refuses one that is no text.

    A spreadsheet makes a number of a text such as 42, and a chosen field may be a year or a list of tags.
    """
    kinds, is_lenient = documents.kinds(name, is_text), records.columns is not None or name != "text"
    misfits = np.flatnonzero(kinds == OBJECT if is_lenient else (kinds != QUOTE) & (kinds != NULL) & (kinds != ABSENT))
    if len(misfits):
        (value,) = decoded(json_texts(documents.take(misfits[:1]).column(name)))
        raise records.refusal(int(misfits[0]), f"`{name}` should be a string or null, not {shown(value)}.")
    path = _path_to(name, records.rows.type)
    if path and (row := first_undecodable(pc.struct_field(records.rows, path))) is not None:
        raise records.refusal(row, f"`{name}` has bytes that are not UTF-8. Decode the column before you write it.")
    return kinds


def _path_to(name: str, kind: pa.DataType) -> list[str]:
    """Finds a column, or a member of one, as `field_column` does. The path is empty if there is none."""
    names = kind.names if pa.types.is_struct(kind) else []
    if (key := key_for(name, names)) is not None:
        return [key]
    outer, _, inner = name.partition(".")
    if (key := key_for(outer, names)) is None or not (path := _path_to(inner, kind[key].type)):
        return []
    return [key, *path]
