"""Finds bytes that are no text in a typed column."""

from bisect import bisect_left

import pyarrow as pa

from nearkin.formats.nested import children_of, has_part


def first_undecodable(column: pa.ChunkedArray) -> int | None:
    """Gives the first row that has bytes which are not UTF-8, also inside a list. Arrow does not say which it is."""
    if not has_part(column.type, _is_binary) or _is_utf8(values := column.combine_chunks()):
        return None
    return bisect_left(range(len(values)), True, key=lambda row: not _is_utf8(values[: row + 1]))


def _is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind))


def _is_utf8(values: pa.Array) -> bool:
    if not _is_binary(values.type):
        return not values.type.num_fields or all(map(_is_utf8, children_of(values)))
    try:
        values.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
