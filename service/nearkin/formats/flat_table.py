"""Lays a result table out as plain columns, with one row for each of its rows, for every file but NDJSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import JSON, as_json_column, is_list
from nearkin.formats.nested import has_part
from nearkin.formats.overlap import in_order
from nearkin.schema.tables import DOCUMENT_COLUMNS, SPREAD_COLUMNS

Pages = Callable[[], Iterator[pa.RecordBatch]]
"""Gives a table's batches, at least one, from the start each time that it is called."""
Piece = TypeVar("Piece")

FORMULA_STARTS = "=+-@\t\r"
"""A spreadsheet may run a text that starts with one of these."""

_KEPT_BYTES = 64 << 20
"""A table up to this size stays in memory after the survey, and is not read again."""


class Part(NamedTuple):
    """One column of a page, or one field of its documents or of its matches."""

    field: pa.Field
    values: pa.Array


class Group(NamedTuple):
    """What one column of a page spreads into."""

    parts: dict[str, Part]

    lengths: Array | None = None
    """For lists of matches, how many each row has. The parts then hold the matches of all rows."""


@dataclass(frozen=True)
class FlatTable:
    pages: Pages
    row_count: int
    """Of the pages that were surveyed."""

    parts: dict[str, dict[str, None]]
    """For each column of the pages, the names of its parts in order of first appearance."""

    widths: dict[str, int]
    """For each column of lists of matches, the length of the longest."""

    @classmethod
    def survey(
        cls, pages: Pages, inspect: Callable[[str, Part], None] | None = None, *, is_uniform: bool = False
    ) -> "FlatTable":
        """Passes over the table once, as any row may bring a column. `inspect` is shown each part, in order.

        `is_uniform` says that all pages with rows have one schema. If that tells everything, the first is enough.
        """
        parts: dict[str, dict[str, None]] = {}
        widths: dict[str, int] = {}
        kept, size, row_count = list[pa.RecordBatch](), 0, 0
        for page, groups in in_order(lambda page: (page, _groups(page, with_values=bool(inspect))), pages()):
            size, row_count = size + page.nbytes, row_count + page.num_rows
            kept = [*kept, page] if size <= _KEPT_BYTES else []
            for name, group in groups.items():
                parts.setdefault(name, {}).update(dict.fromkeys(group.parts))
                if group.lengths is not None:
                    widths[name] = int(group.lengths.max(initial=widths.get(name, 1)))
                if inspect:
                    for part in group.parts.values():
                        inspect(name, part)
            if is_uniform and row_count and not widths and not _has_json(page.schema, at_any_depth=bool(inspect)):
                return cls(pages, row_count, parts, widths)
        return cls((lambda: iter(kept)) if kept else pages, row_count, parts, widths)

    def header(self) -> list[str]:
        names = {column: self._names(column) for column in self.parts}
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

    def sources(self) -> list[tuple[str, str]]:
        """Names the page's column and the part behind each column of the header."""
        return [
            (column, part)
            for column, parts in self.parts.items()
            for _ in range(self.widths.get(column, 1))
            for part in parts
        ]

    def map(self, render: Callable[[dict[str, Group]], Piece]) -> Iterator[Piece]:
        """Renders the pages that have cells, on several threads. A part that a page lacks is there as nulls."""

        def completed(page: pa.RecordBatch) -> Piece:
            groups, absent = _groups(page), pa.nulls(page.num_rows)
            for column, names in self.parts.items():
                own = groups[column].parts
                parts = {name: own.get(name) or Part(pa.field(name, absent.type), absent) for name in names}
                groups[column] = groups[column]._replace(parts=parts)
            return render(groups)

        return in_order(completed, filter(len, self.pages() if any(self.parts.values()) else []))

    def columns(self, groups: dict[str, Group], convert: Callable[[str, Part], pa.Array]) -> list[pa.Array]:
        """Gives a page's columns in the header's order. Matches are converted at once, and then spread by rank."""
        columns = []
        for name, (parts, lengths) in groups.items():
            converted = [convert(name, part) for part in parts.values()]
            if lengths is not None:
                ranks, rows = np.arange(self.widths[name])[:, None], len(lengths)
                places = pa.array((np.cumsum(lengths) - lengths + ranks).ravel(), mask=(ranks >= lengths).ravel())
                by_rank = [values.take(places) for values in converted]
                converted = [values.slice(rank * rows, rows) for rank in range(len(ranks)) for values in by_rank]
            columns += converted
        return columns

    def _names(self, column: str) -> list[str]:
        if column in self.widths:
            parts = [column.removesuffix("s") if part == "id" else part for part in self.parts[column]]
            return [f"{part}_{rank + 1}" for rank in range(self.widths[column]) for part in parts]
        return [SPREAD_COLUMNS.get(column, "") + part for part in self.parts[column]]


def _groups(page: pa.RecordBatch, with_values: bool = True) -> dict[str, Group]:
    groups = {}
    for field, column in zip(page.schema, page.columns, strict=True):
        if field.name in DOCUMENT_COLUMNS and field.type == JSON:
            groups[field.name] = Group(_members(JsonFields(column), with_values))
        elif field.name in SPREAD_COLUMNS and pa.types.is_struct(field.type):
            groups[field.name] = Group(_fields(column))
        elif is_list(field.type) and pa.types.is_struct(field.type.value_type):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
            groups[field.name] = Group(_fields(column.flatten()), lengths)
        else:
            groups[field.name] = Group({field.name: Part(field, column)})
    return groups


def _has_json(schema: pa.Schema, at_any_depth: bool) -> bool:
    if at_any_depth:
        return any(has_part(kind, lambda part: part == JSON) for kind in schema.types)
    return any(field.name in DOCUMENT_COLUMNS and field.type == JSON for field in schema)


def _members(documents: JsonFields, with_values: bool) -> dict[str, Part]:
    columns = documents.columns() if with_values else ((name, documents.texts[:0]) for name in documents.names)
    return {name: Part(pa.field(name, JSON), as_json_column(values)) for name, values in columns}


def _fields(structs: pa.Array) -> dict[str, Part]:
    return {field.name: Part(field, values) for field, values in zip(structs.type, structs.flatten(), strict=True)}
