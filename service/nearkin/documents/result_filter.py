"""Keeps the rows of a result that pass a filter."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.documents.attachment import is_list_of_documents
from nearkin.documents.fields import key_for
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.rows import Rows
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import NamedField, fields_of, parse_filter
from nearkin.schema.tables import DOCUMENT_COLUMNS


class FilteredRows:
    """The filter names the table's own columns. Those of a list of documents are the documents' fields."""

    def __init__(self, rows: Rows, filter: dict[str, Any], documents_in: Callable[[pa.RecordBatch], Documents]) -> None:
        named = fields_of(parse_filter(filter))
        found, masks = NamedFields(named), []
        for batch in rows.batches():
            documents = documents_in(batch) if is_list_of_documents(batch.schema) else _as_documents(batch, named)
            found.look_in(documents)
            masks.append(documents.passing(filter))
        if len(rows):
            found.require_all()
        self._rows, self._passing = rows, np.flatnonzero(np.concatenate(masks))

    def __len__(self) -> int:
        return len(self._passing)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        wanted = self._passing[start:stop]
        first, last = (int(wanted[0]), int(wanted[-1]) + 1) if len(wanted) else (0, 0)
        for batch in self._rows.batches(first, last):
            own = wanted[slice(*np.searchsorted(wanted, [first, first + len(batch)]))]
            if len(own) or not len(wanted):
                yield batch.take(own - first)
            first += len(batch)


def _as_documents(batch: pa.RecordBatch, named: list[NamedField]) -> Documents:
    own = batch.drop_columns([name for name in DOCUMENT_COLUMNS if name in batch.schema.names])
    for _, name, _ in named:
        if not key_for(name, own.schema.names) and not key_for(name.partition(".")[0], own.schema.names):
            detail = f"The table has no column {shown(name)}. Its columns are {listed(own.schema.names)}."
            raise Problem(Code.INVALID_PARAMETER, f"`filter`: {detail}")
    return Documents(pa.table({"document": own.to_struct_array()}))
