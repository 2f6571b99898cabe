"""A file's first rows, read as a job would read them, for the console to offer its columns."""

from typing import NamedTuple

from nearkin.documents.fields import as_object, as_text, field_values
from nearkin.documents.survey import Survey
from nearkin.documents.text_column import choose_text_fields, field_names
from nearkin.reports.excerpts import shortened
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem

_ROWS, _COLUMNS = 5, 200


class Preview(NamedTuple):
    columns: dict[str, list[str]]
    chosen: list[str]
    """The columns that a job would take for the text."""
    spellings: dict[str, str]
    """Each column as `text_fields` names it."""
    total: int


def preview_of(file: Survey) -> Preview:
    documents = file.sample()
    if not any(documents):
        raise Problem(Code.INVALID_FILE, "The file has no documents.")
    try:
        fields = TextField.parse_all(choose_text_fields(documents, ["id"]))
    except Problem:
        fields = []
    chosen = [field.name for field in fields]
    objects = [as_object(document, "text") for document in documents]
    columns = {
        name: [shortened(as_text(value), 160) for value in field_values(objects[:_ROWS], name)]
        for name in [*chosen, *field_names(objects)[:_COLUMNS]]
    }
    # In a wide table, the likely text would be out of sight. The chosen keep the order that a job gives them.
    order = chosen + sorted(
        (name for name in columns if name not in chosen), key=lambda name: -"".join(columns[name]).count(" ")
    )
    spellings = {name: TextField.spelling_of(name) for name in order}
    return Preview({name: columns[name] for name in order}, chosen, spellings, file.pieces.count())
