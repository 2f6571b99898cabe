"""Remembers a categorical column's categories, and their order, while its values are stored as plain ones."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

CATEGORIES = b"nearkin:categories"
"""The key of a field's metadata that lists them in JSON, each as its text or else as the digest of its text."""

_MOST_BYTES = 1 << 16
"""Every batch carries the list, so a longer one is left out, and its categories come back sorted."""


def listed(column: pa.ChunkedArray) -> dict[bytes, bytes]:
    """Gives the metadata for a column of a dictionary type."""
    try:
        names = pa.chunked_array([chunk.dictionary for chunk in column.chunks], column.type.value_type)
        names = names.cast(pa.large_string()).unique().drop_null()
    except pa.ArrowException:  # Bytes and nested values have no text.
        return {}
    return {CATEGORIES: msgspec.json.encode(names.to_pylist())} if names.nbytes <= _MOST_BYTES else {}


def concealed(field: pa.Field, column: pa.ChunkedArray | None = None) -> pa.Field:
    """Lists the categories that a column uses, or else all, by digests, which are enough to put values in order."""
    if not (categories := _categories(field)):
        return field
    chosen = set(categories if column is None else column.unique().cast(pa.large_string()).to_pylist())
    return _listing(field, [_digest(name) if isinstance(name, str) and name in chosen else name for name in categories])


def are_spelt_out(kind: pa.DataType) -> bool:
    """Says whether these rows list some category by its text."""
    return pa.types.is_struct(kind) and any(isinstance(name, str) for field in kind for name in _categories(field))


def united(fields: Sequence[pa.Field]) -> pa.Field:
    """Gives the first field, with the categories of all."""
    return _listing(fields[0], list(dict.fromkeys(name for field in fields for name in _categories(field))))


def dictionary_of(fields: Iterable[pa.Field], values: pa.ChunkedArray) -> pa.Array:
    """Gives the categories that the fields list, in their order, and then the other values, sorted."""
    used = values.unique().drop_null()
    used = used.take(pc.sort_indices(used))
    if not (categories := [name for field in fields for name in _categories(field)]):
        return used
    names = {_digest(name): name for name in used.cast(pa.large_string()).to_pylist()}
    known = pa.array([names.get(name) if isinstance(name, int) else name for name in categories], pa.large_string())
    return pa.concat_arrays([known.drop_null().cast(used.type), used]).unique()


def _categories(field: pa.Field) -> list[str | int]:
    return msgspec.json.decode((field.metadata or {}).get(CATEGORIES, b"[]"), type=list[str | int])


def _listing(field: pa.Field, categories: list[str | int]) -> pa.Field:
    if not categories:
        return field
    listing = msgspec.json.encode(categories)
    return field.with_metadata(
        (field.metadata or {}) | {CATEGORIES: listing if len(listing) <= 4 * _MOST_BYTES else b"[]"}
    )


def _digest(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=4).digest())
