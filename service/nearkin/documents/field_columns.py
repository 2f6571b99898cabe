"""Finds a named field in a chunk of documents, and gives it as a column.

A name is looked for as it is spelt, then as a path such as author.name, and then in any letter case. In a column of
JSON, a null means that the document lacks the field. In any other column, it is the value null.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.fields import MISSING, as_text, key_for, keys_like
from nearkin.engine.arrays import Array
from nearkin.engine.json.members import NULL, OBJECT
from nearkin.engine.json.quoting import QUOTE, unquoted
from nearkin.formats.columns import ERROR_VALUES, plain
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import JSON, TEXT, as_json_column, decoded, first_bytes, is_text, json_texts
from nearkin.formats.records import Chunk

ABSENT = 0


def names_in(chunk: Chunk) -> list[str]:
    return chunk.names if isinstance(chunk, JsonFields) else chunk.type.names


def field_column(chunk: Chunk, name: str, is_text: bool = False) -> pa.Array:
    """A document that is no object is the value of the field that `is_text`."""
    if isinstance(chunk, JsonFields):
        return as_json_column(_json_field(chunk, name, is_text))
    if (key := key_for(name, chunk.type.names)) is not None:
        values = plain(chunk.field(key))
        return as_json_column(json_texts(values)) if values.type == JSON else values
    return as_json_column(_nested_field(chunk, name))


def field_kinds(chunk: Chunk, name: str, is_text: bool = False) -> Array:
    """Gives the first byte of each value's JSON, which tells its type, or ABSENT. A text column has only strings."""
    if isinstance(chunk, JsonFields) and (kinds := chunk.kinds(name)).all():
        return kinds
    if isinstance(chunk, JsonFields) and not chunk.names:  # bare texts, as most small requests have
        return np.where(is_text & (chunk.members.kinds != OBJECT), chunk.members.kinds, np.uint8(ABSENT))
    values = field_column(chunk, name, is_text)
    if values.type == TEXT:
        return np.full(len(values), QUOTE, np.uint8)
    return first_bytes(values.storage if values.type == JSON else json_texts(values))


def as_texts(values: pa.Array) -> pa.Array:
    """Gives what `texts_of` makes of each value."""
    texts = _as_texts(values)
    if not (first_bytes(texts) == ord("#")).any():
        return texts
    return pc.if_else(pc.is_in(texts, pa.array(ERROR_VALUES, TEXT)), pa.scalar("", TEXT), texts)


def _as_texts(values: pa.Array) -> pa.Array:
    """Python sees only the values that are no strings, and each of them once."""
    if is_text(values.type):
        return values.cast(TEXT).fill_null("") if values.null_count else values.cast(TEXT)
    json = json_texts(values)
    kinds = first_bytes(json)
    if not (is_other := (kinds != QUOTE) & (kinds != NULL)).any():
        return unquoted(json)
    others = json.filter(is_other).dictionary_encode()
    texts = pa.array(list(map(as_text, decoded(others.dictionary))), TEXT).take(others.indices)
    return pc.replace_with_mask(unquoted(json), pa.array(is_other), texts)


def distinct_texts(values: pa.Array) -> tuple[pa.Array, Array]:
    """Gives the distinct values as JSON text, and each row's place among them: -1 where it lacks the field."""
    if is_text(values.type) or pa.types.is_integer(values.type) or pa.types.is_temporal(values.type):
        distinct = values.dictionary_encode("encode")
        return json_texts(distinct.dictionary), distinct.indices.to_numpy()
    distinct = (values.storage if values.type == JSON else json_texts(values)).dictionary_encode()
    return distinct.dictionary, distinct.indices.fill_null(-1).to_numpy()


def distinct_values(values: pa.Array) -> tuple[list[Any], Array]:
    """Gives the distinct values, of which the last is MISSING, and each row's place among them."""
    texts, codes = distinct_texts(values)
    return [*decoded(texts), MISSING], np.where(codes < 0, len(texts), codes)


def _json_field(chunk: JsonFields, name: str, is_text: bool) -> pa.Array:
    values = chunk.column(name)
    if values.null_count and "." in name:
        values = pc.coalesce(values, _nested_field(chunk, name))
    if values.null_count and (alike := [key for key in keys_like(name, chunk.names) if key != name]):
        values = pc.coalesce(values, chunk.first_of(alike))
    if values.null_count and is_text:
        values = pc.if_else(chunk.members.kinds == OBJECT, values, pc.ascii_trim_whitespace(chunk.texts))
    return values


def _nested_field(chunk: Chunk, name: str) -> pa.Array:
    outer, dot, inner = name.partition(".")
    if not dot or key_for(outer, names_in(chunk)) is None:
        return pa.nulls(len(chunk), TEXT)
    return _json_field(JsonFields(json_texts(field_column(chunk, outer))), inner, is_text=False)
