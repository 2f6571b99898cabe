"""Lays pairs out as a sheet for a person to answer, and reads such a sheet back."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from nearkin.documents.named_fields import has_field
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.formats.decoding import BadByte
from nearkin.formats.flat_table import FlatTable, Group, Pages
from nearkin.formats.json_text import TEXT, decoded, json_texts
from nearkin.formats.records import Records
from nearkin.schema.answers import Answer, answers_in, bad_answers
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Problem
from nearkin.schema.tables import DOCUMENT_COLUMNS

ANSWER_COLUMNS = tuple(Answer.model_fields)
_SIDES = {"own": DOCUMENT_COLUMNS["a_document"], "other": DOCUMENT_COLUMNS["b_document"]}


def sheet_to_answer(
    pages_with: Callable[[list[str]], Pages], compared: list[dict[str, Any]], fields: list[str] | None
) -> Pages:
    """Puts an empty `match` after the ids, and each compared column beside its counterpart.

    `compared` are the fields of the job's summary. With no `fields`, it shows only those of each record.
    """
    paired = [(prefix, name) for field in compared for side, prefix in _SIDES.items() for name in field[side]]
    table = FlatTable.survey(pages_with(fields or list(dict.fromkeys(name for _, name in paired))))
    header, first = table.header(), [prefix + name for prefix, name in paired]
    of_records = [name for name in header if name.startswith(tuple(_SIDES.values()))]
    shown = [name for name in first if name in header] + (of_records if fields else [])
    order = list(dict.fromkeys([*ANSWER_COLUMNS, *shown, *(name for name in header if name not in of_records)]))

    def arranged(groups: dict[str, Group]) -> pa.RecordBatch:
        page = pa.record_batch(table.columns(groups, lambda _, part: part.values), header)
        return page.append_column("match", pa.nulls(len(page), TEXT)).select(order)

    def pages() -> Iterator[pa.RecordBatch]:
        yield from table.map(arranged)
        yield pa.record_batch([pa.nulls(0)] * len(order), order)  # a table has at least one page

    return pages


def read_answers(read: Callable[[FileOptions], Records], name: str) -> list[dict[str, Any]]:
    """Gives the answers in the file or frame of this name."""
    try:
        try:
            records = read(FileOptions())
        except BadByte:
            # Excel saves CSV in a legacy encoding. Only the ids matter here, and one that is misread is refused.
            records = read(FileOptions(encoding="windows-1252"))
    except Problem as problem:
        raise Problem(problem.code, f"`answers`: In {name}: {problem.detail}") from None
    rows = Documents.numbered(records)
    if len(rows) and (lacking := [column for column in ANSWER_COLUMNS if not has_field(rows, column)]):
        advice = "It needs a, b and match, as a sheet of the table `review` has them."
        raise bad_answers(f"In {name}: There is no column {listed(lacking)}. {advice}")
    columns = (decoded(json_texts(rows.column(column))) for column in ANSWER_COLUMNS)
    return answers_in(zip(*columns, strict=True), lambda row: f"In {name}, {records.place(row)}")
