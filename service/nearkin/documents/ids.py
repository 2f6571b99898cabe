"""Gives each uploaded document its id."""

from typing import Any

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
from nearkin.schema.errors import Code, Problem, shown

LONGEST_ID = 4096


def identified(
    records: Records, documents: Documents, id_field: str, prefix: str | None, text_field: str
) -> tuple[Documents, Array]:
    """Gives numbered documents their ids, and says which of them came without one.

    Those are known by their positions. With a `prefix` they are to be stored, and get a new id written into them.
    An `id_field` of "" takes no id from any field.
    """
    given, unnamed = _checked(records, _given(records, documents, id_field), id_field)
    if unnamed.any():
        positions = documents.ids().storage
        given = pc.if_else(unnamed, concatenate(f'"{prefix}-', positions, '"') if prefix else positions, given)
    documents = documents.with_ids(given)
    if len(records) > 1 and not unnamed.all():
        documents = _distinct(records, documents, id_field, unnamed, allows_copies=not prefix)
    if prefix and id_field and unnamed.any():
        documents = documents.with_rows(_with_ids_inside(documents, unnamed, id_field, text_field))
    return documents, unnamed


def _given(records: Records, documents: Documents, id_field: str) -> pa.Array:
    """Gives the id field as JSON. A workbook's error cell, such as #N/A, is no id."""
    null = pa.scalar("null", TEXT)
    if not id_field:
        return pa.repeat(null, len(records))
    given, key = json_texts(documents.column(id_field)), key_for(id_field, records.columns or [])
    if key is None or not is_cells(records.rows.type[key].type):
        return given
    formats = pc.struct_field(records.rows, [key, "cell", "format"])
    return pc.if_else(whole(pc.equal(formats, ERROR_FORMAT).fill_null(False)), null, given)


def _checked(records: Records, ids: pa.Array, id_field: str) -> tuple[pa.Array, Array]:
    """Gives each id in its one spelling as JSON, and which are blank."""
    kinds, lengths = first_bytes(ids), pc.binary_length(ids).to_numpy()
    is_string = kinds == QUOTE
    is_blank = (kinds == NULL) | (is_string & (lengths == 2) & (records.columns is not None))
    if BACKSLASH in joined(ids, ""):
        ids = pc.if_else(is_string, quoted(unquoted(ids)), ids)
    is_usual = is_blank | (is_string & (lengths > 2) & (lengths <= LONGEST_ID))
    if not is_usual.all():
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


def _distinct(records: Records, documents: Documents, id_field: str, unnamed: Array, allows_copies: bool) -> Documents:
    """A job takes a row that was pasted twice, id and all, since finding it may be the very task.

    If the position of a row whose id was left blank is another row's id, such rows get ids like "#2".
    """
    keys = documents.id_keys().dictionary_encode()
    if len(keys.dictionary) == len(keys):
        return documents
    codes, ids = keys.indices.to_numpy(), documents.ids().storage
    is_blank = unnamed & (documents.kinds(id_field) != ABSENT) & (first_bytes(ids) != QUOTE)
    if is_blank[np.bincount(codes)[codes] > 1].any():
        renamed = documents.with_ids(pc.if_else(is_blank, concatenate('"#', ids, '"'), ids))
        return _distinct(records, renamed, id_field, unnamed, allows_copies)
    firsts = np.unique(codes, return_index=True)[1][codes]
    repeats = np.flatnonzero(firsts != np.arange(len(codes)))
    if allows_copies:
        is_copy = pc.equal(documents.take(repeats).json(), documents.take(firsts[repeats]).json())
        repeats = repeats[~np.asarray(is_copy)]
    if not len(repeats):
        return documents
    row, (id,) = int(repeats[0]), decoded(ids.take(repeats[:1]))
    detail = f"{records.place(int(firsts[row]))} and {records.place(row)} both have the id {shown(id)}."
    hint = " A document with no id is known by its position." if unnamed[[row, firsts[row]]].any() else ""
    advice = "Give each its own, choose another `id_field`, or number the rows with `id_field: false`."
    raise Problem(Code.DUPLICATE_ID, f"{detail}{hint} {advice}")


def _with_ids_inside(documents: Documents, unnamed: Array, id_field: str, text_field: str) -> pa.ChunkedArray:
    ids = documents.ids().storage
    if documents.is_json:
        objects = as_objects(documents.take(np.flatnonzero(unnamed)).json(), text_field)
        written = with_member(objects, id_field, ids.filter(unnamed))
        rows = written if unnamed.all() else pc.replace_with_mask(documents.json(), pa.array(unnamed), written)
        return pa.chunked_array([rows.view(RAW_JSON)])

    kind = documents.table["document"].type
    key = key_for(id_field, kind.names)
    are_strings = (first_bytes(ids) == QUOTE).all()
    column = unquoted(ids) if are_strings else as_json_column(ids)
    place = len(kind) if key is None else kind.get_field_index(key)
    fields = [*list(kind)[:place], pa.field(key or id_field, column.type), *list(kind)[place + 1 :]]
    chunks, start = [], 0
    for chunk in documents.table["document"].chunks:
        columns = chunk.flatten()
        columns[place : place + 1] = [column[start : start + len(chunk)]]
        chunks.append(pa.StructArray.from_arrays(columns, fields=fields))
        start += len(chunk)
    return pa.chunked_array(chunks)
