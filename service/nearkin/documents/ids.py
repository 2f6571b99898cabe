"""Gives each uploaded document its id."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for
from nearkin.documents.objects import as_objects, with_member
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.json.members import NULL
from nearkin.engine.json.quoting import BACKSLASH, QUOTE, quoted, unquoted
from nearkin.engine.text.strings import Strings
from nearkin.formats.columns import ERROR_FORMAT, is_cells
from nearkin.formats.json_text import (
    TEXT,
    as_json_column,
    concatenate,
    decoded,
    encoded,
    first_bytes,
    joined,
    json_texts,
    whole,
)
from nearkin.formats.records import RAW_JSON, Records
from nearkin.schema.errors import shown

LONGEST_ID = 4096
_NO_ID = pa.scalar("null", TEXT)


class IdPlan(NamedTuple):
    """What the ids of one piece can force on those of all."""

    renames_blanks: bool = False
    """If the position of a row whose id was left blank is another row's id, such rows get ids like "#2"."""
    are_strings: bool | None = None
    """Unless it is None, a table's column of ids is written anew: as text, or else as JSON."""


class Identified(NamedTuple):
    documents: Documents
    unnamed: Array
    """For each document, whether it came without an id."""
    is_blank: Array
    """For each document, whether it has the field of its id, but is known by its position."""


def identified(
    records: Records, documents: Documents, id_field: str, prefix: str | None, text_field: str, plan: IdPlan
) -> Identified:
    """Gives numbered documents their ids.

    Those that have none are known by their positions. With a `prefix` they are to be stored, and get a new id written
    into them. An `id_field` of "" takes no id from any field.
    """
    given, unnamed = _checked(records, _given(records, documents, id_field), id_field)
    is_blank, has_unnamed = np.zeros(len(unnamed), np.bool_), unnamed.any()
    if has_unnamed:
        positions = whole(documents.table["sequence"]).cast(TEXT)
        given = pc.if_else(unnamed, concatenate(f'"{prefix}-', positions, '"') if prefix else positions, given)
        if id_field and not prefix:
            is_blank = unnamed & (documents.kinds(id_field) != ABSENT)
        if plan.renames_blanks:
            given = pc.if_else(is_blank, concatenate('"#', given, '"'), given)
    documents = documents.with_ids(given)
    if prefix and id_field and (has_unnamed or plan.are_strings is not None):
        documents = documents.with_rows(_with_ids_inside(documents, unnamed, id_field, text_field, plan.are_strings))
    return Identified(documents, unnamed, is_blank)


def are_strings(ids: pa.Array) -> bool:
    return bool((first_bytes(ids) == QUOTE).all())


def _given(records: Records, documents: Documents, id_field: str) -> pa.Array:
    """Gives the id field as JSON. A workbook's error cell, such as #N/A, is no id."""
    if not id_field:
        return pa.repeat(_NO_ID, len(records))
    given, key = json_texts(documents.column(id_field)), key_for(id_field, records.columns or [])
    if key is None or not is_cells(records.rows.type[key].type):
        return given
    formats = pc.struct_field(records.rows, [key, "cell", "format"])
    return pc.if_else(whole(pc.equal(formats, ERROR_FORMAT).fill_null(False)), _NO_ID, given)


def _checked(records: Records, ids: pa.Array, id_field: str) -> tuple[pa.Array, Array]:
    """Gives each id in its one spelling as JSON, and which are blank."""
    kinds, lengths = first_bytes(ids), np.diff(Strings.of(ids).offsets)
    is_string = kinds == QUOTE
    is_blank = (kinds == NULL) | (is_string & (lengths == 2) & (records.columns is not None))
    if BACKSLASH in joined(ids, ""):
        ids = pc.if_else(is_string, quoted(unquoted(ids)), ids)
    is_usual = is_blank | (is_string & (lengths > 2) & (lengths <= LONGEST_ID))
    if is_usual.all():
        return ids, is_blank
    is_usual |= np.asarray(pc.ascii_is_decimal(ids))
    if len(rows := np.flatnonzero(~is_usual)):
        others = [
            _as_id(value, records, row, id_field)
            for row, value in zip(rows.tolist(), decoded(ids.take(rows)), strict=True)
        ]
        ids = pc.replace_with_mask(ids, pa.array(~is_usual), encoded(others))
    return ids, is_blank


def _as_id(value: Any, records: Records, row: int, id_field: str) -> str | int:
    if type(value) is int or (type(value) is str and 0 < len(value) <= LONGEST_ID):
        return value
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a data frame stores whole numbers so once one is missing
    reason = f"`{id_field}` should be an integer or 1 to {LONGEST_ID} characters, not {shown(value)}."
    raise records.refusal(row, reason)


def _with_ids_inside(
    documents: Documents, unnamed: Array, id_field: str, text_field: str, as_text: bool | None
) -> pa.ChunkedArray:
    ids = documents.ids().storage
    if documents.is_json:
        objects = as_objects(documents.take(np.flatnonzero(unnamed)).json(), text_field)
        written = with_member(objects, id_field, ids.filter(unnamed))
        rows = written if unnamed.all() else pc.replace_with_mask(documents.json(), pa.array(unnamed), written)
        return pa.chunked_array([rows.view(RAW_JSON)])

    kind = documents.table["document"].type
    key = key_for(id_field, kind.names)
    column = unquoted(ids) if (are_strings(ids) if as_text is None else as_text) else as_json_column(ids)
    place = len(kind) if key is None else kind.get_field_index(key)
    fields = [*list(kind)[:place], pa.field(key or id_field, column.type), *list(kind)[place + 1 :]]
    chunks, start = [], 0
    for chunk in documents.table["document"].chunks:
        columns = chunk.flatten()
        columns[place : place + 1] = [column[start : start + len(chunk)]]
        chunks.append(pa.StructArray.from_arrays(columns, fields=fields))
        start += len(chunk)
    return pa.chunked_array(chunks)
