"""Reads the compared fields of records, in the form that the engine takes."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa

from nearkin.analyses.base import Context
from nearkin.analyses.match.values.canonical import Notation, canonical
from nearkin.analyses.match.values.texts import joined_texts, plain_texts, with_nulls, without_placeholders
from nearkin.analyses.sides import Loaded
from nearkin.documents.table import Documents
from nearkin.engine.matching.lists import Kind
from nearkin.engine.stages import task
from nearkin.engine.team import Team

BARE_TEXT = "text"
"""The column that a record is if it is a string."""


class ComparedField(NamedTuple):
    """One thing that is compared between two records. In one list, `other` is `own`."""

    name: str
    own: tuple[str, ...]
    other: tuple[str, ...]
    kind: Kind
    own_notation: Notation = Notation()
    other_notation: Notation = Notation()

    def side(self, is_reference: bool) -> tuple[tuple[str, ...], Notation]:
        return (self.other, self.other_notation) if is_reference else (self.own, self.own_notation)


def canonical_columns(documents: Documents, fields: list[ComparedField], is_reference: bool) -> list[pa.Array]:
    """Gives each field's values, with null for a blank. A record's values do not depend on the other records."""
    columns = []
    for field in fields:
        names, notation = field.side(is_reference)
        is_whole_record = len(fields) == len(names) == 1
        parts = [
            without_placeholders(column_texts(documents, name, is_whole_record), notation.real_words) for name in names
        ]
        columns.append(with_nulls(canonical(joined_texts(parts), field.kind, notation)))
    return columns


def read_lists(context: Context, fields: list[ComparedField]) -> list[pa.ChunkedArray]:
    """Gives the `canonical_columns` of all rows, the reference's first."""
    parts = [part for side in context.sides for part in side.map(partial(_read, fields, side is context.reference))]
    return [pa.chunked_array(column) for column in zip(*parts, strict=True)]


def column_texts(documents: Documents, name: str, is_whole_record: bool = False) -> pa.Array:
    return plain_texts(documents.column(name, is_text=is_whole_record or name == BARE_TEXT))


@task
def _read(fields: list[ComparedField], is_reference: bool, loaded: Loaded, team: Team) -> list[pa.Array]:
    return canonical_columns(loaded.documents, fields, is_reference)
