"""Arrow arrays as JSON text, a column at a time, so that no row becomes a Python object."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.json.quoting import QUOTE, json_objects, quoted, read_only, unquoted
from nearkin.formats.columns import plain
from nearkin.formats.json_fields import TEXT as TEXT
from nearkin.formats.json_fields import array_items, spans
from nearkin.formats.times import iso_texts

JSON = pa.json_(TEXT)
"""The type of a column that holds JSON already: ids, which are strings or integers, and documents."""

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_TIMES = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time)
_LISTS = (pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def as_json_column(texts: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(JSON, texts if texts.type == TEXT else texts.cast(TEXT))


def json_column(values: Sequence[object]) -> pa.Array:
    """For values that come back as they were sent, and may be of several types."""
    return as_json_column(encoded(values))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType) and not pa.types.is_map(kind)


def as_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch(list(map(whole, table.columns)), schema=table.schema)


def whole(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy a single chunk, and cannot make an empty column that has JSON inside a list."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks() if len(column) else pa.nulls(0, column.type)


def json_texts(values: pa.Array) -> pa.Array:
    """Writes each value as JSON text. Times follow ISO 8601, and bytes that are no UTF-8 become base64."""
    values = plain(values)
    texts = _unless_null(values)
    return pc.if_else(values.is_null(), pa.scalar("null", TEXT), texts) if values.null_count else texts


def _unless_null(values: pa.Array) -> pa.Array:
    kind = values.type
    if kind == JSON:
        return values.storage
    if is_text(kind) or pa.types.is_string_view(kind):
        return quoted(values.cast(TEXT))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return values.cast(TEXT)
    if pa.types.is_decimal(kind):
        return _without_exponents(values.cast(TEXT))
    if pa.types.is_floating(kind):
        # Arrow would write 1.0 as 1, which a client parses as an integer, and NaN as no JSON at all.
        return _numbers(orjson.dumps(values.to_numpy(zero_copy_only=False), option=orjson.OPT_SERIALIZE_NUMPY))
    if any(is_time(kind) for is_time in _TIMES):
        return quoted(iso_texts(values))
    if pa.types.is_dictionary(kind):
        if len(values.dictionary) > len(values):
            return json_texts(values.dictionary.take(values.indices))
        return json_texts(values.dictionary).take(values.indices)
    if pa.types.is_struct(kind):
        return _objects(values)
    if pa.types.is_map(kind):
        keys, items = _children(values).flatten()
        return json_objects(_keys(keys), json_texts(items), values.offsets.to_numpy() - values.offsets[0].as_py())
    if is_list(kind):
        return concatenate("[", _comma_separated(values, json_texts(_children(values))), "]")
    if isinstance(kind, _LISTS):
        sizes = pc.list_value_length(values).fill_null(0).to_numpy()
        return json_texts(pa.LargeListArray.from_arrays(np.concatenate([[0], sizes.cumsum()]), values.flatten()))
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        storage = values.storage
        return storage.cast(TEXT) if isinstance(kind, pa.JsonType) else json_texts(storage)
    if pa.types.is_duration(kind) and kind.unit == "ns":
        values = values.cast(pa.duration("us"), safe=False)
    return encoded(list(map(_text_if_utf8, values.to_pylist())))


def _without_exponents(decimals: pa.Array) -> pa.Array:
    """Arrow writes a zero with 18 places as 0E-18, which nobody would know for an amount."""
    has_exponent = pc.match_substring(decimals, "E").fill_null(False)
    distinct = decimals.filter(has_exponent).dictionary_encode()
    spelt = pa.array([f"{Decimal(text):f}" for text in distinct.dictionary.to_pylist()], TEXT)
    return pc.replace_with_mask(decimals, has_exponent, spelt.take(distinct.indices))


def _text_if_utf8(value: object) -> object:
    """Older writers of Parquet do not mark their text as text."""
    with suppress(UnicodeError):
        return value.decode() if isinstance(value, bytes) else value
    return value


def _objects(structs: pa.StructArray) -> pa.Array:
    parts: list[str | pa.Array] = []
    for field, column in zip(structs.type, structs.flatten(), strict=True):
        key = msgspec.json.encode(field.name).decode()
        parts += [("," if parts else "{") + key + ":", json_texts(column)]
    return concatenate(*parts, "}") if parts else pa.repeat(pa.scalar("{}", TEXT), len(structs))


def _keys(keys: pa.Array) -> pa.Array:
    if is_text(keys.type):
        return keys.cast(TEXT)
    texts = json_texts(keys)
    return pc.if_else(first_bytes(texts) == QUOTE, unquoted(texts), texts)


def _numbers(array: bytes) -> pa.Array:
    """Cuts a JSON array of numbers at its commas."""
    if array == b"[]":
        return pa.array([], TEXT)
    commas = np.flatnonzero(np.frombuffer(array, np.uint8) == ord(","))
    edges = np.concatenate([[1], np.stack([commas, commas + 1], axis=1).ravel(), [len(array) - 1]])
    return spans(pa.py_buffer(array), edges, pa.array(np.arange(0, len(edges), 2)))


def first_bytes(texts: pa.Array) -> Array:
    """Gives each text's first byte, which tells a JSON value's type, or 0 for a null or an empty text."""
    data, offsets = read_only(texts)
    firsts = np.zeros(len(texts), np.uint8)
    (filled,) = (offsets[1:] > offsets[:-1]).nonzero()
    firsts[filled] = data[offsets[filled]]
    return firsts


def concatenate(*parts: str | pa.Array) -> pa.Array:
    columns = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*columns)


def joined(texts: pa.Array, separator: str) -> bytes:
    if not separator or len(texts) == 1:
        data, offsets = read_only(texts)
        return data[offsets[0] : offsets[-1]].tobytes()
    everything = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return bytes(pc.binary_join(everything, pa.scalar(separator, TEXT))[0].as_buffer())


def encoded(values: Sequence[object]) -> pa.Array:
    """Writes each Python value as JSON text."""
    return array_items(_ENCODER.encode(values if isinstance(values, list) else list(values)))


def decoded(texts: pa.Array) -> list[Any]:
    """Reads each JSON text as a Python value."""
    values: list[Any] = msgspec.json.decode(b"[%b]" % joined(texts, ","))
    return values


def _children(lists: pa.Array) -> pa.Array:
    # `values` ignores a slice's bounds.
    return lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]


def _comma_separated(lists: pa.Array, items: pa.Array) -> pa.Array:
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets - offsets[0], items), pa.scalar(",", TEXT))
