"""Reads a finished job's tables, whether it ran on the service or in this process."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import pyarrow as pa

from nearkin.documents.attachment import attach_documents
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.matrices import Column, dense_matrix, term_matrix
from nearkin.formats.writing import write_table
from nearkin.schema.jobs import JobParameters, no_table

SLICE_BYTES = 2 << 20


class Rows(Protocol):
    """A table as its analysis made it."""

    def __len__(self) -> int: ...

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        """At least one, which may have no rows."""


class Shelf(Protocol):
    """The documents that a job read."""

    def fetch(self, sequences: Array) -> Documents: ...

    def pieces(self) -> Iterable[pa.Table]: ...


@dataclass(frozen=True)
class Results:
    job: JobParameters
    summary: dict[str, Any]
    warnings: list[str]
    tables: Mapping[str, Rows]
    documents: Shelf
    against: Shelf | None
    against_fields: list[str] | None
    """The text fields of the documents in `against`."""

    def rows(self, name: str) -> Rows:
        if name not in self.tables:
            raise no_table(name, self.tables)
        return self.tables[name]

    def table(self, name: str) -> pa.Table:
        return pa.Table.from_batches(list(self.rows(name).batches()))

    def pages(
        self, name: str, fields: list[str] | None, start: int = 0, stop: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows as users see them, with the documents' `fields`."""
        for batch in self.rows(name).batches(start, stop):
            yield attach_documents(batch, fields, self.job, self._fetch)

    def file(
        self, name: str, fields: list[str] | None, format: Literal["ndjson", "csv", "xlsx", "npz"]
    ) -> Iterator[bytes]:
        if format != "npz":
            return write_table(format, lambda: self.pages(name, fields))
        self.job.require_matrix(name, has_fields=bool(fields))
        if self.job.vectorizer.lsa:
            return dense_matrix(self._column(name, "vector"), len(self.rows(name)))
        return term_matrix(self._column(name, "terms"), self._column("vocabulary", "term"))

    def _column(self, table: str, name: str) -> Column:
        return lambda: (batch[name] for batch in self.rows(table).batches())

    def _fetch(self, column: str, sequences: Array) -> Documents:
        is_theirs = sequences < 0
        if self.against and is_theirs.any():
            sides = self.documents.fetch(sequences[~is_theirs]), self.against.fetch(~sequences[is_theirs])
            places = np.argsort(np.argsort(is_theirs, kind="stable"))
            return Documents(pa.concat_tables(side.table for side in sides).take(places))
        return (self.against if self.against and column == "b_document" else self.documents).fetch(sequences)


def slices_of(table: pa.Table) -> list[pa.Table]:
    """To be stored or written one at a time. An empty table has one too, for its columns."""
    size = max(1, len(table) * SLICE_BYTES // max(table.nbytes, 1))
    return [table.slice(start, size) for start in range(0, max(len(table), 1), size)]
