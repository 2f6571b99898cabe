"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.field_choice import FieldRequest, Fields
from nearkin.documents.fingerprints import FINGERPRINT, fingerprints_of
from nearkin.documents.ids import Identified, IdPlan, are_strings, identified
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.repeated_ids import Repeats
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_checks import checked_kinds
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import decoded
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.schema.documents import ALL_TEXT, FieldChoice
from nearkin.schema.errors import Problem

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

    An upload of one piece stays in memory. Of any other, each piece goes to `keep` once it has passed by itself. It is
    read again if its first piece misled about its fields, or if the ids of one piece change those of another.
    `FieldRequest` explains the other arguments.
    """
    if upload.is_empty():
        text_fields = None if ALL_TEXT in (choice.text_fields or []) else choice.text_fields
        return Intake(upload.pieces.first(Documents.numbered), text_fields, np.zeros(0, bool))
    request, plan = FieldRequest(choice, usual, is_stored_choice, known), IdPlan()
    is_guess = not request.is_evident(upload)
    fields = upload.guess(request.settled) if is_guess else request.settled(upload)
    while True:
        reader = _Reader(upload.pieces, keep, fields, id_prefix, plan)
        taken = (upload.surveying if is_guess else upload.pieces.map)(reader.take)
        if is_guess and (settled := request.settled(upload)) != fields:
            fields, is_guess = settled, False
            continue
        _refuse_faults(taken, upload, request, fields)
        if not isinstance(outcome := reader.joined(taken), IdPlan):
            return outcome
        plan, is_guess = outcome, False


def _refuse_faults(taken: list["_Taken"], upload: Survey, request: FieldRequest, fields: Fields) -> None:
    if faults := [each.text_fault for each in taken if each.text_fault]:
        raise min(faults, key=lambda fault: fault[0])[1]
    named = taken[0].named
    for each in taken[1:]:
        named.add(each.named)
    lacking = [each for each in named.unmet if each.option == "text_fields"]
    if request.is_stored and any(each.has_gaps for each in taken) and len(lacking) < len(fields.text_fields):
        named.unmet = [each for each in named.unmet if each not in lacking]
        request.refuse_look_alike(upload, fields.text_fields)
    named.require_all()
    if id_fault := next((each.id_fault for each in taken if each.id_fault), None):
        raise id_fault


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
        self, pieces: RecordPieces, keep: Keep | None, fields: Fields, prefix: str | None, plan: IdPlan
    ) -> None:
        self._pieces, self._fields, self._prefix, self._plan = pieces, fields, prefix, plan
        self._keep, self._ids, self._has_failed = keep, Spool(pieces.workspace), False
        self._is_held = pieces.only() is not None

    def take(self, records: Records, start: int) -> _Taken:
        documents, names = Documents.numbered(records, start), self._fields.text_names
        taken = _Taken(NamedFields(self._fields.choice.named_fields()))
        for place, name in enumerate(names):
            try:
                taken.has_gaps |= not checked_kinds(records, documents, name, is_text=name == names[0]).all()
            except Problem as problem:
                self._has_failed, taken.text_fault = True, (place, _without_frames(problem))
                return taken
        taken.named.look_in(documents, names[0], start)
        try:
            found = identified(records, documents, self._fields.id_field, self._prefix, names[0], self._plan)
        except Problem as problem:
            self._has_failed, taken.id_fault = True, _without_frames(problem)
            return taken
        if self._is_held:
            taken.held = found
        elif not self._has_failed:
            taken.kept = self._set_aside(found)
        return taken

    def joined(self, taken: list[_Taken]) -> Intake | KeptIntake | IdPlan:
        """Refuses repeated ids. Gives a plan if the upload must be taken in again."""
        intake: Intake | KeptIntake
        text_fields = self._fields.text_fields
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
        has_new_column = bool(self._prefix and self._fields.id_field and not documents.is_json and found.unnamed.any())
        return _Kept(self._keep(documents), self._ids.put(pa.table(columns)), has_new_column, are_strings(ids))


def _without_frames(problem: Problem) -> Problem:
    """A traceback would keep its piece in memory."""
    return Problem(problem.code, problem.detail)
