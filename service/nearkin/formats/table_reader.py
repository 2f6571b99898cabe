"""Turns an Arrow table into records, whether it came as Parquet, as an Arrow file or as a data frame."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.columns import struct_type
from nearkin.formats.header import column_names
from nearkin.formats.nested import has_part
from nearkin.formats.pieces import COPIES, Piece, RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool, SpoolFile
from nearkin.formats.upload import check_unpacked_size
from nearkin.formats.workspace import Workspace

BYTES_PER_VALUE = 4
"""The least that a value counts for, though a null or a repeated number may take no room in a file."""

_VIEWS = (pa.string_view(), pa.binary_view())


def read_table(table: pa.Table, wanted_columns: tuple[str, ...] = ()) -> Records:
    return read_table_in_pieces(Workspace(), table, wanted_columns, 0).whole()


def read_table_in_pieces(
    workspace: Workspace, table: pa.Table, wanted_columns: tuple[str, ...], max_unpacked_bytes: int
) -> RecordPieces:
    """Names stay as they are, so that the schema comes back equal. Only one that is repeated has to change."""
    names = column_names(dict(enumerate(table.column_names, 1)), wanted_columns, is_verbatim=True)
    schema = pa.schema(map(pa.Field.with_name, table.schema, names), table.schema.metadata)
    table = pa.table(table.columns, schema=schema)
    slices = list(_slices(table, workspace.piece_bytes, max_unpacked_bytes)) if workspace.is_bounded else []
    kind = struct_type(table) if len(slices) > 1 else None

    def read(start: int, stop: int) -> Records:
        return Records.of_table(
            table if kind is None else table[start:stop], lambda row: f"row {start + row + 1}", kind
        )

    pieces = [Piece(COPIES * size, partial(read, start, stop)) for start, stop, size in slices or [(0, 0, 0)]]
    return RecordPieces(workspace, pieces)


def set_aside(workspace: Workspace, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """Gives the table of these valid batches. Where memory is bounded, it is mapped from a file."""
    if not workspace.is_bounded:
        return pa.Table.from_batches(list(batches), schema)
    spool = Spool(workspace)
    with pa.ipc.new_stream(pa.PythonFile(SpoolFile(spool), "w"), schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return pa.ipc.open_stream(spool.mapped()).read_all()


def _slices(table: pa.Table, piece_bytes: int, limit: int) -> Iterator[tuple[int, int, int]]:
    """Gives where each starts and stops, and its bytes. The rows of one batch count as equal."""
    start = stop = size = 0
    for batch in filter(len, table.to_batches()):
        row_bytes, left = 1 + sum(expanded_size(each, limit) for each in batch.columns) // len(batch), len(batch)
        while left:
            rows = min(left, -((size - piece_bytes) // row_bytes))
            stop, size, left = stop + rows, size + rows * row_bytes, left - rows
            if size >= piece_bytes:
                yield start, stop, size
                start, size = stop, 0
    if size:
        yield start, stop, size


def field_names(fields: Iterable[pa.Field]) -> Iterator[str]:
    """Gives the names of the columns, and of the fields inside them."""
    for field in fields:
        yield field.name
        yield from field_names(map(field.type.field, range(field.type.num_fields)))


def expanded_size(values: pa.Array, max_unpacked_bytes: int) -> int:
    """Gives the bytes that a valid array takes once each of its values stands by itself."""
    if not has_part(values.type, _shares_values):
        return max(int(values.nbytes), len(values) * BYTES_PER_VALUE)
    return int(_sizes(values, max_unpacked_bytes).sum())


def _shares_values(kind: pa.DataType) -> bool:
    """Tells the types in which few bytes can stand for many values."""
    sharing = pa.DictionaryType | pa.RunEndEncodedType | pa.ListViewType | pa.LargeListViewType | pa.BaseExtensionType
    is_weightless = kind in (pa.null(), pa.struct([]), pa.binary(0)) or getattr(kind, "list_size", None) == 0
    return isinstance(kind, sharing) or kind in _VIEWS or is_weightless


def _sizes(values: pa.Array, limit: int) -> Any:
    """Gives each value's bytes in an array of floats, which cannot overflow."""
    check_unpacked_size(len(values) * BYTES_PER_VALUE, limit)
    kind, sizes = values.type, np.full(len(values), float(BYTES_PER_VALUE))
    if values.null_count == len(values) and not kind.num_fields:
        return sizes
    if isinstance(kind, pa.BaseExtensionType):
        return _sizes(values.storage, limit)
    if pa.types.is_dictionary(kind):
        return _sizes(values.dictionary, limit)[values.indices.fill_null(0).to_numpy()]
    if pa.types.is_run_end_encoded(kind):
        runs = np.searchsorted(values.run_ends.to_numpy(), values.offset + np.arange(len(values)), "right")
        return _sizes(values.values, limit)[runs]
    if pa.types.is_struct(kind):
        return sum((_sizes(values.field(position), limit) for position in range(kind.num_fields)), sizes)
    if pa.types.is_union(kind):  # It is refused later, by its column's name.
        return sizes
    if kind.num_fields:
        starts, ends = _bounds(values)
        totals = np.concatenate(([0], _sizes(values.values, limit).cumsum()))
        return sizes + totals[ends] - totals[starts]
    if kind in _VIEWS:
        lengths = np.frombuffer(values.buffers()[1], np.int32, 4 * (values.offset + len(values)))[
            4 * values.offset :: 4
        ]
        return sizes + lengths * np.asarray(values.is_valid())
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return sizes + pc.binary_length(values).fill_null(0).to_numpy()
    return np.maximum(sizes, kind.bit_width // 8)


def _bounds(lists: pa.Array) -> tuple[Array, Array]:
    if pa.types.is_fixed_size_list(lists.type):
        starts = (lists.offset + np.arange(len(lists))) * lists.type.list_size
        return starts, starts + lists.type.list_size
    offsets = lists.offsets.to_numpy().astype(np.int64)
    if isinstance(lists, pa.ListViewArray | pa.LargeListViewArray):
        return offsets, offsets + lists.sizes.to_numpy()
    return offsets[:-1], offsets[1:]
