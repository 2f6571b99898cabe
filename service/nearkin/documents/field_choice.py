"""Settles an upload's id and text fields, from what was asked for, what is usual, and what its documents have."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from nearkin.documents.fields import key_for
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_column import choose_text_fields, with_all_text
from nearkin.documents.usual_fields import UsualFields
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem, shown


class Fields(NamedTuple):
    choice: FieldChoice
    id_field: str
    text_fields: list[str]

    @property
    def text_names(self) -> list[str]:
        return [TextField.parse(spelling).name for spelling in self.text_fields]


@dataclass(frozen=True)
class FieldRequest:
    choice: FieldChoice
    usual: FieldChoice
    """Where `choice` names no fields, its id field is taken, and its text fields if the documents have them."""
    is_stored: bool
    """A stored choice has been checked for typing errors, so any one of its text fields will do."""
    known: Callable[[], list[str]]
    """Gives the names of the fields in the collection that either choice comes from."""

    def is_evident(self, upload: Survey) -> bool:
        """Says whether `settled` needs no more than the upload's first piece."""
        if upload.pieces.only() is not None or not self.choice.reads_text:
            return True
        if self.choice.text_fields:
            return ALL_TEXT not in self.choice.text_fields and (self.is_stored or not self.choice.has_weights())
        return not self.usual.text_fields and "text" in upload.first_piece().names

    def settled(self, upload: Survey) -> Fields:
        choice = self.choice
        if not choice.reads_text:
            return Fields(choice, self._id_field, [])
        if choice.has_weights() and not self.is_stored:
            choice = choice.among(upload.names())
        text_fields = choice.text_fields or self._unnamed_text_fields(upload)
        return Fields(choice, self._id_field, with_all_text(text_fields, map(Survey.sample, [upload]), self._not_text))

    def refuse_look_alike(self, upload: Survey, text_fields: list[str]) -> None:
        """Unlike a table's rows, objects often differ in their fields. There, only a name is a sign."""
        stored = UsualFields(text_fields, self.known)
        if found := stored.look_alike(upload.sample(), self._not_text, by_name_only=upload.first_piece().is_json):
            advice = f"Rename it. If it is another field, send {shown(found[0])} too, as null or an empty column."
            raise Problem(Code.AMBIGUOUS_FIELDS, f"{stored.describe(*found)} {advice}")

    @property
    def _id_field(self) -> str:
        return self.usual.id_name if self.choice.id_field is None else self.choice.id_name

    @property
    def _not_text(self) -> list[str]:
        return [self._id_field or "id", *self.choice.other_fields().values()]

    def _unnamed_text_fields(self, upload: Survey) -> list[str]:
        if not (usual := self.usual.text_fields):
            if named := "text" if "text" in upload.first_piece().names else key_for("text", upload.names()):
                return [named]
        elif (
            not upload.some(partial(_has_gaps, TextField.parse_all(usual)))
            or ALL_TEXT in usual
            or UsualFields(usual, self.known).fit(upload.sample(), self._not_text)
        ):
            return usual
        return choose_text_fields(upload.sample(), self._not_text)


def _has_gaps(fields: list[TextField], documents: Documents) -> bool:
    return not all(documents.kinds(name, is_text=name == "text").all() for name, _ in fields)
