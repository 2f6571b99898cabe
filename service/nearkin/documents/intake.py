"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for
from nearkin.documents.fingerprints import FINGERPRINT, fingerprints_of
from nearkin.documents.ids import Identified, IdPlan, are_strings, identified
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.repeated_ids import Repeats
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_column import choose_text_fields, with_all_text
from nearkin.documents.usual_fields import UsualFields
from nearkin.engine.arrays import Array
from nearkin.engine.json.members import NULL, OBJECT
from nearkin.engine.json.quoting import QUOTE
from nearkin.formats.binary_values import first_undecodable
from nearkin.formats.json_text import decoded, json_texts
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown

Keep = Callable[[Documents], Any]
"""Takes a piece's documents out of memory, on any thread, and gives what stands for them."""

_ID_BYTES = 100
"""What it takes, for each document of an upload, to compare its ids and to index them."""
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

    @property
    def fingerprints(self) -> Array:
        return fingerprints_of(self.documents.id_keys())

    def ids(self) -> list[str | int]:
        return decoded(self.documents.ids().storage)

    def only(self, places: list[int]) -> "Intake":
        table = self.documents.take(np.array(places, np.int64)).table
        documents = Documents(table.set_column(2, "sequence", [np.arange(len(places))]))
        return Intake(documents, self.text_fields, self.unnamed[places])


@dataclass(frozen=True)
class KeptIntake:
    """Stands for the `Intake` of an upload of several pieces, whose documents are no longer in memory."""

    kept: list[Any]
    """What `Keep` gave for each piece."""
    ids: pa.ChunkedArray
    """As JSON text."""
    fingerprints: Array
    text_fields: list[str] | None
    unnamed: Array

    def __len__(self) -> int:
        return len(self.unnamed)


def take_in(
    records: Records,
    choice: FieldChoice,
    usual: FieldChoice = _NO_CHOICE,
    id_prefix: str | None = None,
    is_stored_choice: bool = False,
    known: Callable[[], list[str]] = list,
) -> Intake:
    """Is `take_in_pieces` for records that are in memory."""
    intake = take_in_pieces(Survey(records), None, choice, usual, id_prefix, is_stored_choice, known)
    assert isinstance(intake, Intake)
    return intake


def take_in_pieces(
    upload: Survey,
    keep: Keep | None,
    choice: FieldChoice,
    usual: FieldChoice = _NO_CHOICE,
    id_prefix: str | None = None,
    is_stored_choice: bool = False,
    known: Callable[[], list[str]] = list,
) -> Intake | KeptIntake:
    """A document with no id is known by its position or, with an `id_prefix`, gets a new id written into it.

    Where `choice` names no fields, the `usual` id field is taken, and the usual text fields if the documents have them.
    A stored choice has been checked for typing errors, so any one of its text fields will do.
    `known` gives the names of the fields in the collection that either comes from.

    An upload of one piece stays in memory. Of any other, each piece goes to `keep` once it has passed by itself.
    """
    pieces = upload.pieces
    if upload.is_empty():
        text_fields = None if ALL_TEXT in (choice.text_fields or []) else choice.text_fields
        return Intake(pieces.first(Documents.numbered), text_fields, np.zeros(0, bool))
    if choice.has_weights() and not is_stored_choice:
        choice = choice.among(upload.names())
    id_field = usual.id_name if choice.id_field is None else choice.id_name
    not_text = [id_field or "id", *choice.other_fields().values()]
    text_fields = choice.text_fields or _unnamed_text_fields(upload, not_text, usual.text_fields, known)
    text_fields = with_all_text(text_fields, map(Survey.sample, [upload]), not_text)
    text_names = [field.name for field in TextField.parse_all(text_fields)]

    plan = IdPlan()
    while True:  # twice only where the ids of one piece change those of another
        reader = _Reader(pieces, keep, choice, text_names, id_field, id_prefix, plan)
        taken = pieces.map(reader.take)
        if faults := [each.text_fault for each in taken if each.text_fault]:
            raise min(faults, key=lambda fault: fault[0])[1]
        named = taken[0].named
        for each in taken[1:]:
            named.add(each.named)
        lacking = [each for each in named.unmet if each.option == "text_fields"]
        if is_stored_choice and any(each.has_gaps for each in taken) and len(lacking) < len(text_names):
            named.unmet = [each for each in named.unmet if each not in lacking]
            _refuse_look_alike(upload, UsualFields(text_fields, known), not_text)
        named.require_all()
        if id_fault := next((each.id_fault for each in taken if each.id_fault), None):
            raise id_fault
        outcome = reader.joined(taken, text_fields)
        if not isinstance(outcome, IdPlan):
            return outcome
        plan = outcome


@dataclass
class _Taken:
    """What one piece showed. Its faults wait, since a later piece may have one that is to be named first."""

    named: NamedFields
    has_gaps: bool = False
    text_fault: tuple[int, Problem] | None = None
    """With the place of its field among the text fields."""
    id_fault: Problem | None = None
    held: Identified | None = None
    kept: "_Kept | None" = None


class _Kept(NamedTuple):
    outcome: Any
    ids: slice
    """The place of its ids in their spool."""
    has_new_column: bool
    """It is a table that has had its ids written into it."""
    are_strings: bool


class _Reader:
    """Goes through an upload once."""

    def __init__(
        self,
        pieces: RecordPieces,
        keep: Keep | None,
        choice: FieldChoice,
        text_names: list[str],
        id_field: str,
        prefix: str | None,
        plan: IdPlan,
    ) -> None:
        self._pieces, self._named, self._text_names = pieces, choice.named_fields(), text_names
        self._id_field, self._prefix, self._plan = id_field, prefix, plan
        self._keep, self._ids, self._has_failed = keep, Spool(pieces.workspace), False
        self._is_held = pieces.only() is not None

    def take(self, records: Records, start: int) -> _Taken:
        documents, names, taken = Documents.numbered(records, start), self._text_names, _Taken(NamedFields(self._named))
        for place, name in enumerate(names):
            try:
                taken.has_gaps |= not checked_kinds(records, documents, name, is_text=name == names[0]).all()
            except Problem as problem:
                self._has_failed, taken.text_fault = True, (place, _without_frames(problem))
                return taken
        taken.named.look_in(documents, names[0], start)
        try:
            found = identified(records, documents, self._id_field, self._prefix, names[0], self._plan)
        except Problem as problem:
            self._has_failed, taken.id_fault = True, _without_frames(problem)
            return taken
        if self._is_held:
            taken.held = found
        elif not self._has_failed:
            taken.kept = self._set_aside(found)
        return taken

    def joined(self, taken: list[_Taken], text_fields: list[str]) -> Intake | KeptIntake | IdPlan:
        """Refuses repeated ids. Gives a plan if the upload must be taken in again."""
        intake: Intake | KeptIntake
        if held := taken[0].held:
            intake, ids, is_blank = Intake(held[0], text_fields, held.unnamed), held[0].table["id"], held.is_blank
        else:
            kept = [each.kept for each in taken if each.kept]
            columns = {each.are_strings if each.has_new_column else None for each in kept}
            if len(columns) > 1 and self._plan.are_strings is None:
                return self._plan._replace(are_strings=all(each.are_strings for each in kept))
            self._pieces.workspace.hold(_ID_BYTES * self._pieces.count())
            table = pa.concat_tables(self._ids.tables(each.ids for each in kept))
            prints = np.concatenate([np.frombuffer(c.buffers()[1], FINGERPRINT, len(c)) for c in table["print"].chunks])
            ids, is_blank, unnamed = table["id"], table["is_blank"].to_numpy(), table["unnamed"].to_numpy()
            intake = KeptIntake([each.outcome for each in kept], ids, prints, text_fields, unnamed)
        if len(intake) == 1 or intake.unnamed.all() or not len((repeats := Repeats.among(intake.fingerprints)).rows):
            return intake
        if not self._plan.renames_blanks and (is_blank[repeats.rows] | is_blank[repeats.firsts]).any():
            return self._plan._replace(renames_blanks=True)
        (repeats if self._prefix else repeats.without_copies(self._pieces)).refuse_any(
            ids, intake.unnamed, self._pieces.place
        )
        return intake

    def _set_aside(self, found: Identified) -> _Kept:
        assert self._keep
        documents, ids = found.documents, found.documents.ids().storage
        prints = [None, pa.py_buffer(fingerprints_of(documents.id_keys()).view(np.uint8))]
        columns = {
            "id": ids,
            "print": pa.Array.from_buffers(pa.binary(FINGERPRINT.itemsize), len(ids), prints),
            "unnamed": found.unnamed,
            "is_blank": found.is_blank,
        }
        has_new_column = bool(self._prefix and self._id_field and not documents.is_json and found.unnamed.any())
        return _Kept(self._keep(documents), self._ids.put(pa.table(columns)), has_new_column, are_strings(ids))


def _without_frames(problem: Problem) -> Problem:
    """A traceback would keep its piece in memory."""
    return Problem(problem.code, problem.detail)


def _unnamed_text_fields(
    upload: Survey, not_text: list[str], usual: list[str] | None, known: Callable[[], list[str]]
) -> list[str]:
    if not usual and "text" in upload.first_piece().names:
        return ["text"]
    if not usual and (named := key_for("text", upload.names())):
        return [named]
    if usual and not upload.some(partial(_has_gaps, [field.name for field in TextField.parse_all(usual)])):
        return usual
    if usual and (ALL_TEXT in usual or UsualFields(usual, known).fit(upload.sample(), not_text)):
        return usual
    return choose_text_fields(upload.sample(), not_text)


def _has_gaps(names: list[str], documents: Documents) -> bool:
    return not all(documents.kinds(name, is_text=name == "text").all() for name in names)


def _refuse_look_alike(upload: Survey, stored: UsualFields, not_text: list[str]) -> None:
    """Unlike a table's rows, objects often differ in their fields. There, only a name is a sign."""
    if found := stored.look_alike(upload.sample(), not_text, by_name_only=upload.first_piece().is_json):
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
