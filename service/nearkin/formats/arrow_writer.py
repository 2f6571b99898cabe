"""Writes a typed table as an Arrow or a Parquet file, a batch at a time."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from nearkin.formats.flat_table import Pages
from nearkin.formats.nested import has_part
from nearkin.formats.outbox import Outbox
from nearkin.formats.overlap import in_order
from nearkin.formats.typed_table import TypedTable
from nearkin.schema.errors import Code, Problem


def write_arrow(pages: Pages, is_uniform: bool) -> Iterator[bytes]:
    """Writes the IPC file format, the only one that pandas and polars open. After 8 bytes it is an IPC stream too."""
    # A file has one dictionary for all its batches, and only a column's own categories are gathered in advance.
    table, outbox = (
        TypedTable(pages, lambda kind: has_part(kind, pa.types.is_dictionary), is_uniform=is_uniform),
        Outbox(),
    )
    return _pieces(table, pa.ipc.new_file(outbox, table.schema), outbox)


def write_parquet(pages: Pages, is_uniform: bool) -> Iterator[bytes]:
    import pyarrow.parquet as pq  # It would slow every start of the command.

    table, outbox = TypedTable(pages, _is_beyond_parquet, is_uniform=is_uniform), Outbox()
    try:
        writer = pq.ParquetWriter(outbox, table.schema)
    except (pa.ArrowException, OSError) as error:  # Arrow gives an OSError for a decimal with a negative scale.
        detail = f"`format`: Parquet lacks the type of a column ({str(error)[:200]}). Use `format=arrow`."
        raise Problem(Code.INVALID_PARAMETER, detail) from None
    return _pieces(table, writer, outbox)


def _is_beyond_parquet(kind: pa.DataType) -> bool:
    """Arrow's writer has no runs, and fails on views inside a struct or a list."""
    views = (pa.string_view(), pa.binary_view())
    return has_part(kind, pa.types.is_run_end_encoded) or (kind not in views and has_part(kind, views.__contains__))


def _pieces(table: TypedTable, writer: Any, outbox: Outbox) -> Iterator[bytes]:
    def encoded(batch: pa.RecordBatch) -> bytes:
        writer.write_batch(batch)
        return outbox.emptied()

    with writer:
        # A writer takes one batch at a time. Meanwhile, the last is sent and the next is read.
        yield from in_order(encoded, table.batches(), most_threads=1)
    yield outbox.emptied()
