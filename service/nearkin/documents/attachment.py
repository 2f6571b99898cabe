"""Adds the documents' own fields to rows of a result."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT, field_kinds
from nearkin.documents.fields import key_for
from nearkin.documents.merging import merged
from nearkin.documents.objects import as_objects, with_first_member
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import as_json_column, whole
from nearkin.schema.documents import FieldChoice, TextField
from nearkin.schema.tables import DOCUMENT_COLUMNS, MERGED_DOCUMENTS

Fetch = Callable[[str, Array], Documents]
"""Gives the documents that a column names by these sequences."""


def is_list_of_documents(schema: pa.Schema) -> bool:
    """A table that has nothing but ids stands for the documents themselves."""
    return schema.names in (["id", "document"], ["id", "document", MERGED_DOCUMENTS])


def attach_documents(
    rows: pa.RecordBatch,
    fields: list[str] | None,
    choice: FieldChoice,
    fetch: Fetch,
    with_ids: bool = True,
) -> pa.RecordBatch:
    """With no `fields`, a list of documents has them as its rows. `with_ids` adds the ids that they lack."""
    text_field = TextField.parse_all(choice.text_fields)[0].name
    if fields is None and is_list_of_documents(rows.schema):
        documents = _whole_documents(documents_in(rows, "document", fetch, choice), text_field)
        return pa.record_batch({"document": _with_ids(documents, rows["id"], choice) if with_ids else documents})
    attached = rows.drop_columns([name for name in (*DOCUMENT_COLUMNS, MERGED_DOCUMENTS) if name in rows.schema.names])
    for name in DOCUMENT_COLUMNS:
        if fields is not None and name in rows.schema.names:
            found = documents_in(rows, name, fetch, choice)
            chosen = _whole_documents(found, text_field) if "*" in fields else _chosen_fields(found, fields, text_field)
            if rows[name].null_count:
                is_absent = np.asarray(rows[name].is_null())
                chosen = chosen.take(pa.array(np.cumsum(~is_absent) - 1, mask=is_absent))
            attached = attached.append_column(name, chosen)
    return attached


def documents_in(rows: pa.RecordBatch, column: str, fetch: Fetch, choice: FieldChoice) -> Documents:
    """Gives the documents that a column names, merged where the table says so, and none for its nulls."""
    sequences = rows[column].drop_null().to_numpy()
    if MERGED_DOCUMENTS not in rows.schema.names or not len(others := rows[MERGED_DOCUMENTS].flatten()):
        return fetch(column, sequences)
    every = fetch(column, np.concatenate([sequences, others.to_numpy()]))
    return merged(every, rows[MERGED_DOCUMENTS].value_parent_indices().to_numpy(), choice.id_name)


def document_rows(documents: Documents, fields: list[str] | None) -> pa.RecordBatch:
    """Gives the documents themselves as rows: as they were sent, or with only these fields."""
    rows = _whole_documents(documents) if fields is None or "*" in fields else _chosen_fields(documents, fields)
    return pa.record_batch({"document": rows})


def _whole_documents(documents: Documents, text_field: str | None = None) -> pa.Array:
    """With a `text_field`, a document that is only its text becomes an object."""
    if not documents.is_json:
        return whole(documents.table["document"])
    return as_json_column(as_objects(documents.json(), text_field) if text_field else documents.json())


def _chosen_fields(documents: Documents, names: list[str], text_field: str = "") -> pa.StructArray:
    """A field that a document lacks is null. A table's column comes with its type and its metadata."""
    rows = None if documents.is_json else whole(documents.table["document"])
    fields, columns = [], []
    for name in dict.fromkeys(names):
        if rows is not None and (key := key_for(name, rows.type.names)) is not None:
            fields.append(rows.type.field(key).with_name(name))
            columns.append(rows.field(key))
        else:
            columns.append(documents.column(name, is_text=key_for(name, [text_field]) is not None))
            fields.append(pa.field(name, columns[-1].type))
    return pa.StructArray.from_arrays(columns, fields=fields)


def _with_ids(documents: pa.Array, ids: pa.Array, choice: FieldChoice) -> pa.Array:
    id_field = choice.id_name or "id"
    if isinstance(documents, pa.StructArray):
        if key_for(id_field, documents.type.names) or "id" in documents.type.names:
            return documents
        return pa.StructArray.from_arrays(
            [ids, *documents.flatten()], fields=[pa.field("id", ids.type), *documents.type]
        )
    objects = JsonFields(documents)
    needs_id = (field_kinds(objects, id_field) == ABSENT) & (objects.kinds("id") == ABSENT)
    if not needs_id.any():
        return documents
    return as_json_column(pc.if_else(needs_id, with_first_member(objects, "id", ids.storage), objects.texts))
