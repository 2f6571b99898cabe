"""A file's first rows, read as a job would read them, for the console to offer its columns."""

from typing import NamedTuple

from nearkin.documents.fields import as_object, as_text, field_values
from nearkin.documents.parsing import first_documents
from nearkin.documents.text_column import choose_text_fields, field_names
from nearkin.formats.records import Records
from nearkin.reports.excerpts import shortened
from nearkin.schema.errors import Code, Problem

_ROWS, _COLUMNS = 5, 200


class Preview(NamedTuple):
    columns: dict[str, list[str]]
    chosen: list[str]
    """The column that a job would take for the text, if one stands out."""
    total: int


def preview_of(records: Records) -> Preview:
    documents = first_documents(records)
    if not any(documents):
        raise Problem(Code.INVALID_FILE, "The file has no documents.")
    try:
        chosen = choose_text_fields(documents, ["id"], None)
    except Problem:
        chosen = []
    objects = [as_object(document, "text") for document in documents]
    columns = {
        name: [shortened(as_text(value), 160) for value in field_values(objects[:_ROWS], name)]
        for name in field_names(objects)[:_COLUMNS]
    }
    # In a wide table, the likely text would be out of sight.
    order = sorted(columns, key=lambda name: (name not in chosen, -"".join(columns[name]).count(" ")))
    return Preview({name: columns[name] for name in order}, chosen, len(records))
