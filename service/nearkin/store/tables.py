"""A job's result tables, stored in several blobs so that a page reads only its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from nearkin.documents.rows import batches_of, slices_to_store
from nearkin.store.blobs import BlobRef, Draft, read_tables
from nearkin.store.connection import Store

LARGE_RESULT_BYTES = 2 << 20
"""A smaller table stays in Redis, where clients' requests for its pages are quickest."""


def draft_table(draft: Draft, table: pa.Table, large_bytes: int | None = None) -> list[BlobRef]:
    slices = slices_to_store(table)
    return draft.add_tables(slices, is_large=sum(some.nbytes for some in slices) > (large_bytes or LARGE_RESULT_BYTES))


@dataclass(frozen=True)
class StoredTable:
    store: Store
    refs: Sequence[BlobRef]

    def __len__(self) -> int:
        return sum(ref.rows for ref in self.refs)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        first = 0
        for ref in self.refs:
            if first + ref.rows > start or ref is self.refs[-1]:
                (table,) = read_tables(self.store, [ref])
                yield from batches_of(table[max(start - first, 0) : None if stop is None else stop - first])
            first += ref.rows
            if stop is not None and first >= stop:
                return
