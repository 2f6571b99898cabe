"""Changes documents that are JSON text, and leaves every byte of their other values as it is."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT, field_kinds
from nearkin.documents.fields import decode_verbatim, key_for
from nearkin.engine.json.members import OBJECT
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import TEXT, concatenate, encoded, first_bytes


def as_objects(documents: pa.Array, text_field: str) -> pa.Array:
    """Makes an object of each document that is only its text."""
    is_object = first_bytes(documents) == OBJECT
    if is_object.all():
        return documents
    return pc.if_else(is_object, documents, concatenate("{" + _key(text_field), documents, "}"))


def with_member(objects: pa.Array, name: str, values: pa.Array) -> pa.Array:
    """Sets a member in each object. A new one goes last."""
    fields = JsonFields(objects)
    opened = pc.binary_slice(objects.view(pa.large_binary()), 0, -1).view(TEXT)
    changed = concatenate(opened, _commas(fields), _key(name), values, "}")
    if not (has_it := field_kinds(fields, name) != ABSENT).any():
        return changed
    pairs = zip(
        map(decode_verbatim, objects.filter(has_it).to_pylist()), values.filter(has_it).to_pylist(), strict=True
    )
    replaced = [members | {key_for(name, members) or name: msgspec.Raw(value)} for members, value in pairs]
    return pc.replace_with_mask(changed, pa.array(has_it), encoded(replaced))


def with_first_member(objects: JsonFields, name: str, values: pa.Array) -> pa.Array:
    """Puts a new member at the start of each object."""
    rest = pc.binary_replace_slice(objects.texts, 0, 1, "")
    return concatenate("{" + _key(name), values, _commas(objects), rest)


def _key(name: str) -> str:
    return msgspec.json.encode(name).decode() + ":"


def _commas(objects: JsonFields) -> pa.Array:
    return pc.if_else(np.diff(objects.members.offsets) > 0, pa.scalar(",", TEXT), pa.scalar("", TEXT))
