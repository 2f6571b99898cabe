"""A result's table, as it is cut to be stored and read."""

from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

SLICE_BYTES = 2 << 20


class Rows(Protocol):
    """A table as its analysis made it."""

    def __len__(self) -> int: ...

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        """At least one, which may have no rows."""


def slices_of(table: pa.Table) -> list[pa.Table]:
    """To be stored or written one at a time. An empty table has one too, for its columns."""
    size = max(1, len(table) * SLICE_BYTES // max(table.nbytes, 1))
    return [table.slice(start, size) for start in range(0, max(len(table), 1), size)]
