"""What only all of an upload's documents can tell. Most uploads need none of it, and so are read just once."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from nearkin.documents.fields import Document
from nearkin.documents.sampling import FieldRows, field_rows, merged, sample_rows
from nearkin.documents.table import Documents
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.schema.errors import Problem

Outcome = TypeVar("Outcome")
_PieceFields = tuple[list[str], dict[str, FieldRows]]


class FirstPiece(NamedTuple):
    rows: int
    is_json: bool
    names: list[str]


class Survey:
    """Answers as `Documents` would for all the pieces together."""

    def __init__(self, records: Records | RecordPieces) -> None:
        self.pieces = records if isinstance(records, RecordPieces) else RecordPieces.of(records)
        self._first: FirstPiece | None = None
        self._fields: list[_PieceFields] | None = None
        self._sample: list[Document] | None = None

    def first_piece(self) -> FirstPiece:
        if self._first is None:
            self._first = self.pieces.first(
                lambda records: FirstPiece(len(records), records.columns is None, Documents.numbered(records).names())
            )
        return self._first

    def is_empty(self) -> bool:
        only = self.pieces.only()
        return not (self.first_piece().rows or self.pieces.count()) if only is None else not only

    def names(self) -> list[str]:
        if (only := self.pieces.only()) is not None:
            return Documents.numbered(only).names()
        return list(dict.fromkeys(chain.from_iterable(names for names, _ in self._surveyed())))

    def sample(self) -> list[Document]:
        if self._sample is None:
            only = self.pieces.only()
            self._sample = self._sampled() if only is None else Documents.numbered(only).sample()
        return self._sample

    def some(self, test: Callable[[Documents], bool]) -> bool:
        """Says whether any piece passes. The first is tried by itself, since it most often does."""
        if self.pieces.first(lambda records: bool(records) and test(Documents.numbered(records))):
            return True
        return self.pieces.only() is None and any(self.pieces.map(lambda records, _: test(Documents.numbered(records))))

    def guess(self, decide: Callable[["Survey"], Outcome]) -> Outcome:
        """Decides by the first piece, unless that allows no decision."""

        def attempt(records: Records) -> list[Outcome]:
            with suppress(Problem):
                return [decide(Survey(records))]
            return []

        return (self.pieces.first(attempt) or [decide(self)])[0]

    def surveying(self, work: Callable[[Records, int], Outcome]) -> list[Outcome]:
        """Is `RecordPieces.map`, and notes the fields on its way, which saves reading the pieces for them."""

        def noting(records: Records, start: int) -> tuple[_PieceFields, Outcome]:
            fields = Documents.numbered(records).names(), merged(field_rows(records.chunks, start))
            return fields, work(records, start)

        done = self.pieces.map(noting)
        self._fields = [fields for fields, _ in done]
        return [outcome for _, outcome in done]

    def _surveyed(self) -> list[_PieceFields]:
        if self._fields is None:
            self.surveying(lambda records, start: None)
        return self._fields or []

    def _sampled(self) -> list[Document]:
        fields = [each for _, own in self._surveyed() for each in own.items()]
        rows = sample_rows(self.pieces.count(), fields)

        def sampled_in(records: Records, start: int) -> list[Document]:
            own = rows[slice(*np.searchsorted(rows, [start, start + len(records)]))] - start
            return list(chain.from_iterable(Documents.numbered(records).take(own).decoded())) if len(own) else []

        return list(chain.from_iterable(self.pieces.map(sampled_in)))
