"""Checks each piece of an upload by itself, gives its documents their ids, and takes them out of memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.field_choice import Fields
from nearkin.documents.fingerprints import FINGERPRINT, as_binary, fingerprints_of
from nearkin.documents.ids import Identified, IdPlan, are_strings, identified
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.table import Documents
from nearkin.documents.text_checks import checked_kinds
from nearkin.engine.arrays import Array
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.schema.errors import Problem

Keep = Callable[[Documents], Any]
"""Takes a piece's documents out of memory, on any thread, and gives what stands for them."""


class KeptPiece(NamedTuple):
    outcome: Any
    """What `Keep` gave."""
    ids: slice
    """The place of its ids in their spool."""
    has_new_column: bool
    """It is a table that has had its ids written into it."""
    are_strings: bool


class KeptIds(NamedTuple):
    texts: pa.ChunkedArray
    fingerprints: Array
    unnamed: Array
    is_blank: Array


@dataclass
class CheckedPiece:
    """Its faults wait, since a later piece may have one that is to be named first."""

    named: NamedFields
    has_gaps: bool = False
    text_fault: tuple[int, Problem] | None = None
    """With the place of its field among the text fields."""
    id_fault: Problem | None = None
    held: Identified | None = None
    kept: KeptPiece | None = None


@dataclass
class PieceCheck:
    """Serves one reading of an upload, on several threads."""

    fields: Fields
    id_prefix: str | None
    plan: IdPlan
    keep: Keep | None
    """With none, the documents are held."""
    ids: Spool
    has_failed: bool = False

    def __call__(self, records: Records, start: int) -> CheckedPiece:
        documents, names = Documents.numbered(records, start), self.fields.text_names
        text_field = names[0] if names else "text"
        piece = CheckedPiece(NamedFields(self.fields.choice.named_fields()))
        for place, name in enumerate(names):
            try:
                piece.has_gaps |= not checked_kinds(records, documents, name, is_text=name == text_field).all()
            except Problem as problem:
                piece.text_fault = place, self._noted(problem)
                return piece
        piece.named.look_in(documents, text_field, start)
        try:
            found = identified(records, documents, self.fields.id_field, self.id_prefix, text_field, self.plan)
        except Problem as problem:
            piece.id_fault = self._noted(problem)
            return piece
        if not self.keep:
            piece.held = found
        elif not self.has_failed:
            piece.kept = self._kept(found, self.keep)
        return piece

    def ids_of(self, pieces: list[KeptPiece]) -> KeptIds:
        table = pa.concat_tables(self.ids.tables(piece.ids for piece in pieces))
        prints = [np.frombuffer(some.buffers()[1], FINGERPRINT, len(some)) for some in table["fingerprint"].chunks]
        return KeptIds(table["id"], np.concatenate(prints), table["unnamed"].to_numpy(), table["is_blank"].to_numpy())

    def _noted(self, problem: Problem) -> Problem:
        """Gives a copy, since a traceback would keep its piece in memory."""
        self.has_failed = True
        return Problem(problem.code, problem.detail)

    def _kept(self, found: Identified, keep: Keep) -> KeptPiece:
        documents, ids = found.documents, found.documents.ids().storage
        columns = {
            "id": ids,
            "fingerprint": as_binary(fingerprints_of(documents.id_keys())),
            "unnamed": found.unnamed,
            "is_blank": found.is_blank,
        }
        has_new_column = bool(self.id_prefix and self.fields.id_field and not documents.is_json and found.unnamed.any())
        return KeptPiece(keep(documents), self.ids.put(pa.table(columns)), has_new_column, are_strings(ids))
