"""Carries an edit of a row's JSON back to the typed row, whose JSON does not tell all: bytes, NaN, a cell's format."""

from contextlib import suppress

import msgspec
import pyarrow as pa

from nearkin.formats.columns import CELL_DETAILS, is_cells, original_schema, plain
from nearkin.formats.json_text import TEXT, as_json_column, is_text, json_texts
from nearkin.formats.json_values import MisfitError, parsed, value_kinds
from nearkin.formats.nested import children_of, lacks_required

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def edited_row(row: pa.StructArray, json: pa.Array) -> pa.StructArray:
    """Gives the one struct whose JSON is the one object in `json`. A value whose JSON is as before is not touched."""
    known = {field.name: (field, value) for field, value in zip(row.type, row.flatten(), strict=True)}
    fields, values = [], []
    for name, member in _members(json[0].as_py()).items():
        text = pa.array([bytes(member)], TEXT)
        field, old = known.get(name) or (pa.field(name, pa.null()), None)
        value = as_json_column(text) if old is None else _edited(old, text)
        # A field's metadata tells how to restore values of its own type alone.
        is_alike = value.type == field.type and not lacks_required(value, original_schema(field)[0].type)
        fields.append(field if is_alike else pa.field(name, value.type))
        values.append(value)
    return pa.StructArray.from_arrays(values, fields=fields)


def _edited(old: pa.Array, json: pa.Array) -> pa.Array:
    """A new value takes the old one's type if it fits, and otherwise stays JSON."""
    if (before := json_texts(old)).equals(json):
        return old
    kinds = bytes([*value_kinds(before), *value_kinds(json)])
    if is_cells(old.type):
        value = _edited(plain(old), json)
        return _with_format_of(old, value) if kinds == b"--" else value
    if kinds == b"{{" and _members(json[0].as_py()):
        if pa.types.is_struct(old.type):
            return edited_row(old, json)
        if pa.types.is_map(old.type) and is_text(old.type.key_type):
            return _edited_map(old, json)
    with suppress(MisfitError):
        return parsed(json, old.type)
    return as_json_column(json)


def _edited_map(old: pa.MapArray, json: pa.Array) -> pa.Array:
    keys, items = children_of(old)[0].flatten()
    known = {key: items[place : place + 1] for place, key in enumerate(keys.to_pylist())}
    members = _members(json[0].as_py())
    values = [
        _edited(known.get(key, pa.nulls(1, items.type)), pa.array([bytes(member)], TEXT))
        for key, member in members.items()
    ]
    if any(value.type != items.type for value in values):
        return pa.StructArray.from_arrays(values, list(members))
    new_keys = pa.array(list(members), keys.type)
    return pa.MapArray.from_arrays([0, len(values)], new_keys, pa.concat_arrays(values), old.type)


def _with_format_of(cell: pa.StructArray, number: pa.Array) -> pa.StructArray:
    """A new price is still shown as a price. The link belonged to the old value."""
    details = pa.array([{"format": cell.field("cell").field("format")[0].as_py()}], CELL_DETAILS)
    return pa.StructArray.from_arrays([number, details], cell.type.names)
