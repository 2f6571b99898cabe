"""Checks uploaded documents, and gives each its id. Whatever passes here can be stored and analysed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.documents.field_choice import FieldRequest, Fields
from nearkin.documents.fingerprints import fingerprints_of
from nearkin.documents.ids import IdPlan
from nearkin.documents.piece_check import CheckedPiece, Keep, PieceCheck
from nearkin.documents.repeated_ids import Repeats
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import decoded
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.schema.documents import ALL_TEXT, FieldChoice

_ID_BYTES = 100
"""What it takes, for each document of an upload, to compare its ids and to index them."""
_NO_CHOICE = FieldChoice()


@dataclass(frozen=True)
class Intake:
    documents: Documents
    """Their sequences count from 0."""
    text_fields: list[str] | None  # None if no text is read, or there was neither a choice nor a document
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
    pieces, request, plan = upload.pieces, FieldRequest(choice, usual, is_stored_choice, known), IdPlan()
    is_guess = not request.is_evident(upload)
    fields = upload.guess(request.settled) if is_guess else request.settled(upload)
    while True:
        check = PieceCheck(fields, id_prefix, plan, keep if pieces.only() is None else None, Spool(pieces.workspace))
        checked = (upload.surveying if is_guess else pieces.map)(check)
        if is_guess and (settled := request.settled(upload)) != fields:
            fields, is_guess = settled, False
            continue
        _refuse_faults(checked, upload, request, fields)
        if not isinstance(outcome := _joined(checked, check, pieces), IdPlan):
            return outcome
        plan, is_guess = outcome, False


def _refuse_faults(checked: list[CheckedPiece], upload: Survey, request: FieldRequest, fields: Fields) -> None:
    if faults := [each.text_fault for each in checked if each.text_fault]:
        raise min(faults, key=lambda fault: fault[0])[1]
    named = checked[0].named
    for each in checked[1:]:
        named.add(each.named)
    lacking = [each for each in named.unmet if each.option == "text_fields"]
    if request.is_stored and any(each.has_gaps for each in checked) and len(lacking) < len(fields.text_fields):
        named.unmet = [each for each in named.unmet if each not in lacking]
        request.refuse_look_alike(upload, fields.text_fields)
    named.require_all()
    if id_fault := next((each.id_fault for each in checked if each.id_fault), None):
        raise id_fault


def _joined(checked: list[CheckedPiece], check: PieceCheck, pieces: RecordPieces) -> Intake | KeptIntake | IdPlan:
    """Refuses repeated ids. Gives a plan if the upload must be read again."""
    intake: Intake | KeptIntake
    text_fields, plan = check.fields.text_fields or None, check.plan
    if held := checked[0].held:
        intake = Intake(held.documents, text_fields, held.unnamed)
        ids, is_blank = held.documents.table["id"], held.is_blank
    else:
        kept = [each.kept for each in checked if each.kept]
        columns = {each.are_strings if each.has_new_column else None for each in kept}
        if len(columns) > 1 and plan.are_strings is None:
            return plan._replace(are_strings=all(each.are_strings for each in kept))
        pieces.workspace.hold(_ID_BYTES * pieces.count())
        ids, fingerprints, unnamed, is_blank = check.ids_of(kept)
        intake = KeptIntake([each.outcome for each in kept], ids, fingerprints, text_fields, unnamed)
    if len(intake) == 1 or intake.unnamed.all() or not len((repeats := Repeats.among(intake.fingerprints)).rows):
        return intake
    if not plan.renames_blanks and (is_blank[repeats.rows] | is_blank[repeats.firsts]).any():
        return plan._replace(renames_blanks=True)
    if not check.id_prefix:
        repeats = repeats.without_copies(pieces)
    repeats.refuse_any(ids, intake.unnamed, pieces.place)
    return intake
