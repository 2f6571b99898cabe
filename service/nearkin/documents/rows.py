"""A result's table, as it is cut to be stored and read.

A column that repeats ids or terms may hold them in a dictionary, also inside its lists, maps and structs. They stay so
until a few rows are read, since the repeated strings may be a hundred times the size of the table.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

import pyarrow as pa

from nearkin.engine.text.strings import Strings
from nearkin.formats.json_text import JSON, TEXT, as_batch, as_json_column
from nearkin.formats.overlap import in_order
from nearkin.formats.records import RAW_JSON

SLICE_BYTES = 2 << 20
_MOST_EXPANDED_BYTES = 100 * SLICE_BYTES
"""Of a stored slice. That bounds its dictionaries, which every page of it has to load."""
_SAMPLE = 1000


class Rows(Protocol):
    """A table as its analysis made it."""

    def __len__(self) -> int: ...

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        """At least one, which may have no rows."""


def batches_of(table: pa.Table) -> Iterator[pa.RecordBatch]:
    """Gives the rows with no dictionaries, a slice at a time. An empty table has one batch too, for its columns."""
    own, repeated = _sizes(table)
    return (as_batch(_changed(some, _expanded)) for some in _slices(table, (own + repeated) / SLICE_BYTES))


def slices_to_store(table: pa.Table) -> list[pa.Table]:
    """Cuts the table into slices, each with dictionaries of only the values that it uses."""
    own, repeated = _sizes(table)
    slices = _slices(table, max(own / SLICE_BYTES, repeated / _MOST_EXPANDED_BYTES))
    return list(in_order(lambda some: _changed(some, _compacted), slices))


def _slices(table: pa.Table, count: float) -> list[pa.Table]:
    size = max(1, int(len(table) / max(count, 1)))
    return [table.slice(start, size) for start in range(0, len(table), size)] or [table]


def _sizes(table: pa.Table) -> tuple[int, float]:
    """Gives the bytes without the dictionaries, and an estimate of those that their strings take when repeated."""
    repeated = 0.0

    def indices_of(coded: pa.DictionaryArray) -> pa.Array:
        nonlocal repeated
        if len(codes := coded.indices.drop_null().to_numpy()):
            strings = coded.dictionary.storage if coded.dictionary.type == JSON else coded.dictionary
            offsets, sample = Strings.of(strings).offsets, codes[:: len(codes) // _SAMPLE + 1]
            repeated += len(codes) * (offsets[sample + 1] - offsets[sample] + offsets.itemsize).mean()
        return coded.indices

    return _changed(table, indices_of).nbytes, repeated


def _expanded(coded: pa.DictionaryArray) -> pa.Array:
    values = coded.dictionary.take(coded.indices)
    return as_json_column(values.view(TEXT)) if values.type == RAW_JSON else values


def _compacted(coded: pa.DictionaryArray) -> pa.Array:
    used = coded.indices.dictionary_encode()
    values = coded.dictionary.take(used.dictionary)
    if values.type == JSON:  # Arrow cannot read a dictionary of an extension type back
        values = values.storage.view(RAW_JSON)
    return pa.DictionaryArray.from_arrays(used.indices, values, safe=False)


def _changed(table: pa.Table, change: Callable[[pa.DictionaryArray], pa.Array]) -> pa.Table:
    """Replaces each dictionary array in the table. No list, map or struct that holds one is null."""

    def changed(array: pa.Array) -> pa.Array:
        if isinstance(array, pa.DictionaryArray):
            return change(array)
        if not _has_dictionary(array.type):
            return array
        if isinstance(array, pa.StructArray):
            return pa.StructArray.from_arrays(list(map(changed, array.flatten())), array.type.names)
        offsets = array.offsets.to_numpy()
        offsets, items = offsets - offsets[0], changed(array.values[offsets[0] : offsets[-1]])
        return type(array).from_arrays(offsets, *(items.flatten() if isinstance(array, pa.MapArray) else [items]))

    for place, column in enumerate(table.columns):
        if _has_dictionary(column.type):
            chunks = column.chunks or [pa.nulls(0, column.type)]
            table = table.set_column(place, table.field(place).name, pa.chunked_array(list(map(changed, chunks))))
    return table


def _has_dictionary(kind: pa.DataType) -> bool:
    children = (kind.field(place).type for place in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(map(_has_dictionary, children))
