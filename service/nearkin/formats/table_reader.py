"""Turns an Arrow table into records, whether it came as Parquet, as an Arrow file or as a data frame."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.header import column_names
from nearkin.formats.nested import has_part
from nearkin.formats.records import Records
from nearkin.formats.upload import check_unpacked_size

BYTES_PER_VALUE = 4
"""The least that a value counts for, though a null or a repeated number may take no room in a file."""

_VIEWS = (pa.string_view(), pa.binary_view())


def read_table(table: pa.Table, wanted_columns: tuple[str, ...] = ()) -> Records:
    """Names stay as they are, so that the schema comes back equal. Only one that is repeated has to change."""
    names = column_names(dict(enumerate(table.column_names, 1)), wanted_columns, is_verbatim=True)
    schema = pa.schema(map(pa.Field.with_name, table.schema, names), table.schema.metadata)
    return Records.of_table(pa.table(table.columns, schema=schema), lambda index: f"row {index + 1}")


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
