"""Lays a result table out as plain columns, for CSV and xlsx, with one row for each of its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.formats.json_text import JSON, as_json_column, is_list, joined, json_texts
from nearkin.schema.tables import DOCUMENT_COLUMNS

Pages = Callable[[], Iterator[pa.RecordBatch]]
"""Gives a table's batches, at least one, from the start each time that it is called."""

FORMULA_STARTS = "=+-@\t\r"
"""A spreadsheet may run a text that starts with one of these."""

_DOCUMENTS = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)


@dataclass(frozen=True)
class FlatTable:
    pages: Pages
    schema: pa.Schema
    row_count: int

    fields: dict[str, dict[str, None]]
    """For each column of documents, the names of their fields in order of first appearance."""

    widths: dict[str, int]
    """For each column of lists of matches, the length of the longest."""

    @classmethod
    def survey(cls, pages: Pages) -> "FlatTable":
        """Passes over the table once, as any row may bring a column that the header needs."""
        fields: dict[str, dict[str, None]] = {}
        widths: dict[str, int] = {}
        row_count = 0
        for batch in pages():
            row_count += batch.num_rows
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if name in DOCUMENT_COLUMNS and (column.type == JSON or pa.types.is_struct(column.type)):
                    names = dict.fromkeys(key for document in _documents(column) for key in document)
                    fields.setdefault(name, {}).update(names)
                elif is_list(column.type) and pa.types.is_struct(column.type.value_type):
                    longest = pc.max(pc.list_value_length(column)).as_py() or 0
                    widths[name] = max(widths.get(name, 1), longest)
        return cls(pages, batch.schema, row_count, fields, widths)

    def header(self) -> list[str]:
        names = {column.name: self._names(column) for column in self.schema}
        if "document" in names:
            taken = {name.casefold() for column in names if column != "document" for name in names[column]}
            own = set(names["document"])
            for position, name in enumerate(names["document"]):
                if name.casefold() in taken:
                    while name.casefold() in taken or name in own:
                        name = f"document.{name}"
                    names["document"][position] = name
                    own.add(name)
        return [name for group in names.values() for name in group]

    def batches(self) -> Iterator[list[pa.Array]]:
        """Each batch's columns, in the header's order. They hold text, numbers, booleans or JSON."""
        for batch in self.pages():
            if columns := [flat for name in self.schema.names for flat in self._spread(name, batch[name])]:
                yield columns

    def _names(self, column: pa.Field) -> list[str]:
        if column.name in self.fields:
            return [DOCUMENT_COLUMNS[column.name] + key for key in self.fields[column.name]]
        if column.name in self.widths:
            item = column.name.removesuffix("s")
            parts = [item if part.name == "id" else part.name for part in column.type.value_type]
            return [f"{part}_{rank + 1}" for rank in range(self.widths[column.name]) for part in parts]
        return [column.name]

    def _spread(self, name: str, column: pa.Array) -> Iterator[pa.Array]:
        if name in self.fields:
            documents = _documents(column)
            for key in self.fields[name]:
                values = [bytes(document.get(key, b"null")) for document in documents]
                yield as_json_column(pa.array(values, pa.large_binary()))
        elif name in self.widths:
            starts = column.offsets.to_numpy()[:-1]
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            for rank in range(self.widths[name]):
                items = column.values.take(pa.array(starts + rank, mask=np.less_equal(lengths, rank)))
                yield from map(_one_cell_each, items.flatten())
        else:
            yield _one_cell_each(column)


def _one_cell_each(column: pa.Array) -> pa.Array:
    return as_json_column(json_texts(column)) if pa.types.is_nested(column.type) else column


def _documents(column: pa.Array) -> list[dict[str, msgspec.Raw]]:
    return [document or {} for document in _DOCUMENTS.decode_lines(joined(json_texts(column), "\n"))]
