"""Reads Parquet into a table with the file's own types, never beyond the size limit."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearkin.formats.nested import child_types, children_of
from nearkin.formats.overlap import in_order
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.spool import Spool
from nearkin.formats.table_reader import BYTES_PER_VALUE, expanded_size, field_names, read_table_in_pieces, set_aside
from nearkin.formats.upload import Upload, check_repeated_names, check_unpacked_size
from nearkin.schema.errors import Code, Problem

_BATCH_ROWS = 1 << 15
_BATCH_BYTES, _COPIES = 12 << 20, 4
_PREFIXED_BATCH_ROWS = 256
"""For strings that repeat the start of the one before, whose lengths nothing tells in advance."""


def read_parquet(content: Spool, upload: Upload, max_unpacked_bytes: int) -> RecordPieces:
    try:
        table = _File(content, max_unpacked_bytes).table()
    except (pa.ArrowException, OSError, OverflowError, KeyError, TypeError, ValueError) as error:
        raise Problem(
            Code.INVALID_FILE, f"The Parquet file cannot be read ({str(error)[:200]}). Write it again."
        ) from None
    check_repeated_names(field_names(table.schema), table.num_rows, max_unpacked_bytes)
    return read_table_in_pieces(content.workspace, table, upload.wanted_columns, max_unpacked_bytes)


class _File:
    """A repeated value is stored once, so a file's size says little. Each batch is bounded before it is decoded."""

    def __init__(self, content: Spool, limit: int) -> None:
        self.content, self.workspace, self.limit = content.mapped(), content.workspace, limit
        self.metadata = pq.read_metadata(pa.BufferReader(self.content))
        self.leaves = list(self.metadata.schema)
        self.lists = [number for number, leaf in enumerate(self.leaves) if leaf.max_repetition_level]
        self.sizes: list[int] = []
        """Of the batches that all threads have read so far."""

    def table(self) -> pa.Table:
        groups = list(map(self.metadata.row_group, range(self.metadata.num_row_groups)))
        row_count = sum(max(group.num_rows, 0) for group in groups)
        check_unpacked_size(size := sum(group.total_byte_size for group in groups), self.limit)
        check_unpacked_size(row_count * sum(max(leaf.length, BYTES_PER_VALUE) for leaf in self.leaves), self.limit)
        if self.lists:
            # One row may hold any number of items. A scan keeps none, and finds damage to their counts.
            self._opened().reader.scan_contents(self.lists)
        # Spark's INT96 times reach the year 9999, and would wrap around as nanoseconds, which is Arrow's default.
        with self.workspace.share(_COPIES * min(size, _BATCH_BYTES)):
            table = self._read(list(range(len(self.leaves))), "us")
            has_int96 = any(leaf.physical_type == "INT96" for leaf in self.leaves)
            return self._with_nanoseconds(table) if has_int96 else table

    def _with_nanoseconds(self, table: pa.Table) -> pa.Table:
        """Reads again the columns of INT96 times that do fit in nanoseconds."""
        first_leaf = 0
        for position, field in enumerate(self._opened().schema_arrow):
            leaves = list(range(first_leaf, first_leaf := first_leaf + _leaf_count(field.type)))
            if field.type != table.field(position).type:
                with suppress(pa.ArrowInvalid):
                    table.column(position).cast(field.type)
                    table = table.set_column(position, field, self._read(leaves, "ns").column(0))
        return table

    def _read(self, leaves: list[int], int96_unit: str) -> pa.Table:
        def batches_in(group: int) -> Iterator[pa.RecordBatch]:
            for batch in self._batches(group, leaves, self._batch_rows(group), coerce_int96_timestamp_unit=int96_unit):
                batch.validate(full=True)
                self.sizes.append(sum(expanded_size(column, self.limit) for column in batch.columns))
                check_unpacked_size(sum(self.sizes), self.limit)
                yield batch

        groups = range(self.metadata.num_row_groups)
        # A row group may be of any size, so whole ones are read ahead only where memory is not bounded.
        each = map(batches_in, groups) if self.workspace.is_bounded else in_order(list, map(batches_in, groups))
        batches: Iterator[pa.RecordBatch] = chain.from_iterable(each)
        if (first := next(batches, None)) is None:
            return self._opened().read_row_groups([])
        return set_aside(self.workspace, first.schema, chain([first], batches))

    def _batch_rows(self, group: int) -> int:
        """Finds how many rows can be decoded at once within the limit, and refuses lists that are too long for it."""
        if flat := [number for number in range(len(self.leaves)) if number not in self.lists]:
            # Damage to a column's metadata is an exception here. In `column` below, it would end the process.
            next(self._batches(group, flat, 1), None)
        if not self.metadata.row_group(group).num_rows:
            return 1
        chunks = list(map(self.metadata.row_group(group).column, range(len(self.leaves))))
        widths = [max(leaf.length, BYTES_PER_VALUE) for leaf in self.leaves]
        check_unpacked_size(
            sum(width * chunk.num_values for width, chunk in zip(widths, chunks, strict=True)), self.limit
        )
        listed = {
            number
            for number, chunk in enumerate(chunks)
            if chunk.physical_type == "BYTE_ARRAY" and any(name.endswith("DICTIONARY") for name in chunk.encodings)
        }
        if in_lists := sorted(listed.intersection(self.lists)):
            size = 0
            for batch in self._batches(group, in_lists, _BATCH_ROWS, read_dictionary=in_lists):
                batch.validate(full=True)
                size += sum(expanded_size(column, self.limit) for column in batch.columns)
                check_unpacked_size(size, self.limit)
        longest_row = 1
        if alone := sorted(listed.difference(self.lists)):
            # The first row brings the whole dictionary along.
            for batch in islice(self._batches(group, alone, 1, read_dictionary=alone), 1):
                longest_row += sum(map(_longest_entries, batch.columns))
        is_prefixed = any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks)
        own = self.metadata.row_group(group)
        fitting = min(self.limit // (4 * longest_row), _BATCH_BYTES * own.num_rows // max(own.total_byte_size, 1))
        return max(1, min(_PREFIXED_BATCH_ROWS if is_prefixed else _BATCH_ROWS, fitting))

    def _batches(self, group: int, leaves: list[int], rows: int, **options: Any) -> Iterator[pa.RecordBatch]:
        # Unlike the file, its reader takes columns by number, and names may be repeated or have dots.
        batches: Iterator[pa.RecordBatch] = self._opened(**options).reader.iter_batches(rows, [group], leaves)
        return batches

    def _opened(self, **options: Any) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self.content), metadata=self.metadata, pre_buffer=False, **options)


def _longest_entries(values: pa.Array) -> int:
    if isinstance(values, pa.ExtensionArray):
        return _longest_entries(values.storage)
    if pa.types.is_struct(values.type):
        return sum(map(_longest_entries, children_of(values)))
    strings = values.dictionary if pa.types.is_dictionary(values.type) else values
    return pc.max(pc.binary_length(strings.cast(pa.large_binary()))).as_py() or 0


def _leaf_count(kind: pa.DataType) -> int:
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    return sum(map(_leaf_count, child_types(kind))) or 1
