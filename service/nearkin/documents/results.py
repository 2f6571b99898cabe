"""Reads a finished job's tables, whether it ran on the service or in this process."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.answer_sheets import sheet_to_answer
from nearkin.documents.attachment import attach_documents, documents_in, is_list_of_documents
from nearkin.documents.result_filter import FilteredRows
from nearkin.documents.rows import Rows
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.matrices import Column, dense_matrix, term_matrix
from nearkin.formats.writing import Pages, write_table
from nearkin.schema.filters import Filter
from nearkin.schema.jobs import JobParameters, TextJob, no_table
from nearkin.schema.matching import shown_fields
from nearkin.schema.tables import DOCUMENT_COLUMNS

ATTACHED_ROWS = 20_000
_MOST_TYPE_CHANGES = 200


class Shelf(Protocol):
    """The documents that a job read."""

    def fetch(self, sequences: Array) -> Documents: ...

    def column_changes(self) -> list[int]:
        """Gives the sequences from which on documents have other columns than those before them."""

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
    finished_at: datetime

    def rows(self, name: str, filter: Filter | None = None) -> Rows:
        if name not in self.tables:
            raise no_table(name, self.tables)
        listed = partial(documents_in, column="document", fetch=self._fetch, choice=self.job)
        return FilteredRows(self.tables[name], filter, listed) if filter else self.tables[name]

    def count(self, name: str, filter: Filter | None = None) -> int:
        return len(self.rows(name, filter))

    def table(self, name: str) -> pa.Table:
        return pa.Table.from_batches(list(self.rows(name).batches()))

    def pages(
        self, name: str, fields: list[str] | None, start: int = 0, stop: int | None = None, filter: Filter | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Gives the rows as users see them in JSON, with the documents' `fields`."""
        return self.pages_of(self.rows(name, filter), fields, start, stop)

    def pages_of(
        self, rows: Rows, fields: list[str] | None, start: int = 0, stop: int | None = None, with_ids: bool = True
    ) -> Iterator[pa.RecordBatch]:
        for batch in rows.batches(start, stop):
            # A row that takes a few bytes may bring a large document.
            size = ATTACHED_ROWS if fields or is_list_of_documents(batch.schema) else max(len(batch), 1)
            starts = set(range(0, max(len(batch), 1), size))
            if not with_ids and (fields or is_list_of_documents(batch.schema)):
                starts.update(self._type_changes(batch))
            for first, end in pairwise([*sorted(starts), len(batch)]):
                yield attach_documents(batch[first:end], fields, self.job, self._fetch, with_ids)

    def typed_pages(self, name: str, fields: list[str] | None, filter: Filter | None = None) -> Pages:
        """For formats that keep types, in which a list of documents has the user's columns and no others."""
        return partial(self.pages_of, self.rows(name, filter), fields, with_ids=False)

    def file(self, name: str, fields: list[str] | None, format: Any, filter: Filter | None = None) -> Iterator[bytes]:
        if format in ("csv", "xlsx") and name in self.tables and self.job.table(name).is_to_answer:
            pages_with = partial(self.typed_pages, name, filter=filter)
            return write_table(format, sheet_to_answer(pages_with, shown_fields(self.summary), fields))
        if format in ("ndjson", "csv"):
            return write_table(format, partial(self.pages_of, self.rows(name, filter), fields))
        if format != "npz":
            is_uniform = not self.against and not self.documents.column_changes()
            return write_table(format, self.typed_pages(name, fields, filter), is_uniform)
        self.job.require_matrix(name, has_fields=bool(fields))
        rows = self.rows(name, filter)
        if isinstance(self.job, TextJob) and self.job.vectorizer.lsa:
            return dense_matrix(_column(rows, "vector"), len(rows))
        return term_matrix(_column(rows, "terms"), _column(self.rows("vocabulary"), "term"))

    def _type_changes(self, batch: pa.RecordBatch) -> list[int]:
        """Finds the rows at which a page must end, since documents with unlike columns are fetched as JSON."""
        is_change = np.zeros(max(len(batch) - 1, 0), np.bool_)
        for name in set(DOCUMENT_COLUMNS).intersection(batch.schema.names):
            sequences = pc.fill_null_forward(batch[name]).fill_null(0).to_numpy()
            own = self.against if self.against and name == "b_document" else self.documents
            runs = np.searchsorted(own.column_changes(), sequences, "right")
            if self.against and (sequences < 0).any():
                runs = np.where(
                    sequences < 0, ~np.searchsorted(self.against.column_changes(), ~sequences, "right"), runs
                )
            is_change |= np.diff(runs) != 0
        rows: list[int] = (np.flatnonzero(is_change) + 1).tolist()
        # Each page is fetched by itself. The first few are enough to tell the writer the columns' types.
        return rows[:_MOST_TYPE_CHANGES]

    def _fetch(self, column: str, sequences: Array) -> Documents:
        is_theirs = sequences < 0
        if self.against and is_theirs.any():
            sides = self.documents.fetch(sequences[~is_theirs]), self.against.fetch(~sequences[is_theirs])
            places = np.argsort(np.argsort(is_theirs, kind="stable"))
            return Documents.concat(side.table for side in sides).take(places)
        return (self.against if self.against and column == "b_document" else self.documents).fetch(sequences)


def _column(rows: Rows, name: str) -> Column:
    return lambda: (batch[name] for batch in rows.batches())
