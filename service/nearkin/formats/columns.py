"""Holds a user's table as one struct a row, and gives it back with the schema that it came with.

Inside the struct every type is plain, so that a few rows can be stored without the rest: a slice of a dictionary or of
a view would carry the other rows' text along. The type that a column came with rides in its field's metadata.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.formats import categories
from nearkin.formats.nested import child_types, children_of, has_part, with_children
from nearkin.formats.table_metadata import Metadata, assembled, shares
from nearkin.schema.errors import Code, Problem, shown

CELL_DETAILS = pa.struct({"number": pa.float64(), "format": pa.large_string(), "link": pa.large_string()})
"""What a workbook's cell has beside its value: the number behind a date or a code, its number format, and its link."""

ERROR_FORMAT = "#error"
"""Stands for the format of a cell whose value is an error such as #N/A, and no text."""

ERROR_VALUES = frozenset({"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"})
"""As a document's text these count as blank. They are known by their spelling, since JSON does not mark them."""

_ORIGINAL = b"nearkin:original"
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_STRINGS = (pa.string(), pa.string_view(), *_BYTES)
_JSON = pa.json_(pa.large_string())


def as_struct(table: pa.Table, kind: pa.StructType | None = None) -> pa.ChunkedArray:
    """Gives each row as a struct with a field for each column. For a slice, `kind` is its table's `struct_type`."""
    columns = list(map(_stored_column, table.schema, table.columns))
    if kind is None:
        kind = pa.struct(map(_stored_field, table.schema, table.columns, columns, shares(table.schema)))
    columns = [
        pa.chunked_array([restored(chunk, field.type) for chunk in column.chunks], field.type)
        for field, column in zip(kind, columns, strict=True)
    ]
    batches = pa.table(columns, schema=pa.schema(kind)).to_batches()
    return pa.chunked_array([batch.to_struct_array() for batch in batches], kind)


def struct_type(table: pa.Table) -> pa.StructType:
    """Gives the type of `as_struct`, without making the rows. Only a column of bytes depends on its values."""
    columns = [
        column
        if has_part(column.type, lambda kind: kind in _BYTES or isinstance(kind, pa.BaseExtensionType))
        else pa.chunked_array([chunk[:0] for chunk in column.chunks], column.type)
        for column in table.columns
    ]
    stored = map(_stored_column, table.schema, columns)
    return pa.struct(map(_stored_field, table.schema, columns, stored, shares(table.schema)))


def _stored_column(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pa.chunked_array(_stored(column.chunks or [pa.nulls(0, column.type)]))
    except (pa.ArrowNotImplementedError, msgspec.DecodeError):
        detail = f"The column {shown(field.name)} has the type {shown(str(field.type))}, which cannot be read."
        raise Problem(Code.INVALID_FILE, f"{detail} Convert it to text, or leave it out.") from None


def _stored_field(field: pa.Field, column: pa.ChunkedArray, stored: pa.ChunkedArray, share: Metadata) -> pa.Field:
    metadata = categories.listed(column) if pa.types.is_dictionary(field.type) else {}
    original = pa.schema([field if _can_restore(stored, field.type) else field.with_type(stored.type)], share or None)
    if not original.equals(pa.schema([(field.name, stored.type)]), check_metadata=True):
        metadata[_ORIGINAL] = base64.b64encode(original.serialize())
    return pa.field(field.name, stored.type, metadata=metadata or None)


def as_table(structs: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Undoes `as_struct`. A workbook's cells become their values."""
    fields, columns, metadata = [], [], {}
    for stored, column in zip(structs.type, pa.chunked_array(structs).flatten(), strict=True):
        original, values = original_schema(stored), plain(column)
        field = original[0].with_nullable(original[0].nullable or values.null_count > 0)
        dictionary = categories.dictionary_of([stored], values) if pa.types.is_dictionary(field.type) else None
        fields.append(field)
        columns.append(pa.chunked_array([restored(each, field.type, dictionary) for each in values.chunks], field.type))
        metadata[field.name] = original.metadata or {}
    return pa.table(columns, schema=pa.schema(fields, assembled(metadata)))


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Gives the values alone of a workbook's cells. Any other column is plain already."""
    return pc.struct_field(column, "value") if is_cells(column.type) else column


def is_cells(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.names == ["value", "cell"] and kind["cell"].type == CELL_DETAILS)


def without_categories(structs: pa.ChunkedArray) -> pa.ChunkedArray:
    """Takes the rows' values out of the metadata, where they would outlive a row that is deleted."""
    if not pa.types.is_struct(structs.type):
        return structs
    return retyped(structs, pa.struct(map(categories.concealed, structs.type, structs.flatten())))


def signature(kind: pa.DataType) -> bytes:
    """Is equal for rows that have the same columns and types, whatever their categories and their table's notes."""
    if not pa.types.is_struct(kind):
        return b""
    fields = [field for stored in kind for field in (stored.remove_metadata(), original_schema(stored)[0])]
    return bytes(pa.schema(fields).serialize())


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """Gives a type that holds the rows of all these, with the first one's notes, if they have one signature."""
    if not pa.types.is_struct(kinds[0]) or len(set(map(signature, kinds))) > 1:
        return None
    return pa.struct(map(categories.united, zip(*kinds, strict=True)))


def retyped(structs: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Takes a type that differs only in its fields' metadata."""
    return pa.chunked_array([with_children(chunk, children_of(chunk), kind) for chunk in structs.chunks], kind)


def original_schema(stored: pa.Field) -> pa.Schema:
    """Gives the one field that a struct's field came as, with its share of its table's metadata."""
    if is_cells(stored.type):
        return pa.schema([(stored.name, stored.type["value"].type)])
    if encoded := (stored.metadata or {}).get(_ORIGINAL):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded)))
        return schema.set(0, schema[0].with_name(stored.name))
    return pa.schema([(stored.name, stored.type)])


def restored(values: pa.Array, kind: pa.DataType, dictionary: pa.Array | None = None) -> pa.Array:
    """Gives stored values the type that they came with. Categories come in the order of `dictionary`."""
    if values.type.equals(kind, check_metadata=True):
        return values
    if pa.types.is_dictionary(kind):
        dictionary = values.unique().drop_null() if dictionary is None else dictionary
        indices = pc.index_in(values, dictionary).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(indices, restored(dictionary, kind.value_type), ordered=kind.ordered)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, restored(values, kind.storage_type))
    if pa.types.is_run_end_encoded(kind):
        runs = pc.run_end_encode(values, run_end_type=kind.run_end_type)
        return pa.RunEndEncodedArray.from_arrays(runs.run_ends, restored(runs.values, kind.value_type), kind)
    if pa.types.is_nested(kind):
        return with_children(values, list(map(restored, children_of(values), child_types(kind))), kind)
    return values.cast(kind)


def _can_restore(stored: pa.ChunkedArray, kind: pa.DataType) -> bool:
    """Arrow cannot make categories of nested values, such as the intervals of `pandas.cut`."""
    with suppress(pa.ArrowNotImplementedError):
        restored(stored.chunk(0)[:0], kind)
        return True
    return False


def _stored(chunks: list[pa.Array]) -> list[pa.Array]:
    kind = chunks[0].type
    if pa.types.is_dictionary(kind):
        dictionaries = _stored([chunk.dictionary for chunk in chunks])
        return [values.take(chunk.indices) for values, chunk in zip(dictionaries, chunks, strict=True)]
    if pa.types.is_run_end_encoded(kind):
        values = _stored([chunk.values for chunk in chunks])
        runs = [pa.RunEndEncodedArray.from_arrays(c.run_ends, own) for c, own in zip(chunks, values, strict=True)]
        return [pc.run_end_decode(own.slice(c.offset, len(c))) for c, own in zip(chunks, runs, strict=True)]
    if isinstance(kind, pa.BaseExtensionType):
        return chunks if kind == pa.uuid() else _stored([chunk.storage for chunk in chunks])
    if kind in _STRINGS:
        # Older writers do not mark their text as text.
        with suppress(pa.ArrowInvalid):
            return [chunk.cast(pa.large_string()) for chunk in chunks]
        return [chunk.cast(pa.large_binary()) for chunk in chunks]
    if pa.types.is_union(kind):
        raise pa.ArrowNotImplementedError
    if is_cells(kind) and kind["value"].type == _JSON:
        return [_checked(chunk) for chunk in chunks]
    if not kind.num_fields:
        return chunks
    children = [_stored(list(child)) for child in zip(*map(children_of, chunks), strict=True)]
    stored = _nested_type(kind, [child[0].type for child in children])
    return [with_children(chunk, own, stored) for chunk, *own in zip(chunks, *children, strict=True)]


def _checked(cells: pa.Array) -> pa.Array:
    """Checks a workbook's column of mixed values, since any Arrow file may claim that type and JSON goes out unread."""
    for text in cells.field("value").storage.drop_null().to_pylist():
        if "\n" in text or "\r" in text:
            raise pa.ArrowNotImplementedError
        msgspec.json.decode(text)
    return cells


def _nested_type(kind: pa.DataType, children: list[pa.DataType]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(zip(kind.names, children, strict=True))
    if pa.types.is_map(kind):
        return pa.map_(*child_types(children[0]))
    return pa.list_(children[0], kind.list_size) if pa.types.is_fixed_size_list(kind) else pa.large_list(children[0])
