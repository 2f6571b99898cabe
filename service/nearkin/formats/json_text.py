"""Arrow arrays as JSON text, a column at a time, so that no row becomes a Python object."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
JSON = pa.json_(TEXT)
"""The type of a column that holds JSON already: ids, which are strings or integers, and documents."""


def as_json_column(texts: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(JSON, texts.cast(TEXT))


def json_column(values: Sequence[object]) -> pa.Array:
    """For values that come back as they were sent, and may be of several types."""
    return as_json_column(encoded(values))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType) and not pa.types.is_map(kind)


def as_batch(table: pa.Table) -> pa.RecordBatch:
    # `combine_chunks` cannot make an empty column that has JSON inside a list.
    columns = [column.combine_chunks() if len(column) else pa.nulls(0, column.type) for column in table.columns]
    return pa.record_batch(columns, schema=table.schema)


def json_texts(values: pa.Array) -> pa.Array:
    """Each value as JSON text. Takes JSON, strings, numbers, booleans, structs, lists and maps."""
    kind = values.type
    if kind == JSON:
        texts = values.storage
    elif pa.types.is_struct(kind):
        parts: list[str | pa.Array] = []
        for field, column in zip(kind, values.flatten(), strict=True):
            key = msgspec.json.encode(field.name).decode()
            parts += [("," if parts else "{") + key + ":", json_texts(column)]
        texts = concatenate(*parts, "}")
    elif pa.types.is_map(kind):
        keys, items = _children(values).flatten()
        members = concatenate(json_texts(keys), ":", json_texts(items))
        texts = concatenate("{", _comma_separated(values, members), "}")
    elif is_list(kind):
        texts = concatenate("[", _comma_separated(values, json_texts(_children(values))), "]")
    elif is_text(kind):
        distinct = values.dictionary_encode()
        texts = encoded(distinct.dictionary.to_pylist()).take(distinct.indices)
    elif pa.types.is_floating(kind):
        # Arrow would write 1.0 as 1, which a client parses as an integer, and NaN as no JSON at all.
        texts = encoded(values.to_numpy(zero_copy_only=False).tolist())
    else:
        texts = values.cast(TEXT)
    return pc.if_else(values.is_null(), pa.scalar("null", TEXT), texts) if values.null_count else texts


def concatenate(*parts: str | pa.Array) -> pa.Array:
    columns = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*columns)


def joined(texts: pa.Array, separator: str) -> bytes:
    everything = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return bytes(pc.binary_join(everything, pa.scalar(separator, TEXT))[0].as_buffer())


def encoded(values: Sequence[object]) -> pa.Array:
    """Each Python value as JSON text."""
    lines = msgspec.json.Encoder().encode_lines(values)
    line_ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
    offsets = np.concatenate(([0], line_ends - np.arange(len(values))), dtype=np.int64)
    characters = lines.replace(b"\n", b"")
    return pa.LargeStringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(characters))


def _children(lists: pa.Array) -> pa.Array:
    # `values` ignores a slice's bounds.
    return lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]


def _comma_separated(lists: pa.Array, items: pa.Array) -> pa.Array:
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets - offsets[0], items), pa.scalar(",", TEXT))
