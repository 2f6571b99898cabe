"""Adds the documents' own fields to rows of a result."""

from collections.abc import Callable

import msgspec
import pyarrow as pa

from nearkin.documents.fields import MISSING, Document, as_object, field_values, key_for
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import as_json_column, json_column
from nearkin.schema.documents import FieldChoice, TextField
from nearkin.schema.tables import DOCUMENT_COLUMNS


def attach_documents(
    rows: pa.RecordBatch, fields: list[str] | None, choice: FieldChoice, fetch: Callable[[str, Array], Documents]
) -> pa.RecordBatch:
    """A table that has nothing but ids is a list of documents: unless `fields` says otherwise, they are its rows."""
    text_field = TextField.parse_all(choice.text_fields)[0].name

    def documents_in(column: str) -> list[Document]:
        return [
            as_object(each, text_field) for chunk in fetch(column, rows[column].to_numpy()).verbatim() for each in chunk
        ]

    if fields is None and rows.schema.names == ["id", "document"]:
        pairs = zip(rows["id"].storage.to_pylist(), documents_in("document"), strict=True)
        return pa.record_batch(
            {"document": json_column([_with_id(document, id, choice.id_field or "id") for id, document in pairs])}
        )
    attached = rows.drop_columns([name for name in DOCUMENT_COLUMNS if name in rows.schema.names])
    for name in DOCUMENT_COLUMNS:
        if fields is not None and name in rows.schema.names:
            attached = attached.append_column(name, json_column(chosen_fields(documents_in(name), fields)))
    return attached


def chosen_fields(documents: list[Document], fields: list[str]) -> list[Document]:
    """A field that a document lacks is null."""
    if "*" in fields:
        return documents
    columns = ([None if value is MISSING else value for value in field_values(documents, name)] for name in fields)
    return [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]


def _with_id(document: Document, id: str, id_field: str) -> Document:
    assert isinstance(document, dict)
    return document if key_for(id_field, document) else {"id": msgspec.Raw(id), **document}


def document_rows(documents: Documents, fields: list[str] | None) -> pa.RecordBatch:
    """The documents themselves as rows: as they were sent, or with only these fields."""
    if fields is None or "*" in fields:
        return pa.record_batch({"document": as_json_column(documents.table["document"].combine_chunks())})
    chosen = [document for chunk in documents.verbatim() for document in chosen_fields(chunk, fields)]
    return pa.record_batch({"document": json_column(chosen)})
